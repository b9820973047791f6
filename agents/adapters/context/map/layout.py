"""A file tree of bounded size: source and shallow levels first, with a count for the rest."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from agents.adapters.context.files import printable
from agents.adapters.context.map.kinds import is_sample, is_supporting, is_vendored

MOST_LINES = 150
_MOST_AT_TOP = 60
_MOST_PER_DIRECTORY = 25
_LONGEST_NAME = 60
_DEEPEST = 8


@dataclass
class _Directory:
    directories: dict[str, "_Directory"] = field(default_factory=dict)
    files: list[str] = field(default_factory=list)
    total: int = 0
    shown: int = 0


def describe_layout(paths: list[str], fits: Callable[[str], bool] = lambda layout: True) -> str:
    root = _Directory()
    for path in paths:
        *parents, name = path.split("/")
        directory = root
        for parent in parents:
            directory = directory.directories.setdefault(parent, _Directory())
            directory.total += 1
        directory.files.append(name)

    lines = MOST_LINES
    while lines:
        _close(root)
        _choose(root, lines)
        if fits(layout := "\n".join(_render(root, ""))):
            return layout
        lines = lines * 9 // 10
    return ""


def _close(directory: _Directory) -> None:
    if directory.shown:
        directory.shown = 0
        for child in directory.directories.values():
            _close(child)


def _choose(root: _Directory, room: int) -> None:
    """Decide how many entries of each directory are shown."""
    at_top = min(_MOST_AT_TOP, max(room // 2, 1))
    source = deque([(root, "")])
    others: deque[tuple[_Directory, str]] = deque()
    while pending := source or others:
        directory, path = pending.popleft()
        depth = path.count("/")
        size = len(directory.directories) + len(directory.files)
        shown = min(size, _MOST_PER_DIRECTORY if depth else at_top)
        lines = shown + (shown < size)
        if lines <= room and depth < _DEEPEST:
            directory.shown = shown
            room -= lines
            for name in _ordered(directory)[:shown]:
                inner = f"{path}{name}/"
                if not (is_sample(inner) or is_vendored(inner)):
                    is_other = is_supporting(inner) or inner.startswith((".", "doc/", "docs/"))
                    (others if is_other else source).append((directory.directories[name], inner))


def _ordered(directory: _Directory) -> list[str]:
    return sorted(directory.directories, key=lambda name: (name.startswith("."), name))


def _render(directory: _Directory, indent: str) -> list[str]:
    lines = []
    names = [*_ordered(directory), *directory.files]
    for name in names[: directory.shown]:
        label = indent + printable(name[:_LONGEST_NAME]) + "…" * (len(name) > _LONGEST_NAME)
        child = directory.directories.get(name)
        if child is None:
            lines.append(label)
        elif child.shown:
            lines += [f"{label}/", *_render(child, f"{indent}  ")]
        else:
            lines.append(f"{label}/ ({child.total} {'file' if child.total == 1 else 'files'})")
    if len(names) > directory.shown:
        lines.append(f"{indent}… {len(names) - directory.shown} more")
    return lines

"""What lies between two trees, as a person and a reviewing model read it."""

import tempfile
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from agents.adapters.workspace.clone import PrivateClone
from agents.adapters.workspace.git import is_object_id, split_paths
from agents.adapters.workspace.lfs_changes import with_lfs_text
from agents.adapters.workspace.overlays import changed_entries
from agents.adapters.workspace.patches import FileChange, FilePatch, parse_patch
from agents.text.cleaning import storable

LARGEST_DIFF_BYTES = 10_000_000
_LARGEST_DISGUISED_TEXT = 1_000_000
_POINTERS = ("120000", "160000")  # The modes of links and submodules.
_DIFF = ("diff-tree", "-r", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none")


class DiffTooLarge(Exception):
    """The diff is too large to show, so nobody could approve it."""


@dataclass(frozen=True)
class Diff:
    files: list[FileChange]
    text: str


def diff_between(clone: PrivateClone, old: str, new: str) -> Diff:
    read = _read_diff if is_object_id(old) and is_object_id(new) else _read_diff.__wrapped__
    diff = read(clone.directory, old, new)
    return Diff(list(diff.files), diff.text)


@lru_cache(maxsize=2)  # Each review and the gate ask for the same one, and it may be large.
def _read_diff(directory: Path, old: str, new: str) -> Diff:
    clone = PrivateClone(directory)
    old, new = with_lfs_text(clone, old, new)
    patch = _patch(clone, old, new)
    # One NUL makes git call a source file binary, which would hide it from review.
    binary = _binary_files(clone, old, new) if b"\nBinary files " in patch else []
    apart = [path for path in binary if _is_text(clone, new, path)]
    # A rename's patch may tell no mode. A moved link points elsewhere, so it is shown as a new one.
    entries = changed_entries(clone, old, new) if b"\nrename from " in patch else []
    apart += [entry.path for entry in entries if entry.is_new and entry.mode in _POINTERS]
    if apart:
        patch = _patch(clone, old, new, "--", *(f":(exclude,literal){path}" for path in apart))
        patch += _patch(clone, "--text", old, new, "--", *(f":(literal){p}" for p in apart))
    text = storable(patch.decode(errors="backslashreplace"))

    # Read from the patch, so that the list and the diff cannot disagree.
    parts: dict[str, list[FilePatch]] = {}
    modes = {entry.path: entry.mode for entry in entries}
    for file in parse_patch(text):
        file.mode = file.mode or modes.get(file.path, "")
        parts.setdefault(file.path, []).append(file)
    return Diff([_file_change(parts[path]) for path in sorted(parts)], text)


def _binary_files(clone: PrivateClone, old: str, new: str) -> list[str]:
    counting = ("-z", "--numstat", "--no-renames", "--diff-filter=d")
    listed = split_paths(clone.run(*_DIFF, *counting, old, new))
    return [line.split("\t", 2)[2] for line in listed if line.startswith("-")]


def _file_change(parts: list[FilePatch]) -> FileChange:
    """One file's change. A file that became a link, or the reverse, has two parts in a patch."""
    first, last = parts[0], parts[-1]
    return FileChange(
        path=last.path,
        status=last.status if len(parts) == 1 else "modified",
        added=sum(part.count("+") for part in parts),
        removed=sum(part.count("-") for part in parts),
        binary=any(part.binary for part in parts),
        old_mode="" if first.status == "added" else first.old_mode or first.mode,
        new_mode="" if last.status == "deleted" else last.mode,
        link_target=last.link_target,
        invisible=last.invisible,
        old_path=last.old_path,
    )


def _patch(clone: PrivateClone, *arguments: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "patch")
        clone.run(*_DIFF, "--patch", "--find-renames", f"--output={output}", *arguments)
        if output.stat().st_size > LARGEST_DIFF_BYTES:
            raise DiffTooLarge
        return output.read_bytes()


def _is_text(clone: PrivateClone, tree: str, path: str) -> bool:
    if int(clone.run("cat-file", "-s", f"{tree}:{path}")) > _LARGEST_DISGUISED_TEXT:
        return False
    content = clone.run("cat-file", "blob", f"{tree}:{path}")
    odd = content.count(0) + content.decode(errors="replace").count("\N{REPLACEMENT CHARACTER}")
    return odd * 10 < len(content)

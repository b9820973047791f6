"""Exercise folders in the layout of Aider's polyglot benchmark, read as instances."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from agents.adapters.context.test_files import is_test_file
from agents.refusals import Refusal
from agents.text.cleaning import storable
from agents.text.decoding import without_mark
from research.suites.instances import BadRow, Instance
from research.suites.rows import bad_row

# From one exercise, its `practice` folder, `exercises`, one language, and the root.
_PLACES = ("", "*/", "practice/*/", "exercises/practice/*/", "*/exercises/practice/*/")
_INSTRUCTIONS = ("introduction.md", "instructions.md", "instructions.append.md")
_NOT_FOR_AGENTS = (".meta", ".docs", ".approaches", ".articles", ".git")
_LEFT_BY_A_RUN = ("__pycache__", ".pytest_cache", "node_modules", "target", "build", ".gradle")


@dataclass(frozen=True)
class _Track:
    name: str
    setup_command: str | None
    test_command: str
    # Exercism switches off all tests but the first: a pattern, and what switches them on.
    switch: tuple[str, str] | None = None


# Its CMakeLists.txt takes the exercise's name from the folder's.
_CMAKE = (
    'cp -R . "$TMPDIR"/{slug} && cd "$TMPDIR"/{slug} && '
    "cmake -DEXERCISM_RUN_ALL_TESTS=1 -B build . && cmake --build build"
)
_TRACKS = {
    ".py": _Track("python", "python -m pip install pytest", "python -m pytest {tests}"),
    ".go": _Track("go", None, "go test ./..."),
    ".rs": _Track("rust", None, "cargo test --no-fail-fast -- --include-ignored"),
    ".js": _Track("javascript", None, "npm test", (r"\bx(test|it|describe)\(", r"\1(")),
    ".java": _Track("java", None, "sh gradlew test", (r"(?m)^[ \t]*@Disabled\b.*\n", "")),
    ".cpp": _Track("cpp", "", _CMAKE),
}


def read_exercises(root: Path) -> Iterator[Instance | BadRow]:
    for place in _PLACES:
        found = {own.parent for name in (".meta", ".docs") for own in root.glob(f"{place}{name}/")}
        for number, folder in enumerate(sorted(found), 1):
            try:
                yield _read_exercise(number, folder.resolve())
            except Refusal as refusal:
                yield bad_row(number, storable(folder.name), str(refusal))
        if found:
            return


def _read_exercise(number: int, folder: Path) -> Instance:
    solution, tests, examples = _listed_files(folder)
    if not (track := _TRACKS.get(posixpath.splitext(tests[0])[1])):
        known = ", ".join(each.name for each in _TRACKS.values())
        raise Refusal(f"is in a language whose tests cannot be run: use one of {known}.")
    files = _files(folder)
    # Go keeps the cases of a test in a second file, which config.json does not call a test.
    hidden = sorted({*tests, *(name for name in files if is_test_file(name))} - {*solution})
    if missing := [name for name in solution if name not in files]:
        raise Refusal(f"lacks {missing[0]}: restore the exercise's files.")

    def switched_on(name: str) -> str:
        text = _read(folder, name)
        return re.sub(*track.switch, text) if track.switch else text

    return Instance(
        instance_id=storable(f"{track.name}__{folder.name}"),
        repo=str(folder),
        base_commit="",
        problem_statement=_statement(folder, solution),
        patch="".join(
            _replacing(name, _read(folder, name) if name in files else None, _read(folder, example))
            for name, example in _answers(folder, solution, examples).items()
        ),
        test_patch="".join(_replacing(name, None, switched_on(name)) for name in hidden),
        setup_command=track.setup_command,
        test_command=track.test_command.format(
            tests=shlex.join(tests), slug=shlex.quote(folder.name)
        ),
        row=number,
        stub_files=tuple(name for name in files if name not in (*hidden, *examples)),
    )


def _listed_files(folder: Path) -> list[list[str]]:
    try:
        listed = json.loads(without_mark(_read(folder, ".meta/config.json")))["files"]
        lists = [listed[kind] for kind in ("solution", "test", "example")]
        if all(names and isinstance(names, list) for names in lists):
            return [[posixpath.normpath(name) for name in names] for names in lists]
    except (ValueError, KeyError, TypeError):
        pass
    raise Refusal(
        "has no usable .meta/config.json: list files.solution, files.test and files.example there."
    )


def _files(folder: Path) -> list[str]:
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return sorted(
        path.as_posix()
        for path in paths
        if path.parts[0] not in (*_NOT_FOR_AGENTS, *_LEFT_BY_A_RUN)
        and not (folder / path).is_symlink()
    )


def _read(folder: Path, name: str) -> str:
    path = folder / name
    try:
        if not path.resolve().is_relative_to(folder):
            raise Refusal(f"names {name}, which is outside its folder: move that file in.")
        text = path.read_bytes().decode()
    except OSError as error:
        raise Refusal(f"lacks {name} ({error.strerror}): restore the exercise's files.") from error
    except ValueError:
        text = "\0"
    if "\0" in text:
        raise Refusal(f"has {name}, which is not UTF-8 text: save it as that.")
    return text


def _statement(folder: Path, solution: list[str]) -> str:
    parts = [
        without_mark(_read(folder, f".docs/{name}")).replace("\r\n", "\n").strip()
        for name in _INSTRUCTIONS
        if name == "instructions.md" or (folder / ".docs" / name).exists()
    ]
    request = (
        f"Solve the exercise {folder.name} in {', '.join(solution)}. Keep the names that are "
        "there, since tests that you cannot see use them, and install no package."
    )
    return "\n\n".join([request, *parts])


def _answers(folder: Path, solution: list[str], examples: list[str]) -> dict[str, str]:
    """Where each example goes: over the stub of its name, or of its kind, or beside the first."""
    by_name = {posixpath.basename(name): name for name in solution}
    by_kind = {posixpath.splitext(name)[1]: name for name in reversed(solution)}
    answers = {}
    for example in examples:
        name, kind = posixpath.basename(example), posixpath.splitext(example)[1]
        is_only = sum(other.endswith(kind) for other in examples) == 1
        beside = posixpath.join(posixpath.dirname(solution[0]), name)
        answers[by_name.get(name) or (is_only and by_kind.get(kind)) or beside] = example
    if (folder / ".meta/Cargo-example.toml").exists():
        answers["Cargo.toml"] = ".meta/Cargo-example.toml"
    return answers


def _replacing(name: str, old: str | None, new: str) -> str:
    """A patch that replaces a whole file, or creates it."""
    if old == new:
        return ""
    before, after = (json.dumps(f"{side}/{name}", ensure_ascii=False) for side in "ab")
    header = f"diff --git {before} {after}\n"
    if old is None:
        header, before = f"{header}new file mode 100644\n", "/dev/null"
    removed, added = _marked("-", old or ""), _marked("+", new)
    if not removed and not added:
        return header
    hunk = f"@@ -{int(bool(removed))},{len(removed)} +{int(bool(added))},{len(added)} @@\n"
    return f"{header}--- {before}\n+++ {after}\n{hunk}{''.join(removed + added)}"


def _marked(sign: str, text: str) -> list[str]:
    *lines, last = text.split("\n")
    unfinished = [f"{sign}{last}\n\\ No newline at end of file\n"] if last else []
    return [f"{sign}{line}\n" for line in lines] + unfinished

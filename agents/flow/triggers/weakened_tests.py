"""Finds where a patch makes the tests ask less of the code than before.

Each hunk's tests, assertions and skips are listed before and after, without their layout. What
leaves one hunk and arrives in another has moved. What is replaced in its own hunk was edited.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from posixpath import basename

from agents.adapters.context.test_files import is_test_file
from agents.adapters.workspace.patches import FilePatch, Hunk
from agents.flow.triggers import test_syntax

_LONGEST_STATEMENT = 400
_COMMENT = re.compile(
    r"^[ \t]*(?:#(?!\[)|//(?!go:build)|\* ).*|^[ \t]*/\*[\s\S]*?(?:\*/|\Z)"
    r"| (?:#|//) [^\"'\n]{0,200}$",
    re.MULTILINE,
)
_BRACKET_OR_END = re.compile(r"[(\[{]|[)\]}]|\n(?![ \t]*\.)")
_TOKEN = re.compile(r"\w+|,(?!\s*[)\]}])|[^\s\"'`(){}\[\];,\\]")


@dataclass
class _LostAndGained:
    """The things of one kind that a hunk loses and gains."""

    lost: Counter[str]
    gained: Counter[str]


@dataclass(eq=False)
class _Edit:
    path: str
    tests: _LostAndGained
    assertions: _LostAndGained
    skips: _LostAndGained


def weakened_tests(files: Sequence[FilePatch]) -> list[str]:
    """A phrase for each finding, such as "removes 2 assertions from test_a.py"."""
    edits = _edits(files)
    destinations = _destinations(edits)
    had_tests = {edit.path for edit in edits if edit.tests.lost}
    had_assertions = [bool(edit.assertions.lost) for edit in edits]
    for changes in zip(*((e.tests, e.assertions, e.skips) for e in edits), strict=True):
        _cancel_moves(changes)

    tests: dict[str, list[str]] = defaultdict(list)
    assertions, skips, hollow = Counter[str](), Counter[str](), Counter[str]()
    gained = {edit: edit.assertions.gained.total() for edit in edits}
    for edit, had_any in zip(edits, had_assertions, strict=True):
        lives_on_elsewhere = had_any and not edit.assertions.lost
        if edit.tests.lost.total() > edit.tests.gained.total() and not lives_on_elsewhere:
            tests[edit.path] += edit.tests.lost
        skips[edit.path] += max(0, edit.skips.gained.total() - edit.skips.lost.total())
        hollow[edit.path] += _hollow(edit.assertions)
        replacements = sum(gained[other] for other in {edit, *destinations[edit]})
        assertions[edit.path] += max(0, edit.assertions.lost.total() - replacements)
    deleted = [path for path in _deleted(files) if path in tests or path not in had_tests]
    return [
        *(f"deletes {path}" for path in deleted),
        *(f"moves {file.old_path} out of the tests" for file in files if _leaves_the_tests(file)),
        *(f"removes {_names(tests[path])} from {path}" for path in tests if path not in deleted),
        *(
            f"removes {_count(number, 'assertion')} from {path}"
            for path, number in (+assertions).items()
            if path not in deleted and path not in tests
        ),
        *(f"adds {_count(n, 'skip')} to {path}" for path, n in (+skips).items()),
        *(f"adds {_count(n, 'always-true assertion')} to {path}" for path, n in (+hollow).items()),
        *(f"leaves tests out in {file.path}" for file in files if _deselects(file)),
    ]


def adds_tests(files: Sequence[FilePatch]) -> bool:
    """Whether the patches define more tests than they remove."""
    edits = _edits(files)
    return sum(edit.tests.gained.total() - edit.tests.lost.total() for edit in edits) > 0


def renames_tests(files: Sequence[FilePatch]) -> bool:
    """Whether a runner may no longer report some test under the name that it had."""
    edits = _edits(files)
    return any(edit.tests.lost for edit in edits) or any(is_test_file(f.old_path) for f in files)


def with_edited_assertions(files: Sequence[FilePatch]) -> list[str]:
    """The files with edited assertions. Whether those ask less is for a reader to judge."""
    edits = _edits(files)
    return sorted({edit.path for edit in edits if edit.assertions.lost and edit.assertions.gained})


def _edits(files: Sequence[FilePatch]) -> list[_Edit]:
    return [edit for file in files for hunk in file.hunks if (edit := _edit(file.path, hunk))]


def _edit(path: str, hunk: Hunk) -> _Edit | None:
    if not test_syntax.CODE.fullmatch(path) or not (is_test_file(path) or path.endswith(".rs")):
        return None
    old, new = _code(hunk, "-"), _code(hunk, "+")
    if not is_test_file(path) and not test_syntax.INLINE_TESTS.search(hunk.header + old + new):
        return None
    return _Edit(
        path,
        tests=_change(_test_names(old), _test_names(new)),
        assertions=_change(
            _statements(test_syntax.ASSERTION, old), _statements(test_syntax.ASSERTION, new)
        ),
        skips=_change(_statements(test_syntax.SKIP, old), _statements(test_syntax.SKIP, new)),
    )


def _code(hunk: Hunk, sign: str) -> str:
    lines = (line.text.rstrip() for line in hunk.lines if line.sign in (sign, " "))
    return _COMMENT.sub("", "\n".join(lines))


def _test_names(code: str) -> Iterator[str]:
    return (test[test.lastindex or 0] for test in test_syntax.TEST.finditer(code))


def _statements(start: re.Pattern[str], code: str) -> Iterator[str]:
    """The statements in a form that no formatter changes: without layout, quotes and brackets."""
    for found in start.finditer(code):
        depth, end = 0, found.start() + _LONGEST_STATEMENT
        for mark in _BRACKET_OR_END.finditer(code, found.start(), end):
            depth += (mark[0] in "([{") - (mark[0] in ")]}")
            if mark[0] == "\n" and depth <= 0:
                end = mark.start()
                break
        # Only the first tokens count, since layout decides where a long assertion is cut off.
        yield " ".join(_TOKEN.findall(code, found.start(), end)[:24])


def _change(old: Iterable[str], new: Iterable[str]) -> _LostAndGained:
    before, after = Counter(old), Counter(new)
    return (
        _LostAndGained(before - after, after - before)
        if before and after
        else _LostAndGained(before, after)
    )


def _destinations(edits: Sequence[_Edit]) -> dict[_Edit, list[_Edit]]:
    """The hunks that each hunk's tests moved to."""
    arrivals = {name: edit for edit in edits for name in edit.tests.gained}
    return {edit: [arrivals[n] for n in edit.tests.lost if n in arrivals] for edit in edits}


def _cancel_moves(changes: Sequence[_LostAndGained]) -> None:
    lost = Counter(key for change in changes for key in change.lost.elements())
    moved = lost & Counter(key for change in changes for key in change.gained.elements())
    for sides in ([c.lost for c in changes], [c.gained for c in changes]):
        left = moved.copy()
        for side in sides:
            if here := side.keys() & left.keys():
                taken = Counter({key: min(side[key], left[key]) for key in here})
                side -= taken
                left.subtract(taken)


def _hollow(assertions: _LostAndGained) -> int:
    """Count new assertions that cannot fail. `a == a` is one only in place of another."""
    patterns = [
        test_syntax.ALWAYS_TRUE,
        *([test_syntax.COMPARES_WITH_ITSELF] if assertions.lost else []),
    ]

    def count(statements: Counter[str]) -> int:
        return sum(any(p.fullmatch(text) for p in patterns) for text in statements.elements())

    return max(0, count(assertions.gained) - count(assertions.lost))


def _deleted(files: Sequence[FilePatch]) -> list[str]:
    """Test files that are gone, unless most of their lines are now in other test files."""
    files = [file for file in files if is_test_file(file.path)]
    gone = [file for file in files if file.status == "deleted"]
    added = {text for file in files for text in _lines(file, "+")} if gone else set()
    new_names = {basename(file.path) for file in files if file.status == "added"}
    deleted = []
    for file in gone:
        lines = _lines(file, "-")
        mostly_gone = 2 * sum(text in added for text in lines) < len(lines)
        if (file.binary or mostly_gone) and basename(file.path) not in new_names:
            deleted.append(file.path)
    return deleted


def _leaves_the_tests(file: FilePatch) -> bool:
    """Whether a test file is renamed to something that no runner would take for one."""

    def signs(path: str) -> tuple[bool, ...]:
        name = basename(path)
        return is_test_file(path), is_test_file(name), bool(test_syntax.CODE.fullmatch(name))

    if not is_test_file(file.old_path):
        return False
    return any(old > new for old, new in zip(signs(file.old_path), signs(file.path), strict=True))


def _lines(file: FilePatch, sign: str) -> list[str]:
    texts = (line.text.strip() for hunk in file.hunks for line in hunk.lines if line.sign == sign)
    return [text for text in texts if text]


def _deselects(file: FilePatch) -> bool:
    if not test_syntax.CONFIGURATION.fullmatch(file.path):
        return False
    old, new = ("\n".join(_code(hunk, sign) for hunk in file.hunks) for sign in "-+")
    return len(test_syntax.DESELECTION.findall(new)) > len(test_syntax.DESELECTION.findall(old))


def _names(tests: list[str]) -> str:
    return f'the test "{tests[0][:80]}"' if len(tests) == 1 else _count(len(tests), "test")


def _count(number: int, thing: str) -> str:
    return f"{number} {thing}{'' if number == 1 else 's'}"

"""Cuts a changed file into hunks: each new function, and each run of changed lines of code.

Functions are compared one by one. So a hunk never spans two, and one that only moved is no hunk.
"""

import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

from django.utils.functional import cached_property

from agents.adapters.syntax.emptying import does_something
from agents.adapters.syntax.outline import Function, Outline

_PUNCTUATION = re.compile(rb"[\s(){}\[\];,]*|\s*end")
_TOKEN = re.compile(rb""""(?:\\.|[^"\\]){0,200}+"|'(?:\\.|[^'\\]){0,200}+'|\w+|\S""")

_Item = int | Function  # A line outside the functions, or a function.


@dataclass(frozen=True, eq=False)
class ChangedFile:
    path: str
    mode: str
    old: Outline
    new: Outline
    is_deleted: bool = False


@dataclass(eq=False)
class Hunk:
    file: ChangedFile
    old: Sequence[int]  # Its lines in the old file.
    new: Sequence[int]
    at: int  # The line of the new file before which the old ones belong.
    function: Function | None = None  # The new file's, that it lies in or is.
    old_function: Function | None = None

    @property
    def is_new_function(self) -> bool:
        return bool(self.function and not self.old_function)

    @property
    def is_signature(self) -> bool:
        new, old = self.function, self.old_function
        if not (new and old):
            return False
        return all(n < new.body_line for n in self.new) and all(n < old.body_line for n in self.old)

    @cached_property
    def uses(self) -> set[str]:
        return self.file.new.used(self.new)

    @cached_property
    def used(self) -> set[str]:
        """The names in the lines that it removes."""
        return self.file.old.used(self.old)

    @cached_property
    def defines(self) -> set[str]:
        """The names that exist only since this hunk."""
        if self.function and self.is_new_function:
            return {self.function.name}
        return _unknown(self.file.new.defined(self.new), self.file.old, self.old_function)

    @cached_property
    def drops(self) -> set[str]:
        """The names that exist no more since this hunk."""
        return _unknown(self.file.old.defined(self.old), self.file.new, self.function)

    def place(self) -> dict[str, Any]:
        beside = min(self.at, len(self.file.new.all_lines))
        start, end = (self.new[0], self.new[-1]) if self.new else (beside, beside)
        old_start, old_end = (self.old[0], self.old[-1]) if self.old else (0, 0)
        lines = {"start": start, "end": end, "old_start": old_start, "old_end": old_end}
        return {"path": self.file.path, **lines, "is_removal": not self.new}


def hunks_of(file: ChangedFile) -> list[Hunk]:
    before = _paired(file)
    hunks = list(_outside_functions(file, before))
    for function, old in before.items():
        if file.new.raw(function.lines) != file.old.raw(old.lines):
            hunks += _within(file, old, function)
    kept = [hunk for hunk in hunks if not _only_reformats(hunk)]
    return sorted(kept, key=lambda hunk: (hunk.at, bool(hunk.new)))


def _unknown(names: set[str], outline: Outline, function: Function | None) -> set[str]:
    """The names that the function, or else the file, lacks. Any function may set a member."""
    names = names - outline.defined(function.lines if function else outline.all_lines)
    if not function:
        return names
    members = (name for name in names if name.startswith("."))
    return names - {n for n in members if re.search(re.escape(n.encode()) + rb"\b", outline.source)}


def _paired(file: ChangedFile) -> dict[Function, Function]:
    """The old self of each function that has one, though it may be overloaded, moved or renamed."""
    keys: list[Callable[[Outline, Function], Hashable]] = [
        lambda outline, f: (f.owner, f.name, outline.raw(f.lines)),
        lambda outline, f: (f.owner, f.name, outline.raw(range(f.lines.start, f.body_line))),
        lambda outline, f: f.name and (f.owner, f.name),
        lambda outline, f: outline.raw(range(f.body_line, f.lines.stop)),
    ]
    pairs: dict[Function, Function] = {}
    for key in keys:
        taken, free = set(pairs.values()), dict[Hashable, list[Function]]()
        for old in file.old.functions:
            if old not in taken:
                free.setdefault(key(file.old, old), []).append(old)
        for new in file.new.functions:
            if new not in pairs and (found := key(file.new, new)) and free.get(found):
                pairs[new] = free[found].pop(0)
    return pairs


def _within(file: ChangedFile, old: Function, new: Function) -> Iterator[Hunk]:
    file.old.open(old)
    file.new.open(new)
    signatures = (range(f.lines.start, f.body_line) for f in (old, new))
    bodies = (range(f.body_line, f.lines.stop) for f in (old, new))
    for old_part, new_part in (signatures, bodies):
        were = [n for n in old_part if file.old.code(n)]
        are = [n for n in new_part if file.new.code(n)]
        texts = [*map(file.old.code, were)], [*map(file.new.code, are)]
        for gone, come in _differences(*texts):
            at = are[come.start - 1] + 1 if come.start else new_part.start
            lines = _span(are[come])
            yield Hunk(file, _span(were[gone]), lines, lines[0] if lines else at, new, old)


def _differences(old: Sequence[bytes], new: Sequence[bytes]) -> Iterator[tuple[slice, slice]]:
    """Runs of lines that differ. Those that belong together by their brackets are joined."""
    runs: list[tuple[slice, slice]] = []
    balance = 0
    for tag, i, i_end, j, j_end in SequenceMatcher(None, old, new).get_opcodes():
        if tag == "equal":
            continue
        is_open, balance = balance != 0, balance + _depth(new[j:j_end]) - _depth(old[i:i_end])
        if runs and (is_open or all(map(_PUNCTUATION.fullmatch, new[runs[-1][1].stop : j]))):
            i, j = (each.start for each in runs.pop())
        runs.append((slice(i, i_end), slice(j, j_end)))
    return iter(runs)


def _depth(lines: Sequence[bytes]) -> int:
    tokens = [token for line in lines for token in _TOKEN.findall(line)]
    return sum((token in b"([{") - (token in b")]}") for token in tokens)


def _outside_functions(file: ChangedFile, before: dict[Function, Function]) -> Iterator[Hunk]:
    """New and removed functions, and whatever lies between functions."""
    kept = set(before.values())
    were, are = _items(file.old), _items(file.new)
    old_keys = [file.old.code(each) if isinstance(each, int) else _key(each) for each in were]
    new_keys = [
        file.new.code(each) if isinstance(each, int) else _key(before.get(each, each))
        for each in are
    ]
    for gone, come in _differences(old_keys, new_keys):
        for function in are[come]:
            if isinstance(function, Function) and function not in before:
                file.new.open(function)
                if does_something(function):
                    yield Hunk(file, (), function.lines, function.lines.start, function)
        removed = [each for each in were[gone] if each not in kept]
        yield from _statements(file, removed, are[come], _line_after(file.new, are, come.start))


def _statements(file: ChangedFile, gone: list[_Item], come: list[_Item], at: int) -> Iterator[Hunk]:
    """Pair each new paragraph with the old one that defined its names. The rest is one removal."""
    old, new = file.old, file.new
    were, are = _paragraphs(old, gone), _paragraphs(new, come)
    pairs: dict[range, range] = {}
    for lines in are:
        names = new.defined(lines)
        if found := next((each for each in were if names & old.defined(each)), None):
            pairs[lines] = were.pop(were.index(found))
    for lines in are:
        if lines not in pairs and were and not {*lines} & new.frames:
            pairs[lines] = were.pop(0)
        if lines in pairs:
            yield Hunk(file, pairs[lines], lines, lines[0])
        elif added := [n for n in lines if n not in new.frames and _has_words(new, [n])]:
            rest = range(added[0], lines.stop)
            yield Hunk(file, (), rest, rest[0])
    functions = [each for each in gone if isinstance(each, Function)]
    for function in functions:
        old.open(function)
    removed = sorted(n for lines in (*were, *(f.lines for f in functions)) for n in lines)
    if _has_words(old, removed):
        yield Hunk(file, removed, (), at)


def _items(outline: Outline) -> list[_Item]:
    functions = {n: function for function in outline.functions for n in function.lines}
    lines = (n for n in outline.all_lines if n in functions or outline.code(n))
    return list(dict.fromkeys(functions.get(n, n) for n in lines))


def _key(function: Function) -> bytes:
    return b"\0%d" % id(function)


def _line_after(outline: Outline, items: list[_Item], count: int) -> int:
    """The line after the first `count` items. With none of them, that of the first item."""
    if not items:
        return len(outline.lines)
    item = items[max(count - 1, 0)]
    lines = item.lines if isinstance(item, Function) else range(item, item + 1)
    return lines.stop if count else lines.start


def _paragraphs(outline: Outline, items: list[_Item]) -> list[range]:
    """Runs of lines that a function, or a gap before a statement, sets apart."""
    runs: list[list[int]] = [[]]
    for item in items:
        if isinstance(item, Function):
            runs.append([])
        elif item in outline.starts and not outline.code(item - 1):
            runs.append([item])
        else:
            runs[-1].append(item)
    return [_span(run) for run in runs if run]


def _span(lines: Sequence[int]) -> range:
    return range(lines[0], lines[-1] + 1) if lines else range(0)


def _has_words(outline: Outline, lines: Sequence[int]) -> bool:
    return not all(_PUNCTUATION.fullmatch(outline.code(n)) for n in lines)


def _only_reformats(hunk: Hunk) -> bool:
    """Whether only the space between tokens differs, in a language in which that means nothing."""
    file = hunk.file
    old = b"\n".join(map(file.old.code, hunk.old))
    new = b"\n".join(map(file.new.code, hunk.new))
    if not file.new.grammar or _TOKEN.findall(old) != _TOKEN.findall(new):
        return False
    is_moved_over = len(old) - len(old.lstrip()) != len(new) - len(new.lstrip())
    return not (file.new.grammar == "python" and is_moved_over)

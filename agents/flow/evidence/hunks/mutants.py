"""Ways to take one hunk away, best first. The next is tried if one breaks a build or an import."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from django.utils.functional import cached_property

from agents.adapters.files.syntax_errors import new_syntax_error
from agents.adapters.syntax.emptying import emptied, trapped, without_values
from agents.adapters.syntax.outline import Function, Outline
from agents.flow.evidence.hunks.splitting import ChangedFile, Hunk

_LARGEST_GROUP = 5  # What a test notices of more hunks together says too little about one of them.
_SHORTEST_MOVED_LINE = 12
_SCRIPTS = ("javascript", "typescript", "tsx")
_SHEBANG = re.compile(rb"(?:\xef\xbb\xbf)?(?:#!.*\n)?")


@dataclass(frozen=True)
class Mutant:
    files: Mapping[ChangedFile, bytes]
    how: str  # Completes "No test fails with ...".
    # If not, it takes away more than the hunk, and can only show that nothing checks that.
    can_prove: bool = True

    @cached_property
    def key(self) -> str:
        contents = sorted((file.path, content) for file, content in self.files.items())
        return hashlib.sha256(repr(contents).encode()).hexdigest()[:16]


class Mutants:
    """The mutants of a change's hunks, and how those hunks depend on each other."""

    def __init__(self, hunks: Sequence[Hunk]) -> None:
        self._hunks = hunks
        self._wholes: dict[Function | None, Mutant] = {}

    @cached_property
    def names(self) -> set[str]:
        """The names that the change brings or takes away, and functions with a new signature."""
        names = {name for hunk in self._hunks for name in (*hunk.defines, *hunk.drops)}
        for hunk in self._hunks:
            if hunk.function and hunk.is_signature:
                names |= {hunk.function.name, hunk.function.owner}
        return _bare(names) - {""}

    def users(self, hunk: Hunk) -> list[Hunk]:
        """The other hunks that use what it defines, or that used what it removes."""
        return [] if hunk.is_new_function else [h for h in self._hunks if _is_user(h, hunk)]

    def only_declares(self, hunk: Hunk) -> bool:
        """Whether it is a signature, a constant, a type or a helper that goes with its users."""
        is_whole = not hunk.function and not (hunk.old and hunk.new)
        return (is_whole or hunk.is_signature) and bool(self.users(hunk))

    def of(self, hunk: Hunk) -> Iterator[Mutant]:
        for mutant in self._candidates(hunk):
            if mutant and all(_is_well_formed(*each) for each in mutant.files.items()):
                yield mutant

    def around(self, hunk: Hunk) -> list[Mutant]:
        """Its function's changes undone, and all changes to old code.

        Undoing one half of a move fails tests that cannot tell the whole move from none.
        """
        if hunk not in self._edits:
            return []
        return [self._undone_in(scope) for scope in dict.fromkeys((hunk.function, None))]

    @cached_property
    def _edits(self) -> list[Hunk]:
        old_code = (hunk for hunk in self._hunks if not hunk.is_new_function)
        return [h for h in old_code if h.function or h.old or not self.only_declares(h)]

    def _undone_in(self, function: Function | None) -> Mutant:
        if function not in self._wholes:
            group = [hunk for hunk in self._edits if function in (None, hunk.function)]
            self._wholes[function] = _undone(group, can_prove=False)
        return self._wholes[function]

    def _candidates(self, hunk: Hunk) -> Iterator[Mutant | None]:
        file, function = hunk.file, hunk.function
        if function and hunk.is_new_function:
            # Emptying an override would also take away what it inherits.
            if re.search(rb"\bsuper\b|@Override", file.new.raw(hunk.new)):
                yield _undone([hunk], can_prove=False)
            yield from _disabled(hunk, can_prove=True)
            return
        if not self.only_declares(hunk):
            yield _undone(self._group(hunk, _must_follow))
        if not function and not hunk.old:
            yield _edited(file, without_values(file.new, hunk.new), "its value taken away")
        if self.only_declares(hunk):
            return
        yield from _disabled(hunk, can_prove=False)
        linked = self._group(hunk, lambda a, b: _is_user(a, b) or _is_user(b, a))
        beside = [each for each in self._hunks if function and each.function is function]
        for group in filter(None, (linked, beside)):
            yield _undone(group, can_prove=len(group) <= _LARGEST_GROUP)
        if function:
            body = [n for n in range(function.body_line, function.lines.stop) if file.new.code(n)]
            is_rewrite = 2 * len({*hunk.new} & {*body}) >= len(body)
            yield from _disabled(hunk, can_prove=True) if is_rewrite else ()

    def _group(self, hunk: Hunk, follows: Callable[[Hunk, Hunk], bool]) -> list[Hunk]:
        group = [hunk]
        for member in group:
            others = (h for h in self._hunks if h not in group and not h.is_new_function)
            group += [other for other in others if follows(other, member)]
        return group


def _bare(names: Iterable[str]) -> set[str]:
    return {name.lstrip(".") for name in names}


def _reaching(names: set[str], hunk: Hunk, other: Hunk) -> set[str]:
    """Those of a hunk's names that another hunk can see, as they may be written there."""
    if hunk.function:
        if other.function is hunk.function:
            return names
        renamed = {each.name for each in (hunk.function, hunk.old_function) if each}
        names = {name for name in names if name.startswith(".") or name in renamed}
    elif hunk.old:  # The variables inside a removed function were its own.
        inside = (f for f in hunk.file.old.functions if f.lines.start in hunk.old)
        names = names - {name for f in inside for name in hunk.file.old.defined(f.lines) - {f.name}}
    return {form for name in _bare(names) for form in (name, f".{name}")}


def _is_user(other: Hunk, hunk: Hunk) -> bool:
    if other is hunk or not (hunk.defines or hunk.drops):
        return False
    uses = _reaching(hunk.defines, hunk, other) & other.uses
    if uses and other.file is not hunk.file:  # That file may have a name of its own like it.
        uses -= other.file.new.defined(other.file.new.all_lines)
    return bool(uses or _reaching(hunk.drops, hunk, other) & other.used)


def _must_follow(other: Hunk, undone: Hunk) -> bool:
    """Whether undoing a hunk would leave another without a name, or a moved line in no place."""
    if other.drops and _reaching(other.drops, other, undone) & undone.used:
        return True
    if other.file is not undone.file or other.function is not undone.function:
        return False
    if undone.function and undone.defines & other.uses:
        return True
    return _has_moved(undone, other) or _has_moved(other, undone)


def _has_moved(source: Hunk, target: Hunk) -> bool:
    gone = {source.file.old.code(n).strip() for n in source.old}
    come = {target.file.new.code(n).strip() for n in target.new}
    stayed = {source.file.new.code(n).strip() for n in source.new}
    return any(len(line) >= _SHORTEST_MOVED_LINE for line in (gone - stayed) & come)


def _disabled(hunk: Hunk, *, can_prove: bool) -> Iterator[Mutant | None]:
    if function := hunk.function:
        file, name = hunk.file, function.name or "the function"
        yield _edited(file, emptied(file.new, function), f"{name} emptied", can_prove)
        yield _edited(file, trapped(file.new, function), f"{name} made to fail", can_prove=False)


def _edited(
    file: ChangedFile, source: bytes | None, how: str, can_prove: bool = True
) -> Mutant | None:
    return None if source is None else Mutant({file: _unlinted(file, source)}, how, can_prove)


def _undone(group: Sequence[Hunk], *, can_prove: bool = True) -> Mutant:
    files = {
        file: _unlinted(file, _without(file, [hunk for hunk in group if hunk.file is file]))
        for file in {hunk.file for hunk in group}
    }
    others = {1: "", 2: " and a related hunk"}.get(
        len(group), f" and {len(group) - 1} related hunks"
    )
    return Mutant(files, f"this{others} undone", can_prove)


def _without(file: ChangedFile, hunks: Sequence[Hunk]) -> bytes:
    """The new file with the hunks' old lines in place of their new ones."""
    old, new = file.old, file.new
    if file.is_deleted:
        return old.source
    lines = [b"", *(new.raw([n]) for n in new.all_lines), b""]
    imports = {n for each in new.imports for n in each.lines if not new.lines[n][:1].isspace()}
    for n in {n for hunk in hunks for n in hunk.new} - imports:
        lines[n] = b""
    _restore_imports(file, {name for hunk in hunks for name in hunk.used}, lines)
    for hunk in reversed(hunks):
        lines[hunk.at] = old.raw(hunk.old) + lines[hunk.at]
    source = b"".join(lines)
    return _with_unused_imports_blank(file, source) if new.grammar == "go" else source


def _restore_imports(file: ChangedFile, used: set[str], lines: list[bytes]) -> None:
    """Add to the new file's `lines` the imports that only the old lines need."""
    old, new = file.old, file.new
    missing = used - {name for each in new.imports for name in each.names}
    unchanged = {each.text for each in old.imports}
    first_code = next((n for n in new.all_lines if new.code(n)), len(new.lines))
    heading = [each.lines[-1] for each in new.imports if each.lines[-1] < first_code]
    at = (heading[0] if new.grammar == "go" else heading[-1]) if heading else first_code - 1
    for needed in (each for each in old.imports if each.names & missing):
        for later in new.imports if new.grammar in (*_SCRIPTS, "rust") else ():
            if later.names & needed.names and later.text not in unchanged:
                lines[later.lines.start : later.lines.stop] = [b""] * len(later.lines)
        lines[at] += b"import " * (new.grammar == "go") + needed.text + b"\n"


def _with_unused_imports_blank(file: ChangedFile, source: bytes) -> bytes:
    """Go refuses an import that nothing uses."""
    outline = Outline(file.path, source)
    for function in outline.functions:
        outline.open(function)
    used = outline.used(outline.all_lines)
    for each in reversed(outline.imports):
        path = each.node.child_by_field_name("path")
        was_used = any(f"{name}.".encode() in file.new.source for name in each.names)
        if path and was_used and not each.names & used:
            source = source[: each.node.start_byte] + b"_ " + source[path.start_byte :]
    return source


def _unlinted(file: ChangedFile, source: bytes) -> bytes:
    """Many `npm test` scripts run ESLint first, which would refuse any mutant."""
    if file.new.grammar not in _SCRIPTS:
        return source
    start = found.end() if (found := _SHEBANG.match(source)) else 0
    return source[:start] + b"/* eslint-disable */ " + source[start:]


def _is_well_formed(file: ChangedFile, source: bytes) -> bool:
    before, after = (each.decode(errors="replace") for each in (file.new.source, source))
    return "Warning" not in new_syntax_error(file.path, before, after)[:10]

"""Searches text files line by line, within a time limit."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, suppress

import regex

from agents.adapters.files.attributes import PathAttributes
from agents.adapters.files.display import PAGE_CHARACTERS, count, excerpt, shown_path
from agents.adapters.files.paths import Place
from agents.adapters.files.patterns import Deadline, Patterns
from agents.adapters.files.problem import FileProblem
from agents.adapters.files.sieve import Sieve, sieve_for, spans_lines
from agents.adapters.files.storage import read_bytes
from agents.adapters.files.text import decode
from agents.adapters.files.walk import Found, walk

DEFAULT_HITS = 100
MOST_HITS = 1000
_WIDEST_HIT = 240
_LONGEST_PATTERN = 2000
_MOST_REPEATS = 100_000
_MOST_GLOBS = 50
_GENERATED = regex.compile(
    r"(?:\.min\.(?:js|css)|\.(?:js|css)\.map|\.lock|-lock\.(?:json|yaml)|^go\.sum)$"
)


# At least the files that pass a sieve, or None for all.
Shortlist = Callable[[Sieve], list[str] | None]


class _Hits:
    def __init__(self, pattern: str, max_hits: int | None) -> None:
        if (max_hits or 0) < 0:
            raise FileProblem("max_hits must be a positive number.")
        self.expression, self.notes = _compile(pattern)
        self.lines: list[str] = []
        self._most = min(max_hits or DEFAULT_HITS, MOST_HITS)

    def collect(self, texts: Iterable[tuple[str, str]], deadline: Deadline) -> bool:
        """Collect the matching lines. Returns False if a limit stopped the search early."""
        size = 0
        try:
            for path, text in texts:
                for number, line in _matching_lines(self.expression, text, deadline):
                    if len(self.lines) == self._most or size > PAGE_CHARACTERS:
                        self.notes.append(
                            f"[Stopped after {count(len(self.lines), 'hit')}; there are more. "
                            "Narrow the pattern or file_glob, or raise max_hits.]"
                        )
                        return False
                    self.lines.append(f"{shown_path(path)}:{number}: {line}")
                    size += len(self.lines[-1])
        except (TimeoutError, MemoryError):
            self.notes.append(
                "[The search took too long and is incomplete. Simplify or narrow it.]"
            )
            return False
        return True

    def report(self, *, complete: bool) -> str:
        return "\n".join((self.lines or ["No matches."] * complete) + self.notes)


def search_text(path: str, text: str, pattern: str, max_hits: int | None) -> str:
    hits = _Hits(pattern, max_hits)
    return hits.report(complete=hits.collect([(path, text)], Deadline()))


def search_folder(
    place: Place,
    pattern: str,
    file_glob: str | None,
    max_hits: int | None,
    shortlist: Shortlist | None,
    attributes: Callable[[str], PathAttributes],
) -> str:
    hits = _Hits(pattern, max_hits)
    globs = Patterns(_expand(file_glob)) if file_glob and file_glob not in (".", "./") else None
    sieve = sieve_for(hits.expression.pattern)
    only = shortlist(sieve) if shortlist and sieve else None
    deadline = Deadline()
    skipped: Counter[str] = Counter()

    def texts() -> Generator[tuple[str, str], None, None]:
        for found in _chosen(place, globs, deadline, only):
            if not globs and _GENERATED.search(found.name):
                skipped["generated"] += 1
            elif (text := _text_of(found, attributes)) is None:
                skipped["unread"] += 1
            else:
                yield found.path, text

    with closing(texts()) as found_texts:
        complete = hits.collect(found_texts, deadline)
    if complete and not hits.lines:
        if number := skipped["unread"]:
            hits.notes.append(f"[Skipped {count(number, 'binary, huge or unreadable file')}.]")
        if number := skipped["generated"]:
            hits.notes.append(
                f"[Skipped {count(number, 'generated file')}. A file_glob includes them.]"
            )
        with suppress(TimeoutError), closing(_chosen(place, globs, deadline, None)) as named:
            if globs and not next(named, None):
                hits.notes.append(
                    f"[{file_glob!r} names no file that is not ignored. Try one like src/*.py.]"
                )
    return hits.report(complete=complete)


def _chosen(
    place: Place, globs: Patterns | None, deadline: Deadline, only: list[str] | None
) -> Generator[Found, None, None]:
    with closing(walk(place, deadline, only)) as files:
        for found in files:
            if not found.is_link and (not globs or _selected(globs, found.path, deadline)):
                yield found


def _compile(pattern: str) -> tuple[regex.Pattern[str], list[str]]:
    if not 0 < len(pattern) <= _LONGEST_PATTERN:
        raise FileProblem(f"The pattern must have from 1 to {_LONGEST_PATTERN} characters.")
    # Compiling has no time limit, and it unrolls counted repeats.
    of_groups = math.prod(max(int(n), 1) for n in regex.findall(r"\)\s*\{\s*(\d+)", pattern))
    of_atoms = sum(int(n) for n in regex.findall(r"(?<!\))\{\s*(\d+)", pattern))
    if of_groups * max(of_atoms, 1) > _MOST_REPEATS:
        raise FileProblem("The pattern's repeat counts are too large. Use + or * instead.")
    try:
        return regex.compile(pattern, regex.M), []
    except (regex.error, ValueError, KeyError, RecursionError, OverflowError) as error:
        note = f"[Not a valid regular expression ({error}), so it was searched literally.]"
        return regex.compile(regex.escape(pattern)), [note]


def _expand(file_glob: str) -> list[str]:
    """Expand `*.{ts,tsx}` and `*.py,*.md`, which models write and .gitignore's syntax lacks."""
    globs, pending = [], [file_glob]
    while pending:
        glob = pending.pop(0)
        if braces := regex.search(r"\{([^{}]*,[^{}]*)\}", glob):
            before, after = glob[: braces.start()], glob[braces.end() :]
            pending += [before + option + after for option in braces[1].split(",")]
        else:
            globs += [part.strip().removeprefix("./") for part in glob.split(",")]
        if len(globs) + len(pending) > _MOST_GLOBS:
            raise FileProblem("file_glob has too many alternatives. Use a wider one.")
    return ["*", *globs] if all(glob.startswith("!") for glob in globs) else globs


def _selected(globs: Patterns, path: str, deadline: Deadline) -> bool:
    """Whether the globs select the file. Excluding it or a folder of it beats any inclusion."""
    names = itertools.accumulate(path.split("/"), lambda folder, name: f"{folder}/{name}")
    verdicts = {globs.verdict(name, name != path, deadline) for name in names}
    return True in verdicts and False not in verdicts


def _text_of(found: Found, attributes: Callable[[str], PathAttributes]) -> str | None:
    try:
        data = read_bytes(found.folder, found.name)
    except OSError:
        return None
    document = None if data is None else decode(data, found.path)
    # Asking git takes a process, so only about a file that cannot be read otherwise.
    if data and (not document or document.is_guess) and (given := attributes(found.path).encoding):
        document = decode(data, found.path, given)
    return document.text if document else None


def _matching_lines(
    expression: regex.Pattern[str], text: str, deadline: Deadline
) -> Iterator[tuple[int, str]]:
    """Scans the whole text for speed, then confirms that the match lies within its line."""
    position, counted, number = 0, 0, 1
    while position < len(text):
        match = expression.search(text, position, timeout=deadline.left())
        if not match or (match.start() == len(text) and text.endswith("\n")):
            return
        start = text.rfind("\n", 0, match.start()) + 1
        end = text.find("\n", match.start())
        end = len(text) if end < 0 else end
        position = end + 1
        if match.end() > end and not spans_lines(expression.pattern):
            match = expression.search(text, start, end, timeout=deadline.left())
        if match:
            number += text.count("\n", counted, start)
            counted = start
            yield number, excerpt(text[start:end], match.start() - start, _WIDEST_HIT)

"""The map as text, within a number of tokens."""

import math
import re
import sqlite3
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import groupby

from agents.adapters.context.cache import ContextCache
from agents.adapters.context.files import printable
from agents.adapters.context.map.index import forget_indexes, open_index
from agents.adapters.context.map.kinds import is_prose, is_supporting
from agents.adapters.context.map.layout import describe_layout
from agents.adapters.context.map.ranking import LONGEST_TASK, RankedFile, all_files, rank
from agents.adapters.context.map.tables import Source, unread_files
from agents.faults import Fault

_NOTABLE_BYTES = 10_000  # From here on, a model does better to search a file than to read it.
_LAYOUT_SHARE = 0.25
_LEAST_TOKENS_PER_FILE = 4
_MOST_SYMBOLS = 12  # Of the first file. Later ones get ever fewer.
_MOST_RANKED = 2000
_TOKEN = re.compile(r"[_/.]?[A-Z]?[a-z]{1,6}|[A-Z]{1,3}|[0-9]{1,3}|\n *| (?=[0-9])|[^ ]")


@dataclass(frozen=True)
class RepositoryMap:
    overview: str  # The same for every task on the commit.
    focus: str  # For this task. Empty where the overview holds every file, and its symbols.
    is_whole: bool
    unread_files: int
    docs: str  # The layout of the files that a documenter may have to change, with large sizes.


def draw_map(
    cache: ContextCache,
    source: Source,
    task: str,
    tokens: int,
    cancelled: Callable[[], bool],
    *,
    read_on: bool = True,
) -> RepositoryMap:
    """Draw the map. Without `read_on`, files that earlier tasks passed over stay unread."""

    def attempt() -> RepositoryMap:
        with closing(open_index(cache, source, task[:LONGEST_TASK], cancelled, read_on)) as index:
            return _draw(index, task, tokens)

    try:
        return attempt()
    except (sqlite3.DatabaseError, ValueError):
        forget_indexes(cache)  # A damaged one would be copied from commit to commit.
    try:
        return attempt()
    except sqlite3.DatabaseError as error:
        raise Fault(
            f"The repository's map could not be made ({error}): free some disk space, check "
            "that Python's SQLite has FTS5, and resume the task."
        ) from error


def path_in(line: str) -> str:
    """The file that a line of the map is about."""
    return re.split(r": | \(\d+ kB\)", line)[0]


def estimated_tokens(text: str) -> int:
    """A high estimate of the text's tokens: paths and names take more than prose does."""
    return len(_TOKEN.findall(text)) + (len(text.encode()) - len(text)) // 2


def _draw(index: sqlite3.Connection, task: str, tokens: int) -> RepositoryMap:
    files, unread = all_files(index), unread_files(index)
    prose = [file.path + _size_note(file.size) for file in files if is_prose(file.path)]
    docs = _layout(prose, tokens)
    if len(files) * _LEAST_TOKENS_PER_FILE <= tokens and not unread:
        every = sorted(rank(index, files, "", len(files)), key=lambda file: file.path)
        # The names of tests would be half of the map, and lead nowhere that their file's does not.
        every = [replace(f, symbols=[]) if is_supporting(f.path) else f for f in every]
        whole = "\n".join(_line(file, len(file.symbols) or 1) for file in every)
        if estimated_tokens(whole) <= tokens:
            return RepositoryMap(whole, "", is_whole=True, unread_files=0, docs=docs)

    layout = _layout([file.path for file in files], tokens)
    room = tokens - estimated_tokens(layout)
    lines = []
    most = min(room // _LEAST_TOKENS_PER_FILE, _MOST_RANKED)
    for position, file in enumerate(rank(index, files, task, most)):
        # A larger budget buys more symbols as well as more files.
        symbols = round(_MOST_SYMBOLS * math.exp(-position * 150 / tokens))
        for line in (_line(file, symbols), _line(file, 0)):
            if (cost := estimated_tokens(line) + 1) <= room:
                lines.append(line)
                room -= cost
                break
        else:
            break
    return RepositoryMap(layout, "\n".join(lines), is_whole=False, unread_files=unread, docs=docs)


def _size_note(size: int) -> str:
    return f" ({size // 1000} kB)" if size >= _NOTABLE_BYTES else ""


def _layout(paths: list[str], map_tokens: int) -> str:
    def fits(layout: str) -> bool:
        return estimated_tokens(layout) <= map_tokens * _LAYOUT_SHARE

    return describe_layout(paths, fits=fits)


def _line(file: RankedFile, most: int) -> str:
    """`path: Class:3 {method:5, other:9}, function:20`"""
    parts: list[str] = []
    shown = sorted(file.symbols[:most], key=lambda symbol: symbol.line)
    for owner, group in groupby(shown, lambda symbol: symbol.owner):
        names = [f"{symbol.name}:{symbol.line}" for symbol in group]
        if not owner:
            parts += names
        elif parts and parts[-1].startswith(f"{owner}:") and not parts[-1].endswith("}"):
            parts[-1] += f" {{{', '.join(names)}}}"
        else:
            parts.append(f"{owner} {{{', '.join(names)}}}")
    line = printable(file.path) + (_size_note(file.size) if most else "")
    if len(file.symbols) > most > 0:
        parts.append("…")
    return f"{line}: {', '.join(parts)}" if parts else line

"""A commit's files as a SQLite database: what each defines, its words, and who refers to it.

A new commit's index starts as a copy of the last one, so only new blobs are read.
"""

import json
import math
import os
import shutil
import sqlite3
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple, Protocol

from agents.adapters.context.cache import ContextCache, code_version
from agents.adapters.context.map.kinds import is_code, is_vendored, weight_of
from agents.adapters.context.map.words import all_terms, names_in, path_terms, task_terms
from agents.adapters.syntax.symbols import Symbol, symbols_in
from agents.faults import Cancelled
from agents.rotation import newest_first
from agents.text.cleaning import storable

READING_SECONDS = 30.0  # For each load. The next one reads on.
FIELDS = ("in_path", "in_symbols", "in_text")  # One full-text table each.
_LARGEST_READ = 400_000
_BATCH_FILES = 1000
_BATCH_BYTES = 8_000_000
_WIDEST_AVERAGE_LINE = 300  # Beyond this, it is minified.

_SCHEMA = """
CREATE TABLE files (id INTEGER PRIMARY KEY, path TEXT, blob TEXT, size INTEGER, weight REAL);
CREATE TABLE tags (blob TEXT PRIMARY KEY, symbols TEXT, names TEXT);
CREATE TABLE unread (id INTEGER PRIMARY KEY);
CREATE TABLE standing (id INTEGER PRIMARY KEY, importance REAL, users TEXT);
""" + "".join(
    f"CREATE VIRTUAL TABLE {field} USING fts5(terms, content='', tokenize='porter unicode61');"
    for field in FIELDS
)


class Source(Protocol):
    commit: str

    def entries(self) -> list[tuple[str, str, int]]: ...

    def read(self, blobs: Sequence[str]) -> list[bytes]: ...


class _File(NamedTuple):
    id: int
    path: str
    blob: str  # With the path's suffix, which decides how the content is read.
    size: int


def open_index(
    cache: ContextCache, source: Source, task: str, cancelled: Callable[[], bool], read_on: bool
) -> sqlite3.Connection:
    """Open or build the commit's index. In a large one, files that the task names come first."""
    kind, key = "index", f"{code_version()}-{source.commit}"
    with suppress(FileNotFoundError, sqlite3.OperationalError):  # Not there, or evicted just now.
        os.utime(cache.path(kind, key))
        index = _open_finished(cache.path(kind, key))
        if not (read_on and unread_files(index)):
            return index
        index.close()
    with cache.writing(kind, key) as draft:
        for latest in list(newest_first(cache.directory, f"{kind}-{code_version()}-*"))[:1]:
            with suppress(FileNotFoundError):
                shutil.copyfile(latest, draft)
        with closing(sqlite3.connect(draft)) as index:
            index.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;")
            if not index.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                index.executescript(_SCHEMA)
            _Update(index, source, cancelled).run(task)
            index.commit()
        return _open_finished(draft)  # Once open, it outlasts the renaming and any eviction.


def forget_indexes(cache: ContextCache) -> None:
    for path in cache.directory.glob("index-*"):
        path.unlink(missing_ok=True)


def unread_files(index: sqlite3.Connection) -> int:
    return index.execute("SELECT count(*) FROM unread").fetchone()[0]


def decode_symbols(stored: str) -> list[Symbol]:
    return [Symbol(*fields) for fields in json.loads(stored)]


def _open_finished(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro&immutable=1", uri=True)


class _Update:
    def __init__(
        self, index: sqlite3.Connection, source: Source, cancelled: Callable[[], bool]
    ) -> None:
        self._index = index
        self._source = source
        self._cancelled = cancelled

    def run(self, task: str) -> None:
        self._match_the_commit()
        self._read(self._unread(task))
        self._index.execute("DELETE FROM tags WHERE blob NOT IN (SELECT blob FROM files)")
        self._count_references()

    def _go_on(self) -> None:
        if self._cancelled():
            raise Cancelled

    def _match_the_commit(self) -> None:
        run = self._index.execute
        new = {
            (storable(path), storable(blob + os.path.splitext(path)[1]), size): None
            for path, blob, size in self._source.entries()
        }
        for file in map(_File._make, run("SELECT id, path, blob, size FROM files").fetchall()):
            if file[1:] in new:
                del new[file[1:]]
            else:
                self._go_on()
                self._remove(file)
        for path, blob, size in new:
            self._go_on()
            row = (path, blob, size, weight_of(path))
            file_id = run("INSERT INTO files VALUES (NULL, ?, ?, ?, ?)", row).lastrowid
            run("INSERT INTO in_path (rowid, terms) VALUES (?, ?)", (file_id, path_terms(path)))
            if 0 < size <= _LARGEST_READ and not is_vendored(path):
                run("INSERT INTO unread VALUES (?)", (file_id,))

    def _remove(self, file: _File) -> None:
        run = self._index.execute
        terms = {"in_path": path_terms(file.path)}
        if run("SELECT 1 FROM standing WHERE id = ?", (file.id,)).fetchone():  # It was read.
            terms |= self._content_terms(file)
        for field, text in terms.items():
            # A table that stores no text must be told what it held.
            run(
                f"INSERT INTO {field} ({field}, rowid, terms) VALUES ('delete', ?, ?)",
                (file.id, text),
            )
        for table in ("files", "unread", "standing"):
            run(f"DELETE FROM {table} WHERE id = ?", (file.id,))

    def _unread(self, task: str) -> list[_File]:
        rows = self._index.execute("SELECT id, path, blob, size FROM files JOIN unread USING (id)")
        wanted = set(task_terms(task))

        def urgency(file: _File) -> tuple[float, ...]:
            named = len(wanted.intersection(path_terms(file.path).split()))
            return -named, -weight_of(file.path), file.path.count("/")

        return sorted(map(_File._make, rows), key=urgency)

    def _read(self, files: list[_File]) -> None:
        run = self._index.execute
        deadline = time.monotonic() + READING_SECONDS
        for batch in _batches(files):
            new = {
                file.blob: file.blob.partition(".")[0]
                for file in batch
                if not run("SELECT 1 FROM tags WHERE blob = ?", (file.blob,)).fetchone()
            }
            contents = dict(zip(new, self._source.read(list(new.values())), strict=True))
            for file in batch:
                self._go_on()
                if file.blob in contents:
                    tags = _tags_of(file.path, contents.pop(file.blob))
                    run("INSERT INTO tags VALUES (?, ?, ?)", (file.blob, *tags))
                for field, text in self._content_terms(file).items():
                    run(f"INSERT INTO {field} (rowid, terms) VALUES (?, ?)", (file.id, text))
                run("DELETE FROM unread WHERE id = ?", (file.id,))
                run("INSERT INTO standing (id) VALUES (?)", (file.id,))
                if time.monotonic() > deadline:
                    return

    def _content_terms(self, file: _File) -> dict[str, str]:
        query = "SELECT symbols, names FROM tags WHERE blob = ?"
        symbols, names = self._index.execute(query, (file.blob,)).fetchone()
        return {
            "in_symbols": all_terms(name for name, _, _ in json.loads(symbols)),
            "in_text": all_terms(names.split()),
        }

    def _count_references(self) -> None:
        """Credit each symbol with the files that name it, shared among its definitions."""
        mentions: Counter[str] = Counter()
        definitions: Counter[str] = Counter()
        for _, path, symbols, names in self._read_files():
            if is_code(path):
                mentions.update(names.split())
                definitions.update({name for name, _, _ in json.loads(symbols)})
        rows = []
        for file_id, _, symbols, _ in self._read_files():
            users = [
                max(mentions[name] - definitions[name], 0)
                / definitions[name]
                * _mention_weight(name)
                for name, _, _ in json.loads(symbols)
            ]
            stored = json.dumps([round(count, 1) for count in users])
            rows.append((math.log1p(sum(map(math.sqrt, users))), stored, file_id))
        self._index.executemany("UPDATE standing SET importance = ?, users = ? WHERE id = ?", rows)

    def _read_files(self) -> Iterator[tuple[int, str, str, str]]:
        for row in self._index.execute(
            "SELECT id, path, symbols, names FROM standing JOIN files USING (id) "
            "JOIN tags USING (blob)"
        ):
            self._go_on()
            yield row


def _mention_weight(name: str) -> float:
    """How likely it is that a mention means this symbol. `get` and `name` occur everywhere."""
    return 0.1 if name.isalpha() and name.islower() else 1.0


def _tags_of(path: str, content: bytes) -> tuple[str, str]:
    if b"\0" in content or len(content) > _WIDEST_AVERAGE_LINE * (content.count(b"\n") + 1):
        return "[]", ""
    names = names_in(content.decode(errors="replace"))
    return json.dumps(symbols_in(path, content), separators=(",", ":")), " ".join(names)


def _batches(files: list[_File]) -> Iterator[list[_File]]:
    batch: list[_File] = []
    size = 0
    for file in files:
        batch.append(file)
        size += file.size
        if len(batch) == _BATCH_FILES or size > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch

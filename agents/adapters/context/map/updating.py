"""Brings a copy of some commit's index up to another commit."""

import json
import math
import os
import sqlite3
import time
from collections.abc import Callable, Iterator

from agents.adapters.context.map.kinds import is_code, is_vendored, weight_of
from agents.adapters.context.map.references import References
from agents.adapters.context.map.tables import Source, StoredFile
from agents.adapters.context.map.words import all_terms, names_in, path_terms
from agents.adapters.syntax.symbols import symbols_in
from agents.faults import Cancelled
from agents.text.cleaning import storable

_LARGEST_READ = 400_000
_BATCH_FILES = 1000
_BATCH_BYTES = 8_000_000
_WIDEST_AVERAGE_LINE = 300  # Beyond this, it is minified.


class Update:
    def __init__(
        self, index: sqlite3.Connection, source: Source, cancelled: Callable[[], bool]
    ) -> None:
        self._index = index
        self._source = source
        self._cancelled = cancelled
        self._references = References(index, self._go_on)
        self._removed_blobs: set[str] = set()

    def match_the_commit(self) -> None:
        run, run_many = self._index.execute, self._index.executemany
        run("DELETE FROM hints")
        new = {storable(path): (blob, size) for path, blob, size in self._source.entries()}
        for row in run("SELECT * FROM files").fetchall():
            if new.get(row[1]) == (row[2].partition(".")[0], row[3]):
                del new[row[1]]
            else:
                self._go_on()
                self._remove(StoredFile(*row))
        first_id = run("SELECT coalesce(max(id), 0) + 1 FROM files").fetchone()[0]
        added = [
            StoredFile(file_id, path, blob + os.path.splitext(path)[1], size, weight_of(path))
            for file_id, (path, (blob, size)) in enumerate(new.items(), first_id)
        ]
        self._go_on()
        run_many("INSERT INTO files VALUES (?, ?, ?, ?, ?)", added)
        terms = ((file.id, path_terms(file.path)) for file in added)
        run_many("INSERT INTO in_path (rowid, terms) VALUES (?, ?)", terms)
        run_many("INSERT INTO unread VALUES (?)", ((f.id,) for f in added if _is_worth_reading(f)))

    def unread(self) -> list[StoredFile]:
        rows = self._index.execute("SELECT files.* FROM unread CROSS JOIN files USING (id)")
        return list(map(StoredFile._make, rows))

    def read(self, files: list[StoredFile], seconds: float = math.inf) -> None:
        run = self._index.execute
        deadline = time.monotonic() + seconds
        for batch in _batches(files):
            new = {
                file.blob: file.blob_id
                for file in batch
                if not run("SELECT 1 FROM tags WHERE blob = ?", (file.blob,)).fetchone()
            }
            contents = dict(zip(new, self._source.read(list(new.values())), strict=True))
            for file in batch:
                self._go_on()
                if file.blob in contents:
                    tags = _tags_of(file.path, contents.pop(file.blob))
                    run("INSERT INTO tags VALUES (?, ?, ?)", (file.blob, *tags))
                defined, mentioned = self._names_of(file)
                for field, text in _content_terms(defined, mentioned).items():
                    run(f"INSERT INTO {field} (rowid, terms) VALUES (?, ?)", (file.id, text))
                if is_code(file.path):
                    self._references.add(file.id, defined, mentioned)
                run("DELETE FROM unread WHERE id = ?", (file.id,))
                run("INSERT INTO standing VALUES (?, 0, '[]')", (file.id,))
                if time.monotonic() > deadline:
                    return

    def finish(self) -> None:
        self._references.store()
        if self._removed_blobs:
            used = (blob for (blob,) in self._index.execute("SELECT blob FROM files"))
            unused = self._removed_blobs.difference(used)
            self._index.executemany("DELETE FROM tags WHERE blob = ?", zip(unused))

    def _go_on(self) -> None:
        if self._cancelled():
            raise Cancelled

    def _remove(self, file: StoredFile) -> None:
        run = self._index.execute
        terms = {"in_path": path_terms(file.path)}
        if run("SELECT 1 FROM standing WHERE id = ?", (file.id,)).fetchone():  # It was read.
            defined, mentioned = self._names_of(file)
            terms |= _content_terms(defined, mentioned)
            if is_code(file.path):
                self._references.remove(file.id, defined, mentioned)
        for field, text in terms.items():
            # A table that stores no text must be told what it held.
            run(
                f"INSERT INTO {field} ({field}, rowid, terms) VALUES ('delete', ?, ?)",
                (file.id, text),
            )
        for table in ("files", "unread", "standing"):
            run(f"DELETE FROM {table} WHERE id = ?", (file.id,))
        self._removed_blobs.add(file.blob)

    def _names_of(self, file: StoredFile) -> tuple[list[str], list[str]]:
        """Those that the file defines, and those that it mentions."""
        query = "SELECT symbols, names FROM tags WHERE blob = ?"
        symbols, names = self._index.execute(query, (file.blob,)).fetchone()
        return [name for name, _, _ in json.loads(symbols)], names.split()


def _is_worth_reading(file: StoredFile) -> bool:
    return 0 < file.size <= _LARGEST_READ and not is_vendored(file.path)


def _content_terms(defined: list[str], mentioned: list[str]) -> dict[str, str]:
    return {"in_symbols": all_terms(defined), "in_text": all_terms(mentioned)}


def _tags_of(path: str, content: bytes) -> tuple[str, str]:
    if b"\0" in content or len(content) > _WIDEST_AVERAGE_LINE * (content.count(b"\n") + 1):
        return "[]", ""
    names = names_in(content.decode(errors="replace"))
    return json.dumps(symbols_in(path, content), separators=(",", ":")), " ".join(names)


def _batches(files: list[StoredFile]) -> Iterator[list[StoredFile]]:
    batch: list[StoredFile] = []
    size = 0
    for file in files:
        batch.append(file)
        size += file.size
        if len(batch) == _BATCH_FILES or size > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch

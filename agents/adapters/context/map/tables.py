"""What an index holds, and where that comes from."""

import sqlite3
from collections.abc import Sequence
from typing import NamedTuple, Protocol

FIELDS = ("in_path", "in_symbols", "in_text")  # One full-text table each.
# Only a file that was read has a `standing`. `hints` are for the task that last read on.
SCHEMA = """
CREATE TABLE files (id INTEGER PRIMARY KEY, path TEXT, blob TEXT, size INTEGER, weight REAL);
CREATE TABLE tags (blob TEXT PRIMARY KEY, symbols TEXT, names TEXT);
CREATE TABLE unread (id INTEGER PRIMARY KEY);
CREATE TABLE standing (id INTEGER PRIMARY KEY, importance REAL, users TEXT);
CREATE TABLE hints (id INTEGER PRIMARY KEY, score REAL);
CREATE TABLE names (
    name TEXT PRIMARY KEY, mentions INTEGER, definitions INTEGER, definers TEXT
) WITHOUT ROWID;
""" + "".join(
    f"CREATE VIRTUAL TABLE {field} USING fts5(terms, content='', tokenize='porter unicode61');"
    for field in FIELDS
)


class Source(Protocol):
    commit: str

    def entries(self) -> list[tuple[str, str, int]]: ...

    def read(self, blobs: Sequence[str]) -> list[bytes]: ...

    def occurrences(self, words: Sequence[str]) -> list[tuple[str, str]]: ...


class StoredFile(NamedTuple):
    id: int
    path: str
    blob: str  # With the path's suffix, which decides how the content is read.
    size: int
    weight: float

    @property
    def blob_id(self) -> str:
        return self.blob.partition(".")[0]


def unread_files(index: sqlite3.Connection) -> int:
    return index.execute("SELECT count(*) FROM unread").fetchone()[0]

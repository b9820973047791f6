"""A commit's files as a SQLite database: what each defines, its words, and who refers to it.

A new commit's index starts as a copy of the last one, so only new blobs are read. Where those are
many, a task reads only the likeliest, and `finish_index` the rest while nobody waits.
"""

import os
import shutil
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from agents.adapters.context.cache import ContextCache, code_version
from agents.adapters.context.map.likely import likely_files
from agents.adapters.context.map.tables import SCHEMA, Source, unread_files
from agents.adapters.context.map.updating import Update
from agents.rotation import newest_first

READING_SECONDS = 30.0  # For a task, whatever the files hold.
MOST_BYTES_AT_ONCE = 5_000_000  # Of unread files, for a task to read them all.
_KIND = "index"


def open_index(
    cache: ContextCache, source: Source, task: str, cancelled: Callable[[], bool], read_on: bool
) -> sqlite3.Connection:
    """Open or build the commit's index. Without `read_on`, a partial one will do as it is."""

    def read(index: sqlite3.Connection, update: Update) -> None:
        files = update.unread()
        if sum(file.size for file in files) > MOST_BYTES_AT_ONCE:
            files = likely_files(index, source, files, task)
        update.read(files, READING_SECONDS)

    stored = _stored(cache, source.commit, is_partial=False)
    if not stored and not read_on:
        stored = _stored(cache, source.commit, is_partial=True)
    return stored or _build(cache, source, cancelled, read)


def finish_index(cache: ContextCache, source: Source, cancelled: Callable[[], bool]) -> None:
    def read(_index: sqlite3.Connection, update: Update) -> None:
        update.read(update.unread())

    stored = _stored(cache, source.commit, is_partial=False)
    (stored or _build(cache, source, cancelled, read)).close()
    cache.path(_KIND, _key(source.commit, is_partial=True)).unlink(missing_ok=True)


def forget_indexes(cache: ContextCache) -> None:
    for path in cache.directory.glob(f"{_KIND}-*"):
        path.unlink(missing_ok=True)


def _key(commit: str, *, is_partial: bool) -> str:
    """A partial index has a name of its own, so that it never replaces a finished one."""
    return f"{'partial-' * is_partial}{code_version()}-{commit}"


def _stored(cache: ContextCache, commit: str, *, is_partial: bool) -> sqlite3.Connection | None:
    path = cache.path(_KIND, _key(commit, is_partial=is_partial))
    with suppress(FileNotFoundError, sqlite3.OperationalError):  # Not there, or evicted just now.
        os.utime(path)
        return _open_read_only(path)
    return None


def _build(
    cache: ContextCache,
    source: Source,
    cancelled: Callable[[], bool],
    read: Callable[[sqlite3.Connection, Update], None],
) -> sqlite3.Connection:
    with cache.draft() as draft:
        names = (f"{_KIND}-{_key('*', is_partial=each)}" for each in (False, True))
        for latest in [path for name in names for path in newest_first(cache.directory, name)][:1]:
            with suppress(FileNotFoundError):
                shutil.copyfile(latest, draft)
        with closing(sqlite3.connect(draft)) as index:
            index.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;")
            if not index.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                index.executescript(SCHEMA)
            update = Update(index, source, cancelled)
            update.match_the_commit()
            read(index, update)
            update.finish()
            index.commit()
            key = _key(source.commit, is_partial=bool(unread_files(index)))
        opened = _open_read_only(draft)  # Once open, it outlasts the renaming and any eviction.
        cache.keep(draft, _KIND, key)
        return opened


def _open_read_only(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro&immutable=1", uri=True)

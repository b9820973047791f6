"""Reads a suite one row at a time, from wherever it is."""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from agents.refusals import Refusal
from agents.text.decoding import decoded
from research.suites.dataset_rows import dataset_rows, is_dataset_folder, parquet_rows
from research.suites.exercises import read_exercises
from research.suites.instances import BadRow, Instance
from research.suites.json_rows import json_rows
from research.suites.rows import bad_row, read_row

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_FILE_ENDINGS = (".jsonl", ".ndjson", ".json", ".parquet")
_KINDS = "name a JSONL, JSON or Parquet file, a folder of exercises, or a data set as owner/name"


def read_suite(name: str | Path, split: str = "test") -> Iterator[Instance | BadRow]:
    """Stream a suite's rows. Raises Refusal if it has none. Only a data set has a `split`."""
    is_empty = True
    try:
        for entry in _without_duplicates(_entries(str(name), split)):
            is_empty = False
            yield entry
    except OSError as error:
        raise Refusal(f"{name} cannot be read ({error.strerror}): {_KINDS}.") from error
    if is_empty:
        raise Refusal(f"{name} holds no instance: {_KINDS}.")


def _entries(name: str, split: str) -> Iterator[Instance | BadRow]:
    path = Path(os.path.abspath(os.path.expanduser(name)))
    if path.is_dir():
        if not is_dataset_folder(path):
            return read_exercises(path)
        rows, folder = dataset_rows(str(path), split), path
    elif path.is_file():
        rows, folder = _file_rows(path), path.parent
    elif _HUB_NAME.fullmatch(name) and not name.lower().endswith(_FILE_ENDINGS):
        rows, folder = dataset_rows(name, split), Path.cwd()
    else:
        raise Refusal(f"There is no file or folder {name}: {_KINDS}.")
    return (row if isinstance(row, BadRow) else read_row(n, row, folder) for n, row in rows)


def _file_rows(path: Path) -> Iterator[tuple[int, object]]:
    with path.open("rb") as file:
        start = file.read(4096)
    if start.startswith(b"PAR1") or path.suffix.lower() == ".parquet":
        return parquet_rows(path)
    opening = decoded(start).text.lstrip("\0 \t\r\n")[:1]
    if opening not in "[{" and path.suffix.lower() not in _FILE_ENDINGS:
        raise Refusal(f"{path} is not a suite: {_KINDS}.")
    return json_rows(path)


def _without_duplicates(entries: Iterator[Instance | BadRow]) -> Iterator[Instance | BadRow]:
    # A database with no name is a temporary file. A set would grow with the suite.
    with closing(sqlite3.connect("")) as seen:
        seen.execute("CREATE TABLE seen (id TEXT PRIMARY KEY, row INTEGER) WITHOUT ROWID")
        for entry in entries:
            if isinstance(entry, Instance):
                name = entry.instance_id
                if first := seen.execute("SELECT row FROM seen WHERE id = ?", [name]).fetchone():
                    problem = f"has the instance_id of row {first[0]}: give each row its own."
                    entry = bad_row(entry.row, name, problem)
                else:
                    seen.execute("INSERT INTO seen VALUES (?, ?)", [name, entry.row])
            yield entry

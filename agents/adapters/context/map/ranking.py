"""Orders files and their symbols: by a task's words, and by how much other files use them."""

import heapq
import json
import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from agents.adapters.context.map.words import task_terms, terms_of
from agents.adapters.syntax.symbols import Symbol

LONGEST_TASK = 20_000
_FIELD_WEIGHTS = {"in_path": 1.5, "in_symbols": 0.6, "in_text": 1.0}
_IMPORTANCE_WEIGHT = 1.0
_HINT_WEIGHT = 1.0
_BEST_PER_FIELD = 3000
_NAMED_BONUS = 100.0
_MOST_NAMESAKES = 5  # "index.js" singles out no file if there are more.
_PATH_LIKE = re.compile(r"[\w@.+/-]+")


class File(NamedTuple):
    id: int
    path: str
    size: int
    weight: float
    importance: float


@dataclass(frozen=True)
class RankedFile:
    path: str
    size: int
    symbols: list[Symbol]  # The most relevant first.


def all_files(index: sqlite3.Connection) -> list[File]:
    rows = index.execute(
        "SELECT id, path, size, weight, coalesce(importance, 0) "
        "FROM files LEFT JOIN standing USING (id)"
    )
    return sorted(map(File._make, rows), key=lambda file: file.path)


def rank(
    index: sqlite3.Connection, files: list[File], task: str, most: int
) -> Iterator[RankedFile]:
    task = task[:LONGEST_TASK]
    terms, relevance = set(task_terms(task)), relevance_to(index, task)

    def score(file: File) -> float:
        # The 1 lets the kind of file decide between those of which nothing else is known.
        return (1 + relevance.get(file.id, 0) + _IMPORTANCE_WEIGHT * file.importance) * file.weight

    for file in heapq.nlargest(most, files, key=score):
        yield RankedFile(file.path, file.size, _symbols(index, file, terms))


def relevance_to(index: sqlite3.Connection, task: str) -> dict[int, float]:
    """By file id, as far as the index knows the files."""
    scores: dict[int, float] = defaultdict(float)
    terms = task_terms(task)
    query = " OR ".join(f'"{term}"' for term in terms)  # Terms are letters and digits alone.
    for field, weight in _FIELD_WEIGHTS.items() if terms else ():
        best = f"SELECT rowid, -bm25({field}) FROM {field}(?) ORDER BY 2 DESC LIMIT ?"
        for file_id, score in index.execute(best, (query, _BEST_PER_FIELD)):
            scores[file_id] += weight * score
    for file_id, score in index.execute("SELECT id, score FROM hints") if terms else ():
        scores[file_id] += _HINT_WEIGHT * score
    for file_id in _named(index, task):
        scores[file_id] += _NAMED_BONUS
    return scores


def _named(index: sqlite3.Connection, task: str) -> list[int]:
    """The files that the task names, by a path, its end, or a longer one as in a traceback."""
    written: dict[str, set[str]] = defaultdict(set)
    for word in _PATH_LIKE.findall(task.replace("\\", "/")):
        if "." in (word := word.rstrip(".").removeprefix("./")) or "/" in word:
            written[word.rpartition("/")[2]].add(f"/{word}")
    meant: dict[str, list[int]] = defaultdict(list)
    for file_id, path in index.execute("SELECT id, path FROM files") if written else ():
        for word in written.get(path.rpartition("/")[2], ()):
            if f"/{path}".endswith(word) or word.endswith(f"/{path}"):
                meant[word].append(file_id)
    return [file_id for ids in meant.values() if len(ids) <= _MOST_NAMESAKES for file_id in ids]


def _symbols(index: sqlite3.Connection, file: File, terms: set[str]) -> list[Symbol]:
    row = index.execute(
        "SELECT symbols, users FROM standing JOIN files USING (id) JOIN tags USING (blob) "
        "WHERE id = ?",
        (file.id,),
    ).fetchone()
    if row is None:
        return []

    def standing(pair: tuple[Symbol, float]) -> tuple[float, ...]:
        symbol, users = pair
        words = terms_of(symbol.name).split()
        named_in_full = bool(words) and words[-1] in terms
        return named_in_full, len(terms.intersection(words)), users * (1 if symbol.owner else 5)

    pairs = zip(map(Symbol._make, json.loads(row[0])), json.loads(row[1]), strict=True)
    return [symbol for symbol, _ in sorted(pairs, key=standing, reverse=True)]

"""Chooses the files worth reading for a task, where there are too many to read them all.

Paths are all indexed, and git searches the contents for the task's rarest words.
"""

import heapq
import math
import re
import sqlite3
from collections import Counter
from itertools import islice

from agents.adapters.context.map.ranking import relevance_to
from agents.adapters.context.map.tables import Source, StoredFile
from agents.adapters.context.map.words import written_words
from agents.text.cleaning import storable

MOST_LIKELY = 200
SAMPLED = 100  # Evenly from all. They show which words are common.
_MOST_BYTES = 2_000_000  # Of the likely files, and likewise of the sample.
_MOST_WORDS = 12  # git passes over each file once for each.
_MOST_OCCURRENCES = 100_000
_ENDING = re.compile(r"(?<=[a-z]{4})(?:ing|ed|es|e|s)$")


def likely_files(
    index: sqlite3.Connection, source: Source, unread: list[StoredFile], task: str
) -> list[StoredFile]:
    """The likeliest first, and then a sample. It stores what git found as hints for the ranking."""
    sample = _within_limit(unread[:: math.ceil(len(unread) / SAMPLED)])
    sampled_text = b"\n".join(source.read([file.blob_id for file in sample])).lower()
    share = len(sampled_text) / sum(file.size for file in unread)
    words = _rarest(task, sampled_text, _MOST_OCCURRENCES * share)
    index.executemany("INSERT INTO hints VALUES (?, ?)", _hints(index, source, words).items())
    relevance = relevance_to(index, task)

    def score(file: StoredFile) -> tuple[float, int]:
        return (1 + relevance.get(file.id, 0)) * file.weight, -file.path.count("/")

    likely = _within_limit(heapq.nlargest(MOST_LIKELY, unread, key=score))
    return list(dict.fromkeys(likely + sample))


def _within_limit(files: list[StoredFile]) -> list[StoredFile]:
    room = _MOST_BYTES
    return [file for file in files if (room := room - file.size) >= 0]


def _rarest(task: str, sampled_text: bytes, room: float) -> list[str]:
    """The task's rarest words, without their endings, that occur `room` times in the sample."""
    words = dict.fromkeys(_ENDING.sub("", word) for word in written_words(task))
    counts = {word: sampled_text.count(word.encode()) for word in words}
    ordered = sorted(counts, key=counts.__getitem__)
    return list(
        islice((word for word in ordered if (room := room - counts[word]) >= 0), _MOST_WORDS)
    )


def _hints(index: sqlite3.Connection, source: Source, words: list[str]) -> dict[int, float]:
    """The BM25 score of each file that holds any of the words."""
    found = Counter((storable(path), word) for path, word in source.occurrences(words))
    holders = Counter(word for _, word in found)
    files = {path: rest for path, *rest in index.execute("SELECT path, id, size FROM files")}
    usual_size = sum(size for _, size in files.values()) / len(files)
    scores: dict[int, float] = {}
    for (path, word), times in found.items():
        if path in files:
            file_id, size = files[path]
            rarity = math.log(1 + len(files) / holders[word])
            frequency = times * 2.2 / (times + 1.2 * (0.25 + 0.75 * size / usual_size))
            scores[file_id] = scores.get(file_id, 0) + rarity * frequency
    return scores

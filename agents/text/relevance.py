"""Choosing the few memories that bear on an assignment, out of hundreds."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest
from typing import TypeVar

T = TypeVar("T")

_WORD = re.compile(r"[^\W_]+")
_CAMEL_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")
_PATH = re.compile(r"[\w./-]+")
_UNSPACED = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]+")  # Japanese and Chinese.
_ENDING = re.compile(r"(?<=\w{3})(?:ies|ing|ed|es|e|y|(?<!s)s)$")
_COMMON_WORDS = """
    a about add after all also always an and any are as at be because been before but by can change
    code do does done each every file for from has have how if in into is it item its make must
    never new no not of on one only or our should so than that the their them then there these
    they this to use used was we were what when where which will with work you your
"""
_PATH_WEIGHT = 2
_FEW_DOCUMENTS = 10


def _stem(word: str) -> str:
    return _ENDING.sub("", word)


_COMMON = frozenset(map(_stem, _COMMON_WORDS.split()))


def terms(text: str) -> set[str]:
    """The text's search terms: word stems, also from within names and paths, and whole paths."""
    words = _WORD.findall(_CAMEL_HUMP.sub(" ", _UNSPACED.sub(" ", text)).casefold())
    stems = {_stem(word) for word in words if len(word) > 2 and not word.isdigit()}
    pairs = {run[i : i + 2] for run in _UNSPACED.findall(text) for i in range(len(run) - 1)}
    paths = {path for found in _PATH.findall(text) if _is_path(path := found.strip("./"))}
    return (stems - _COMMON) | pairs | paths


def _is_path(term: str) -> bool:
    return "/" in term or "." in term


def scores(query: str, documents: Mapping[T, str]) -> dict[T, float]:
    """Score each document against the query. Rare terms count most, and common ones not at all."""
    wanted = terms(query)
    shared = {key: terms(text) & wanted for key, text in documents.items()}
    counts = Counter(term for found in shared.values() for term in found)
    weights = {
        term: math.log(1 + len(documents) / count) * (_PATH_WEIGHT if _is_path(term) else 1)
        for term, count in counts.items()
        if count <= max(len(documents) / 2, _FEW_DOCUMENTS)
    }
    return {key: math.fsum(weights.get(t, 0) for t in found) for key, found in shared.items()}


def within_budget(groups: Iterable[Sequence[T]], sizes: Mapping[T, int], budget: int) -> list[T]:
    """Choose within a budget. Groups take turns, so that a large one cannot crowd out the rest."""
    chosen = []
    for turn in zip_longest(*groups):
        for each in turn:
            if each is not None and sizes[each] <= budget:
                budget -= sizes[each]
                chosen.append(each)
    return chosen

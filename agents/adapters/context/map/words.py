"""The words of code and of a task, in one spelling, so that they can meet."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise

_IDENTIFIER = re.compile(r"\b[^\W\d]\w{2,79}\b")
_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")
_PATH_WORD = re.compile(r"[\w-]+")
_MOST_NAMES = 500
_MOST_TERMS = 100
_FILLER_WORDS = """a about add after all also an and any are as at be been before but by can could
do does don for from has have how if in into is it its make may more must no not now of on only or
our please should so some than that the their them then there these they this to too was we were
what when where which while why will with would you fix feat chore"""
_FILLER = frozenset(_FILLER_WORDS.split())


def names_in(text: str) -> list[str]:
    """The text's most common identifiers, including those in comments and strings."""
    return [name for name, _ in Counter(_IDENTIFIER.findall(text)).most_common(_MOST_NAMES)]


@lru_cache(maxsize=50_000)
def terms_of(name: str) -> str:
    """The search terms of a name: `parse url parseurl` for `parseURL` and for `parse_url`."""
    parts = [part.lower() for part in _PART.findall(name)]
    return " ".join([*parts, "".join(parts)] if len(parts) > 1 else parts)


def all_terms(names: Iterable[str]) -> str:
    return " ".join(map(terms_of, names))


def path_terms(path: str) -> str:
    folder, _, name = path.rpartition("/")
    return f"{_folder_terms(folder)} {all_terms(_PATH_WORD.findall(name))}"


@lru_cache(maxsize=100)
def _folder_terms(folder: str) -> str:
    return all_terms(_PATH_WORD.findall(folder))


def written_words(task: str) -> list[str]:
    """The task's words as they stand, in lower case. Names such as `parseURL` come first."""
    words = [word for word in _IDENTIFIER.findall(task) if word.lower() not in _FILLER]
    words = sorted(dict.fromkeys(words), key=lambda word: " " not in terms_of(word))
    return [word.lower() for word in words if word.isascii()][:_MOST_TERMS]


def task_terms(task: str) -> list[str]:
    """The task's search terms. Adjacent words are joined too: "rate limit" finds `RateLimit`."""
    words = re.findall(r"\w{1,80}", task)
    single = [term for term in all_terms(words).split() if len(term) > 1 and term not in _FILLER]
    plain = [word.lower() for word in words]
    joined = [a + b for a, b in pairwise(plain) if (a + b).isalpha() and not {a, b} & _FILLER]
    return list(dict.fromkeys(single + joined))[:_MOST_TERMS]

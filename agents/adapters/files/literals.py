"""Plain text that every match of a pattern must hold, by which a faster program rules files out."""

import re
from re import _parser  # type: ignore[attr-defined]
from typing import Any, NamedTuple

from agents.text.python_parsers import quietly

_SHORTEST = 2
_MOST_ALTERNATIVES = 20
# POSIX classes and fuzzy matching, which `regex` understands and `re` would take for plain text.
_ANOTHER_DIALECT = re.compile(r"\[:|\{[\d<=+,\s]*[deis]")
_REPEATS = ("MAX_REPEAT", "MIN_REPEAT", "POSSESSIVE_REPEAT")


class Literals(NamedTuple):
    any_of: list[str]  # Printable ASCII, which is the same bytes in nearly every encoding.
    ignore_case: bool


def required_literals(pattern: str) -> Literals | None:
    if _ANOTHER_DIALECT.search(pattern):
        return None
    try:
        with quietly():
            found = _required(_parser.parse(pattern))
    except (re.error, ValueError, RecursionError, OverflowError):
        return None
    if _shortest(found) < _SHORTEST or len(found) > _MOST_ALTERNATIVES:
        return None
    return Literals(found, ignore_case=bool(re.search(r"\(\?[a-zA-Z]*i", pattern)))


def _required(sequence: Any) -> list[str]:
    """The most selective literals that a match of this sequence must contain."""
    choices, run = [], ""
    for operation, argument in sequence:
        if operation.name == "LITERAL" and 32 <= argument < 127:
            run += chr(argument)
            continue
        choices.append([run])
        run = ""
        if operation.name == "SUBPATTERN" or (operation.name in _REPEATS and argument[0] > 0):
            choices.append(_required(argument[-1]))
        elif operation.name == "BRANCH":
            choices.append([text for branch in argument[1] for text in _required(branch)])
    return max([*choices, [run]], key=_shortest)


def _shortest(alternatives: list[str]) -> int:
    return min(len(text.strip()) for text in alternatives)

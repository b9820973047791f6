"""What a file must hold for a pattern to match in it, by which a faster program rules files out.

A sieve may let through files that do not match, but never rules out one that does.
"""

import re
from re import _parser  # type: ignore[attr-defined]
from typing import Any, NamedTuple

from agents.text.python_parsers import quietly

_SHORTEST = 2
_MOST_ALTERNATIVES = 20
# POSIX classes and fuzzy matching, which `regex` understands and `re` would take for plain text.
_ANOTHER_DIALECT = re.compile(r"\[:|\{[\d<=+,\s]*[deis]")
_REPEATS = ("MAX_REPEAT", "MIN_REPEAT", "POSSESSIVE_REPEAT")

_WIDE_MARK = "\udcff"  # The byte is in the mark of UTF-16 and UTF-32, and never in UTF-8.
# Without these bytes, a file is the same text in every encoding and to every dialect.
_NOT_PLAIN = r"[^\t-\r -~]"
_PLAIN = "\t\v\f\r" + "".join(map(chr, range(32, 127)))
_FOLDED_FROM_ELSEWHERE = "iks"  # Letters beyond ASCII, such as the Kelvin sign, match these.
_ANCHORS = {"AT_BEGINNING": r"(?<![^\r\n])", "AT_END": r"(?![^\r\n])", "AT_BOUNDARY": r"\b"}
_CATEGORIES = {
    f"CATEGORY_{name}": set(re.findall(f"\\{letter}", _PLAIN))
    for kind in ("DIGIT", "SPACE", "WORD")
    for name, letter in ((kind, kind[0].lower()), (f"NOT_{kind}", kind[0]))
}


class Sieve(NamedTuple):
    any_of: list[str]  # To be found in a file's bytes.
    ignore_case: bool
    is_regex: bool  # In Perl's syntax. Otherwise they are plain text.


def sieve_for(pattern: str) -> Sieve | None:
    if _ANOTHER_DIALECT.search(pattern):
        return None
    ignore_case = bool(re.search(r"\(\?[a-zA-Z]*i", pattern))
    try:
        with quietly():
            parsed = _parser.parse(pattern)
        found = _required(parsed)  # Printable ASCII: the same bytes in nearly every encoding.
        if _shortest(found) >= _SHORTEST and len(found) <= _MOST_ALTERNATIVES:
            return Sieve([*found, _WIDE_MARK], ignore_case, is_regex=False)
        if spans_lines(pattern):
            return None
        return Sieve([_loosened(parsed, ignore_case), _NOT_PLAIN], ignore_case=False, is_regex=True)
    except (re.error, ValueError, RecursionError, OverflowError):
        return None


def spans_lines(pattern: str) -> bool:
    return "\n" in pattern or r"\n" in pattern.replace(r"^\n", "")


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


def _loosened(sequence: Any, ignore_case: bool) -> str:
    """An expression that matches at least the lines of plain ASCII that this sequence matches."""
    parts = []
    for operation, argument in sequence:
        match operation.name:
            case "LITERAL":
                parts.append(_one_of([(operation, argument)], ignore_case))
            case "IN":
                parts.append(_one_of(argument, ignore_case))
            case "NOT_LITERAL":
                parts.append(_class_of(set(_PLAIN) - {chr(argument)}))
            case "ANY":
                parts.append(_class_of(set(_PLAIN)))
            case "AT":
                parts.append(_ANCHORS.get(argument.name, ""))
            case "ASSERT" | "ASSERT_NOT":
                pass  # It only narrows the match, and may look at other lines.
            case "SUBPATTERN":
                parts.append(_loosened(argument[-1], ignore_case))
            case "BRANCH":
                branches = (_loosened(branch, ignore_case) for branch in argument[1])
                parts.append(f"(?:{'|'.join(branches)})")
            case name if name in _REPEATS:
                least, most, repeated = argument
                inner = _loosened(repeated, ignore_case)
                is_class = inner.startswith("[") and inner.count("]") == 1 and inner.endswith("]")
                count = f"{{{least},{'' if most == _parser.MAXREPEAT else most}}}"
                parts.append((inner if is_class else f"(?:{inner})") + count)
            case _:  # Such as a reference to a group.
                parts.append(r"[^\n]*")
    return "".join(parts)


def _one_of(members: Any, ignore_case: bool) -> str:
    named: set[str] = set()
    reaches_beyond = is_negated = False
    for operation, argument in members:
        if operation.name == "NEGATE":
            is_negated = True
        elif operation.name == "CATEGORY":
            named |= _CATEGORIES[argument.name]
        else:
            first, last = argument if operation.name == "RANGE" else (argument, argument)
            named.update(each for each in _PLAIN if first <= ord(each) <= last)
            reaches_beyond |= last > 127
    if is_negated:
        return _class_of(set(_PLAIN) - named)
    if ignore_case:
        named.update(_FOLDED_FROM_ELSEWHERE * reaches_beyond)
        named |= {each.swapcase() for each in named}
    return _class_of(named)


def _class_of(characters: set[str]) -> str:
    """The characters as ranges, which keeps the longest pattern short enough for a command line."""
    codes = set(map(ord, characters))
    firsts = sorted(code for code in codes if code - 1 not in codes)
    lasts = sorted(code for code in codes if code + 1 not in codes)
    ranges = (f"\\x{first:02x}-\\x{last:02x}" for first, last in zip(firsts, lasts, strict=True))
    return f"[{''.join(ranges)}]" if codes else _NOT_PLAIN

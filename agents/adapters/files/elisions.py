"""Catches a write in which a comment such as "rest unchanged" stands in for code."""

import re

from agents.adapters.files.problem import FileProblem
from agents.adapters.files.text import split_lines

_COMMENT = re.compile(
    r"""(?:\#+|//+|\{?/\*+|\*(?= )|<!--|--|;+|"{3}|'{3}|\.\.\.|…|[\[(]\s*(?:\.\.\.|…))"""
)
_TRAILING_COMMENT = re.compile(r"\s(?=(?:#|//|/\*|<!--|--)[\s.…])")
_DOCUMENTATION = ('"""', "'''", "* ")  # It describes the code beside it.
_DOES_NOTHING = re.compile(r"(?:pass|\.\.\.)\s*")
_CODE = (
    r"(?:code|file|module|script|functions?|methods?|class(?:es)?|implementation|contents?"
    r"|imports|tests)"
)
# These may be a program's data as well, so they count only if they are said to be the same.
_MAYBE_CODE = rf"(?:{_CODE}|program|logic|component|config|definitions|routes|styles|helpers)"
_SAME = (
    r"(?:(?:is|are|remains?|stays?|left|kept|exactly|just|all|below|above) ){0,4}"
    r"(?:unchanged|unmodified|untouched|(?:the )?same|as before|as is|as it (?:is|was)|omitted"
    r"|goes here|here)(?: (?:as before|below|above|from here|for brevity))?"
)
_THE = r"(?:keep |leave )?(?:all )?(?:the |your )?"
_REST_OF = r"(?:rest|remainder)(?: of)?(?: the| this| your)?(?: \w+)??"
# Matched against a comment's words alone, so that an ordinary sentence about "the rest" passes.
_SAYS_SO = re.compile(
    rf"{_THE}(?:{_REST_OF} {_MAYBE_CODE}|rest|remainder|everything else|code"
    rf"|(?:other|remaining|existing|previous|original)(?: \w+)? {_MAYBE_CODE}) {_SAME}"
)
# Beside code, these are remarks on that code.
_HINTS_SO = re.compile(
    rf"{_THE}(?:{_REST_OF} {_CODE}|(?:existing|previous|original|unchanged) {_CODE})"
    r"(?: remains?| stays?)?(?: for brevity)?"
    r"|unchanged|(?:same )?as before|no changes? (?:below|after|from here)(?: this line| on)?"
)
# Spreads, and the continuation lines of doctests.
_CODE_LIKE = re.compile(r"^[\[(]?\.\.\.\w+\b(?! \w)|^\.\.\. .*(?:=|\w[(\[]|:$)")
_AFTER_DOTS = re.compile(r"\b(?:rest|remaining|existing|other|previous|unchanged|same)\b")


def refuse_elision(before: str, after: str) -> None:
    """Refuse a new "the rest is unchanged" comment in text that also drops lines."""
    old_lines = {line.strip() for line in split_lines(before)} - {""}
    new_lines = [line.strip() for line in split_lines(after)]
    if not old_lines - set(new_lines):
        return
    for line in new_lines:
        if line not in old_lines and _stands_for_code(line):
            raise FileProblem(
                f"Nothing was changed: the line `{line}` would replace real code. Write the text "
                "out in full, or use edit_file on just the part that changes."
            )


def _stands_for_code(line: str) -> bool:
    if len(line) >= 200:
        return False
    if _COMMENT.match(line):
        return _is_elision(line, alone=not line.startswith(_DOCUMENTATION))
    code, *comment = _TRAILING_COMMENT.split(line, maxsplit=1)
    if comment:
        return _is_elision(comment[0], alone=bool(_DOES_NOTHING.fullmatch(code)))
    return bool(_SAYS_SO.fullmatch(line.lower().strip("[]().")))


def _is_elision(comment: str, *, alone: bool) -> bool:
    if _CODE_LIKE.search(comment):
        return False
    words = " ".join(re.findall(r"\w+", comment.lower()))
    has_dots = re.match(r"\W*?(?:\.\.\.|…)", comment)
    return bool(
        _SAYS_SO.fullmatch(words)
        or ((alone or has_dots) and _HINTS_SO.fullmatch(words))
        or (alone and has_dots and _AFTER_DOTS.search(words))
    )

"""Catches a write in which a comment such as "rest unchanged" stands in for code."""

import re

from agents.files.problem import FileProblem
from agents.files.text import split_lines

_COMMENT = re.compile(r"(?:#+|//+|\{?/\*+|<!--|--|;+|\.\.\.|…|[\[(]\s*(?:\.\.\.|…))(.*)")
_CODE = r"(?:code|file|functions?|methods?|class(?:es)?|implementation|contents?|imports|tests)"
_SAME = r"(?:unchanged|the same|as before|as is|omitted|goes here|here)"
# Matched against a comment's words alone, so that an ordinary sentence about "the rest" passes.
_ELISION = re.compile(
    rf"(?:keep )?(?:all )?(?:the |your )?(?:"
    rf"(?:rest|remainder)(?: of)?(?: the| this| your)?(?: \w+)?? {_CODE}"
    rf"|(?:existing|previous|original|unchanged) {_CODE}"
    rf"|(?:rest|remainder|everything else|code)(?= .*{_SAME})"
    rf"|(?:other|remaining|existing|previous)(?: \w+)? {_CODE}(?= .*{_SAME})"
    rf")(?: (?:is|are|remains?|stays?))?(?: {_SAME})?(?: for brevity)?"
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
    comment = _COMMENT.match(line) if len(line) < 200 else None
    if not comment or _CODE_LIKE.search(line):
        return False
    words = " ".join(re.findall(r"\w+", comment[1].lower()))
    dots = re.match(r"\W*?(?:\.\.\.|…)", line)
    return bool(_ELISION.fullmatch(words) or (dots and _AFTER_DOTS.search(words)))

"""The issues that a request names."""

import re
from dataclasses import dataclass

MAX_ISSUES = 5

_NUMBER = r"[1-9]\d{0,8}(?![\w-])"
_CLOSING = r"(?:fix|fixes|close|closes|resolve|resolves|solve|implement|address)"
_QUOTED = re.compile(r"^ {0,3}>[^\n]*|```.*?```|`[^`\n]*`", re.MULTILINE | re.DOTALL)
_REFERENCE = re.compile(
    rf"(?<![^\s(<\[\"'])(?:(?P<url>(?:https?://)?[\w.:-]{{1,260}}/[\w./~+-]{{1,300}}?)"
    rf"(?:/-)?/(?:issues|work_items)/|(?P<name>[\w./-]{{1,200}})?#|(?P<word>issue ))"
    rf"(?P<number>{_NUMBER})",
    re.IGNORECASE | re.ASCII,
)
_AFTER_CLOSING = re.compile(
    rf"(?<!not )(?<!n't )\b{_CLOSING}:?(?: the)?(?: git(?:hub|lab))?(?: issues?| bugs?)?:? [(<]?$",
    re.IGNORECASE,
)
_AFTER_ISSUE = re.compile(r"\b(?:issues?|bugs?|tickets?|work on):? $", re.IGNORECASE)
_JOINS = re.compile(r",? (?:and |& )?", re.IGNORECASE)
_ENDS_A_NAME = re.compile(r"$|[.,:;!?)\n]| (?:in|on|of|from|and)\b")  # Not "issue 2 requests".
_FEW_WORDS = 8


@dataclass(frozen=True)
class IssueReference:
    number: int
    project: str = ""  # An address, a path or a name, as written. Empty for the task's own.
    closes: bool = False  # The request asks to fix the issue, and does not merely mention it.

    def __str__(self) -> str:
        return f"{self.project}#{self.number}"


def issue_references(request: str) -> list[IssueReference]:
    """Find the references. "#123" may be a colour or a step, so the words before it decide."""
    text = _QUOTED.sub("\n", request).strip()
    found: dict[tuple[str, int], IssueReference] = {}
    last, last_end = None, 0
    for match in _REFERENCE.finditer(text):
        before = text[max(0, match.start() - 40) : match.start()]
        project = match["url"] or match["name"] or ""
        is_worded = bool(match["word"]) or project.lower() in ("issue", "bug")
        if match["word"] and not _ENDS_A_NAME.match(text, match.end()):
            continue
        listed = last if _JOINS.fullmatch(text, last_end, match.start()) else None
        closes = not before or bool(_AFTER_CLOSING.search(before) or (listed and listed.closes))
        if closes or listed or is_worded or match["url"] or _AFTER_ISSUE.search(before):
            last = IssueReference(int(match["number"]), "" if is_worded else project, closes)
            last_end = match.end()
            found.setdefault((last.project.lower(), last.number), last)
    return list(found.values())


def says_little_else(request: str) -> bool:
    """Whether, without its issues, an agent could only guess what is wanted."""
    return len(_REFERENCE.sub("", request).split()) < _FEW_WORDS

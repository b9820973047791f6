"""Recognises the requests whose intent is plain enough to need no model."""

import re

from agents.flow.table import Intent

_LONGEST_PLAIN_REQUEST = 80

_TASK = r"(?:the |my |that |this )?(?:last |latest |current |previous )?(?:task|job|work)"
_NUMBERED = r"(?:task )?#?(?P<task>\d{1,9})"
_RESUME = re.compile(
    rf"(?:continue|resume|go on|carry on|keep going|proceed)"
    rf"(?: (?:with |working on )?(?:{_TASK}|{_NUMBERED})| it| working"
    rf"| (?:from )?where (?:you|we) left off)?"
)
_STATUS = re.compile(
    rf"(?:(?:(?:what's|whats|what is|show|show me|give me|any) )?(?:the |a )?(?:current )?"
    rf"(?:status|progress)(?: update| report)?(?: (?:of |on )?(?:{_TASK}|{_NUMBERED}))?"
    rf"|(?:how's|hows|how is) (?:it|{_TASK}) going|where are we|any (?:news|updates?)"
    rf"|(?:is it|are you|are we) (?:done|finished)(?: yet)?|what are you (?:doing|working on))"
)
# Only verbs that can mean nothing but a change: "write", "make" and "update" also start requests
# for an explanation.
_CODE = re.compile(
    r"(?:please )?(?:add|fix|implement|refactor|rename|remove|delete|replace|migrate|upgrade)\s+\S",
    re.IGNORECASE,
)
# A label as commits and trackers have them: "Fix: …", "feat(api)!: …", "[Bug] …".
_LABEL = (
    r"(?:feat|feature|fix|bug|bugfix|hotfix|refactor|perf|docs|test|chore|build|ci|style|revert"
    r"|add|implement|rename|remove|delete|replace|migrate|upgrade)"
)
_LABELLED = re.compile(rf"(?:{_LABEL}(?:\([^()\n]*\))?!?:|\[{_LABEL}\])\s*\S", re.IGNORECASE)
_COURTESY = re.compile(r"^(?:(?:please|ok|okay|hey|hi|so) )+| (?:please|now)$")


def plain_intent(text: str) -> Intent | None:
    text = text.strip()
    asks = text.partition("\n")[0].rstrip().endswith("?")  # As in "Docs: where are they?"
    if _CODE.match(text) or (_LABELLED.match(text) and not asks):
        return Intent.CODE
    words = _words(text)
    if _RESUME.fullmatch(words):
        return Intent.RESUME
    if _STATUS.fullmatch(words):
        return Intent.STATUS
    return None


def named_task(text: str) -> int | None:
    """The task's number in a request such as "continue #12" or "status of task 12"."""
    words = _words(text)
    match = _RESUME.fullmatch(words) or _STATUS.fullmatch(words)
    return int(match["task"]) if match and match["task"] else None


def _words(text: str) -> str:
    if len(text.strip()) > _LONGEST_PLAIN_REQUEST:
        return ""
    text = text.casefold().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return _COURTESY.sub("", " ".join(re.sub(r"[.,!?/]", " ", text).split()))

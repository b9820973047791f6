"""Finds the branch, tag or commit that a request plainly asks to start from."""

import re
from typing import NamedTuple

_LONGEST_SEARCH = 5000
_PASTED = re.compile(r"```.*?(?:```|\Z)|^(?:>|    |\t)[^\n]*", re.DOTALL | re.MULTILINE)
_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|\n")
_NAME = r"[`'\"]?(\w(?:[\w./+#@-]{0,198}\w)?)[`'\"]?"
_KIND = "(?:branch|tag|commit)"
_START = (
    r"(?:start(?:ing)?(?: off)? (?:from|on|at)|branch(?:ing)? (?:off of|off|from)"
    r"|base (?:it|this|the work) on)"
)
_LEAD = r"(?:^|[,:(] ?)(?:and |but )?(?:please )?"
_END = r"(?=[.!)]?$|[,:;)]| and | please)"


def _named(kind: str) -> str:
    return rf"(?:the )?(?:{kind} {_NAME}|{_NAME} {kind})"


# Each form, and whether it can mean nothing else. "On branch main" alone is git's own output.
_FORMS = [
    (re.compile(pattern, re.IGNORECASE), is_certain)
    for pattern, is_certain in (
        (rf"{_LEAD}(?:{_START}|work(?:ing)? (?:on|from|off)) {_named(_KIND)}{_END}", True),
        (rf"^base(?: branch)?: {_NAME}\.?$", False),
        (rf"{_LEAD}{_START} {_NAME}{_END}", False),
        (rf"^(?:on|from|in|based on) {_named('branch')}(?=[,:]| \w)", False),
        (rf"^(?:on|from) {_named('(?:tag|commit)')}(?=[,:])", False),
        (rf"(?<=[ (])(?:on|in) {_named('branch')}{_END}", False),
    )
]
# With these, a branch is what the change is about or is compared with, and not where it is made.
_ABOUT_A_BRANCH = re.compile(
    r"\b(?:not|never|except|only|like|as|than|when|whenever|if|unless|already|works?|worked"
    r"|runs?|trigger\w*|deploy\w*|publish\w*|push\w*|merg\w+|copy|port|backport|cherry-pick|see"
    r"|ci|workflows?|pipelines?|from|that|which)\b|n['\u2019]t\b",
    re.IGNORECASE,
)


class BaseMention(NamedTuple):
    name: str
    is_certain: bool  # If not, it counts only if the repository has that name.
    words: str  # As they stand in the request.


def base_mentions(text: str) -> list[BaseMention]:
    found = []
    for sentence in _SENTENCE_END.split(_PASTED.sub("", text[:_LONGEST_SEARCH])):
        sentence = sentence.strip()
        for form, is_certain in _FORMS:
            if not (match := form.search(sentence)):
                continue
            if is_certain or not _ABOUT_A_BRANCH.search(sentence[: match.start()]):
                name = next(filter(None, match.groups()))
                # No word of a sentence is written as release/1.2 is.
                is_ref = "/" in name and "branch" in match[0].lower().split()
                is_word = name.isalpha() and bool(re.search(rf"{name} {_KIND}", match[0]))
                found.append(BaseMention(name, (is_certain and not is_word) or is_ref, match[0]))
            break
    return found

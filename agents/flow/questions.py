"""The choices of a question that Daedalus itself asks, and which of them a person's words pick."""

import re
from collections.abc import Sequence
from enum import StrEnum
from typing import TypedDict

# What an agent hears when a person lets it go on and gives no instructions.
GO_ON = "Go on, and use your own judgement."
# The prefix of a reply that picked no choice. Agents get such a reply, but it becomes no memory.
WHILE_PAUSED = "Said while the task was paused on"
# Begins the id of a choice that allows an outside effect. Neither words nor resuming pick it.
ALLOW = "allow_"

_YES = r"(?:yes|y|yep|ok|okay|sure|go on|go ahead|carry on|continue|resume|proceed)"
_CONSENT = re.compile(rf"(?:please )?{_YES}(?: {_YES})*(?: please| thanks)?")
_NO = (
    r"(?:please )?(?:no|n|nope|nah|not now|not yet|stop|cancel|abort|wait|hold on|enough|give up"
    r"|leave it|(?:don.?t|do not)(?:$| (?:go on|continue|proceed|try|retry|spend|bother)))"
)
_OBJECTION = re.compile(rf"{_NO}(?: .*)?")
_PLAIN_NO = re.compile(rf"{_NO}(?: {_NO})*(?: please| thanks)?")


class ChoiceId(StrEnum):
    GRANT = "grant"  # Gives what the task's `budget_request` names.
    CHECK_AGAIN = "check_again"  # Allows nothing new: the step asks again if it must.
    GO_UNTESTED = "go_untested"  # Go on although the repository's tests cannot run.
    NEW_BRANCH = "new_branch"
    NEW_ORIGIN = "new_origin"
    ANEW = "anew"  # Stop, and have a follow-up make the change on the base.
    GO_ON = "go_on"  # Go on past a limit, or without an unreadable issue.
    TRY_AGAIN = "try_again"  # Giving instructions in words picks this too.
    STOP = "stop"


class Choice(TypedDict):
    id: str
    label: str


def choice(id_: ChoiceId, label: str) -> Choice:
    return {"id": id_.value, "label": label}


STOP = choice(ChoiceId.STOP, "Stop the task")
TRY_AGAIN = choice(ChoiceId.TRY_AGAIN, "Try again")


def is_consent(words: str) -> bool:
    """Whether the words are only a plain yes. A doubtful one must cost neither money nor work."""
    return bool(_CONSENT.fullmatch(_bare(words)))


def is_plain_no(words: str) -> bool:
    return bool(_PLAIN_NO.fullmatch(_bare(words)))


def asks_for_instructions(choices: Sequence[Choice]) -> bool:
    return choices[0]["id"] == ChoiceId.TRY_AGAIN


def must_be_picked(choices: Sequence[Choice]) -> bool:
    return choices[0]["id"].startswith(ALLOW)


def picked_by(words: str, choices: Sequence[Choice]) -> Choice | None:
    """The choice that a person's words pick: only ever the first, which goes on, or none."""
    if must_be_picked(choices):
        return None
    objects = words.endswith(("?", "\uff1f")) or _OBJECTION.fullmatch(_bare(words))
    instructs = asks_for_instructions(choices) and not objects
    return choices[0] if instructs or is_consent(words) else None


def _bare(words: str) -> str:
    return " ".join(re.sub(r'[.…,:;!"()]', " ", words.casefold()).split())

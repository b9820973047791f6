"""The data that a button carries, which Telegram limits to 64 bytes."""

import re
from dataclasses import dataclass
from enum import StrEnum

from agents.refusals import Refusal


class ButtonAction(StrEnum):
    APPROVE = "approve"
    APPROVE_UP_TO = "stack"  # The subject, and the waiting changes below it.
    REQUEST_CHANGES = "changes"
    REJECT = "reject"
    OPEN_PULL_REQUEST = "pull"
    CHOOSE = "choose"
    ANSWER = "answer"


_DATA = re.compile(rf"({'|'.join(ButtonAction)}):([0-9]{{1,18}}):([0-9a-f]{{1,16}})(?::(\w+))?")


@dataclass(frozen=True)
class ButtonData:
    action: ButtonAction
    subject: int  # An approval's or a task's id, or a choice's place in its list.
    shown: str  # Identifies what the message showed, so that a stale button is refused.
    choice: str = ""  # Of a question.

    @property
    def data(self) -> str:
        return f"{self.action}:{self.subject}:{self.shown}{self.choice and f':{self.choice}'}"


def parse_button_data(data: str) -> ButtonData:
    if not (match := _DATA.fullmatch(data)):
        raise Refusal("That button is stale: send /status to see where your task stands.")
    return ButtonData(ButtonAction(match[1]), int(match[2]), match[3], match[4] or "")

"""The choices of this feature's questions. Each id names its row, so it fits no other question."""

from django.contrib.auth.models import User

from agents.features.mcp.models import McpCall, McpToolList
from agents.flow.questions import ALLOW, Choice, ChoiceId, choice
from agents.models import Task

_ALLOW, _DECLINE, _DO_WITHOUT = f"{ALLOW}call", "decline_call", "without_server"
_DECISIONS = {_ALLOW: McpCall.State.ALLOWED, _DECLINE: McpCall.State.DECLINED}


def about_call(call: McpCall, *, is_repeat: bool) -> list[Choice]:
    yes, no = ("Make it again", "Do not repeat it") if is_repeat else ("Allow this call", "Decline")
    return [
        Choice(id=f"{_ALLOW}_{call.pk}", label=yes),
        Choice(id=f"{_DECLINE}_{call.pk}", label=no),
    ]


def about_server(listed: McpToolList) -> list[Choice]:
    without = Choice(id=f"{_DO_WITHOUT}_{listed.pk}", label="Go on without it")
    return [choice(ChoiceId.CHECK_AGAIN, "Try again"), without]


def record_choice(task: Task, user: User, picked: str) -> None:
    kind, _, row = picked.rpartition("_")
    if kind in _DECISIONS:
        asked = McpCall.objects.filter(task=task, pk=int(row), state=McpCall.State.ASKED)
        asked.update(state=_DECISIONS[kind], decided_by=user)
    elif kind == _DO_WITHOUT:
        McpToolList.objects.filter(task=task, pk=int(row)).update(is_settled=True)

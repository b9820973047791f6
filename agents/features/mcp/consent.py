"""Whether a remote call may be made: who allowed it, and whether it would repeat an earlier one."""

import json
from hashlib import sha256

from django.utils import timezone

from agents.features.mcp import choices
from agents.features.mcp.models import McpCall, McpServer
from agents.features.mcp.tools import McpTool
from agents.harness.step_context import NeedsPerson
from agents.harness.tool_provider import ToolCall, ToolSession
from agents.harness.tools.tool import ToolProblem
from agents.models import Task
from agents.text.cleaning import UNSEEN

LONGEST_SHOWN = 20_000

State = McpCall.State


def allowed_call(session: ToolSession, server: McpServer, tool: McpTool, call: ToolCall) -> McpCall:
    """The record of a call that may be sent now. Raises NeedsPerson, or ToolProblem."""
    step, shown = session.step, _shown(call)
    if step.clean(shown) != shown:
        raise ToolProblem("The arguments hold a secret, so they were not sent.")
    named = json.dumps([server.url, tool.own_name, call.arguments], sort_keys=True)
    digest = sha256(named.encode()).hexdigest()
    this = {"task": step.task, "reply": call.reply, "call_id": call.raw["id"], "digest": digest}
    record = McpCall.objects.filter(**this).last()
    if record and record.state == State.ALLOWED:
        return record
    earlier = _forgotten_call(session, digest)
    if record and record.state == State.DECLINED:
        also = " An earlier try of it may have taken effect." if earlier else ""
        raise ToolProblem(f"A person declined this call, so it was not made.{also}")
    is_safe = tool.own_name in server.safe_tools
    if is_safe and (not earlier or (tool.is_read_only and not record)):
        return McpCall(tool=tool.name, **this)
    if len(shown) > LONGEST_SHOWN:
        raise ToolProblem(
            f"A person must read these arguments, which are over {LONGEST_SHOWN:,} characters: "
            "send less."
        )
    if not record or record.state != State.ASKED:
        with step.lease.write():
            record = McpCall.objects.create(tool=tool.name, **this)
    question = (
        f"{session.agent.name} wants to call `{tool.name}` at `{server.host}`"
        f"{' again' if earlier else ''}.\n\n"
        f"{_about(earlier) if earlier else 'A rewind cannot undo what it does there.'} "
        f"These are its exact arguments:\n\n```json\n{shown}\n```"
    )
    raise NeedsPerson(question, choices.about_call(record, is_repeat=bool(earlier)))


def _shown(call: ToolCall) -> str:
    """The arguments as JSON that hides no character. No line of it can close a Markdown fence."""
    text = json.dumps(call.arguments, indent=2, ensure_ascii=False)
    return UNSEEN.sub(lambda found: _escaped(found[0]), text)


def _escaped(character: str) -> str:
    return json.dumps(character)[1:-1]


def _forgotten_call(session: ToolSession, digest: str) -> McpCall | None:
    """The last such call among the task's forks, unless the agent's history holds its answer."""
    task = session.step.task
    same = McpCall.objects.filter(digest=digest, task__repository=task.repository).exclude(
        sent=None
    )
    origins: dict[int, int] = {}

    def origin(task_id: int) -> int:
        if task_id not in origins:
            source = Task.objects.values_list("forked_from", flat=True).get(pk=task_id)
            origins[task_id] = origin(source) if source else task_id
        return origins[task_id]

    related = same.filter(task__gte=origin(task.pk)).order_by("-sent")
    last = next((each for each in related if origin(each.task_id) == origin(task.pk)), None)
    history = {link.id for link in session.step.path} | {e.pk for e in session.conversation.entries}
    return last if last and last.result_id not in history else None


def _about(earlier: McpCall) -> str:
    when = f"{timezone.localtime(earlier.sent):%Y-%m-%d at %H:%M %Z}"
    sent = f"Task #{earlier.task_id} sent the same call on {when}"
    if earlier.state == State.SENT:
        return f"{sent}, and got no answer. **It may have taken effect**, so look there first."
    return f"{sent}, and **it was made**. A rewind or a fork hides that from the agent."

"""Making room in a conversation that its model's context can no longer hold."""

from contextlib import ExitStack, suppress

from agents.adapters import llm
from agents.adapters.chat.compaction import (
    Compaction,
    Kind,
    Part,
    plan_compaction,
    size_of,
    summary_part,
    transcript,
)
from agents.adapters.providers.traits import estimate_tokens, prompt_room
from agents.harness.conversation import Conversation
from agents.harness.metering import Request, expected_tokens, paid_reply
from agents.harness.prompts import render
from agents.harness.step_context import StepContext
from agents.models import Event
from agents.text.cleaning import headline


def make_room(
    step: StepContext,
    conversation: Conversation,
    request: Request,
    window: int | None,
    *,
    refused: bool,
) -> bool:
    """Compact if `request` nears the `window` or was `refused` as too long. Says if it did."""
    room = None
    if window:
        ours_per_token = request.estimate / expected_tokens(step, request)
        room = int(prompt_room(window) * ours_per_token) - estimate_tokens([], request.tools)
    parts = conversation.parts
    compaction = plan_compaction(parts, room=room, refused=refused, task=step.clean(step.task.text))
    if compaction is None:
        return False

    # The summary is stored in the transaction that pays for it, so it is never paid for twice.
    with ExitStack() as payment:
        summary = []
        if compaction.old:
            reading_room = min(room or size_of(parts), size_of(parts)) * 2 // 3
            asking = _summary_request(step, request.model_role, compaction, reading_room)
            written = ""
            with suppress(llm.ModelFault):
                reply = payment.enter_context(paid_reply(step, asking))
                written = "" if reply.cut else reply.text
            part = summary_part(compaction, written)
            summary = [part.saying(step.clean(part.text))]
        with step.lease.write():
            conversation.replace_with([*compaction.kept, *summary, *compaction.recent])
            _report(step, request.actor, compaction, size_of(parts), conversation.parts)
    return True


def _summary_request(
    step: StepContext, model_role: str, compaction: Compaction, room: int
) -> Request:
    record = transcript(compaction.old, room)
    messages = [
        {"role": "system", "content": render("summarise", words=compaction.summary_room // 3)},
        {"role": "user", "content": f"The task: {headline(step.task.text, 300)}\n\n{record}"},
    ]
    cleaned = [message | {"content": step.clean(message["content"])} for message in messages]
    return Request(model_role, "compaction", cleaned)


def _report(
    step: StepContext, actor: str, compaction: Compaction, before: int, parts: list[Part]
) -> None:
    told = f"Compacted the conversation from about {before:,} to {size_of(parts):,} tokens."
    summaries = (part.text for part in parts if part.kind == Kind.SUMMARY)
    step.log(Event.Kind.INFO, "\n".join([told, *summaries]), actor=actor)
    if compaction.shortens_opening:
        step.warn(
            f"The model's context is too small for all that {actor} is given to read, so the "
            "longest parts were cut. Choose a model with a larger context to avoid that."
        )

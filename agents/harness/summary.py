"""A model's summary of the architecture, paid for once for each commit of a repository."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from agents.adapters.context.cache import ContextCache
from agents.disk import file_lock
from agents.faults import Cancelled, Fault
from agents.harness.model_calls import plain_reply
from agents.harness.prompts import render
from agents.harness.step_context import StepContext
from agents.models import Event

MOST_CHARACTERS = 2500
_WAIT_SECONDS = 0.1
_PATIENCE_SECONDS = 120


def architecture_summary(
    step: StepContext, cache: ContextCache, material: Callable[[], dict[str, str]]
) -> str:
    """The summary, or "". Other people's tasks share it, so the prompt holds no task's text."""
    commit = step.task.base_commit
    with _one_at_a_time(step, cache.directory / "summary.lock"):
        known = cache.load("summary", commit) or {}
        # A task pays for one attempt, however often it is resumed. The next task tries anew.
        if known.get("text") or known.get("task") == step.task.pk:
            return known["text"]
        step.log(Event.Kind.INFO, "Summarising the architecture, once for this commit.")
        facts = {"context": step.task.context, **material()}
        messages = [
            {"role": "system", "content": render("architecture")},
            {"role": "user", "content": step.clean(render("briefs/architecture", **facts))},
        ]
        try:
            reply = plain_reply(
                step, model_role="planner", purpose="architecture", messages=messages
            )
            problem = "the model's reply was empty."
        except Fault as fault:
            reply, problem = "", str(fault)
        text = _shortened(reply)
        cache.save("summary", commit, {"text": text, "task": step.task.pk})
    if not text:
        step.warn(f"The task goes on without a summary of the architecture: {problem}")
    return text


def _shortened(reply: str) -> str:
    text = "\n".join(line.rstrip() for line in reply.splitlines() if line.strip())
    if len(text) <= MOST_CHARACTERS:
        return text
    return text[:MOST_CHARACTERS].rpartition("\n")[0] or text[:MOST_CHARACTERS]


@contextmanager
def _one_at_a_time(step: StepContext, lock: Path) -> Iterator[None]:
    """Tasks that start together share one call. A worker that hangs holds nobody up for good."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    with ExitStack() as stack:
        while time.monotonic() < deadline:
            try:
                stack.enter_context(file_lock(lock, wait=False))
                break
            except BlockingIOError:
                if step.cancelled():
                    raise Cancelled from None
                time.sleep(_WAIT_SECONDS)
        yield

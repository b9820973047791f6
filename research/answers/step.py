"""Answers a question about the code, or the next one, and checks what the answer cites."""

from agents.flow.outcomes import Completed, RunAgain
from agents.harness.conversation import Conversation
from agents.harness.environment import TaskEnvironment
from agents.harness.loop import converse
from agents.harness.prompts import render
from agents.harness.step_context import StepContext
from agents.models import Event
from research.answers.checking import checked_citations, failures, marked
from research.answers.reading import lines_read
from research.answers.researcher import researcher
from research.answers.source import source_of
from research.answers.thread import record_answer, thread_of

MOST_CORRECTIONS = 2


def research(step: StepContext, env: TaskEnvironment) -> Completed | RunAgain:
    source = source_of(step.task)
    agent = researcher(source)
    _keep_files(step, env)
    while True:
        final_call = converse(step, env, agent, "briefs/research", {"commit": source.commit})
        step.catch_up()
        conversation, thread = _conversation(step), thread_of(step.task)
        since = [entry for entry in conversation.entries if entry.pk > thread.last_id]
        if not since:  # Rewound to an answer, with nothing new to ask.
            step.final_transaction()
            return _deliver(step, thread.answers[-1].text)
        text = step.clean(final_call.arguments["summary"]).strip()
        citations = checked_citations(text, source, lines_read(conversation.entries))
        failed = failures(citations)
        if not failed or sum("correction" in each.details for each in since) >= MOST_CORRECTIONS:
            break
        with step.lease.write():
            conversation.tell(render("bad_citations", failures=failed), correction=True)
            step.warn("\n".join(["Sent the answer back: not all of its citations hold.", *failed]))
        step.catch_up()  # So that `converse` sees the correction.

    text, citations = marked(text, citations, source.commit)
    task = step.final_transaction()
    record_answer(task, len(thread.answers) + 1, text, citations, final_call.model)
    return _deliver(step, text)


def _keep_files(step: StepContext, env: TaskEnvironment) -> None:
    """Check the files out again if retention freed them: a checkpoint needs a snapshot."""
    if not step.task.snapshot:
        with env.changing_files(), env.saving_files():
            step.log(Event.Kind.INFO, f"Checked out commit {step.task.base_commit[:12]} again.")


def _conversation(step: StepContext) -> Conversation:
    keys = [link.conversation for link in step.path if link.conversation]
    return Conversation(step, keys[-1])


def _deliver(step: StepContext, text: str) -> Completed | RunAgain:
    """Complete the task, unless a follow-up question came while the citations were checked."""
    return RunAgain() if step.has_waiting_notes() else Completed(text)

"""Memories in an agent's turn: those that it is told, and those that it leaves behind.

Where the agent names no lesson itself, one is drawn from failed checks and people's messages.
"""

from collections.abc import Sequence
from itertools import pairwise

from agents.features.memories.learning import record_learnt
from agents.features.memories.queries import relevant_memories
from agents.features.memories.wording import (
    Kind,
    Learnt,
    Source,
    learnt_by_model,
    single_line,
    with_fallbacks,
)
from agents.flow.cursor import Cursor
from agents.flow.questions import GO_ON, WHILE_PAUSED
from agents.harness.prompts import render
from agents.harness.step_context import StepContext
from agents.harness.tools.tool import Arguments
from agents.models import Check, Entry
from agents.queries.history import Link, load_entries, path_to
from agents.text import attachment_references
from agents.text.cleaning import headline

_AUTHORS = ("planner:", "coder:", "documenter:")
# Sent in a person's name when they press a button, or said about a pause and not about the code.
_TEACHES_NOTHING = (
    GO_ON,
    "The files were put back as they were",
    WHILE_PAUSED,
    attachment_references.OPENING,
    "Said while the budget had paused the task:",  # As release 0.1.0 stored it.
)


def prompt_section(step: StepContext, about: str) -> str:
    return render("parts/memories", memories=relevant_memories(step.task, step.path, about))


def learn(step: StepContext, closing: Arguments, subject: str, paths: Sequence[str] = ()) -> None:
    """Store what was learnt since the last hand-in, given the closing call's arguments."""
    if not step.task.repository.policy.records_memories:
        return
    with step.lease.write() as task:
        since = _since_last_hand_in(path_to(task.head_id))
        fallbacks = [_from_check(check, subject) for check in _failed_checks(since)]
        fallbacks += _from_people(step, since, subject)
        learnt = with_fallbacks(learnt_by_model(closing.get("learnt")), fallbacks)
        record_learnt(task, learnt, paths)


def _since_last_hand_in(path: list[Link]) -> list[Link]:
    """The history from the transition that followed the last closing call of an author."""
    for index in range(len(path) - 1, 0, -1):
        before, link = path[index - 1], path[index]
        if link.kind == Entry.Kind.TRANSITION and before.conversation.startswith(_AUTHORS):
            return path[index:]
    return path


def _failed_checks(links: list[Link]) -> list[Check]:
    """The checks that sent the work back: they failed in the step that dropped the change."""
    failed: list[Check] = []
    transitions = load_entries(link for link in links if link.kind == Entry.Kind.TRANSITION)
    for before, after in pairwise(transitions):
        tree = Cursor.load(before.cursor).change.tree
        if tree and not Cursor.load(after.cursor).change.tree:
            failed += Check.objects.filter(
                task_id=after.task_id,
                tree=tree,
                outcome=Check.Outcome.FAILED,
                created__range=(before.created, after.created),
            )
    return failed


def _from_check(check: Check, subject: str) -> Learnt:
    name = check.get_kind_display()
    if check.model:
        mistake = f'{name} sent back the work on "{subject}".'
        return Learnt(Kind.LESSON, Source.REVIEW, check.output, mistake, name)
    # The rule names nothing of this task, so a command that fails often makes one memory.
    own = check.kind == Check.Kind.VERIFY or not check.command
    command = f"the item's {check.kind} command" if own else f"`{check.command}`"
    last_line = headline(check.output.strip().rpartition("\n")[2], 200)
    rule = f"Run {command} before handing in, and mend what it reports."
    if check.kind == Check.Kind.PRE_COMMIT:  # A hook's manager is installed only for the check.
        rule = "Before handing in, run the tools that the commit hooks call, and keep any edits."
    if check.kind == Check.Kind.COMMIT_MESSAGE:
        rule = f"Write a commit message that {command} accepts."
    return Learnt(
        Kind.LESSON,
        Source.CHECK,
        rule,
        f'The work on "{subject}" failed its {check.kind} check. {last_line}',
        f"The {check.kind} check sends such work back",
    )


def _from_people(step: StepContext, links: list[Link], subject: str) -> list[Learnt]:
    learnt = []
    spoken = (link for link in links if link.kind in (Entry.Kind.NOTE, Entry.Kind.ANSWER))
    for entry in load_entries(spoken):
        # Remarks came with a decision, and corrected nothing here.
        if "copy_of" in entry.details or "remarks" in entry.details:
            continue
        is_note = entry.kind == Entry.Kind.NOTE
        paragraphs = (entry.details["words"] if is_note else entry.message["content"]).split("\n\n")
        words = "\n\n".join(p for p in paragraphs if not any(s in p for s in _TEACHES_NOTHING))
        if is_note:
            mistake = f'A person had to correct the work on "{subject}".'
            learnt.append(Learnt(Kind.LESSON, Source.PERSON, words, mistake, "A person's approval"))
        elif words:
            learnt.append(Learnt(Kind.INSIGHT, Source.PERSON, _answer_of(step, entry, words)))
    return learnt


def _answer_of(step: StepContext, entry: Entry, answer: str) -> str:
    """An answer with its question, which is shortened so that the answer is never cut."""
    question = step.clean(entry.details["words"]).partition('": ')[0].removeprefix('Asked "')
    return f'Asked "{headline(single_line(question), 250)}": {answer}'

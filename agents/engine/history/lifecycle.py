"""Starting, pausing and ending a task's work. Every function here needs the task locked."""

from collections.abc import Sequence
from functools import partial

from django.db import transaction
from django.utils import timezone

from agents.engine.history.entries import append_checkpoint, append_transition, set_cursor
from agents.engine.history.events import record_event
from agents.engine.messaging import wake
from agents.engine.messaging.queue import enqueue_step
from agents.flow.cursor import Cursor
from agents.flow.outcomes import Answered, Outcome
from agents.flow.questions import STOP, TRY_AGAIN, Choice
from agents.flow.table import STEPS, Phase, StepName
from agents.flow.transitions import Ask, Route, next_step
from agents.models import Approval, Event, Step, Task
from agents.text.cleaning import storable


def set_phase(task: Task, phase: Phase) -> None:
    if task.phase != phase:
        task.phase = phase
        record_event(task, Event.Kind.PHASE, task.phase_label)


def queue_step(task: Task) -> None:
    Step.objects.create(task=task, name=task.cursor.step, epoch=task.epoch)
    enqueue_step()


def working_phase(task: Task) -> Phase:
    cursor = task.cursor
    if cursor.step == StepName.FINISH and task.is_running:
        return Phase(task.phase)  # Over too soon to be a phase of its own.
    phase = STEPS[cursor.step].phase
    return Phase.DOCUMENTING if cursor.documenting and phase == Phase.CODING else phase


def route_of(task: Task) -> Route:
    switched_off = frozenset(task.config.get("switched_off", ()))
    return Route(task.intent, task.approve_plan, switched_off=switched_off)


def advance(task: Task, outcome: Outcome, cursor: Cursor | None = None) -> None:
    """Move on after `outcome`, and queue the next step, or ask the question that must precede it.

    A step passes its own `cursor`, which holds what it has added.
    """
    if question := move_cursor(task, outcome, cursor):
        ask(task, question, [TRY_AGAIN])
    else:
        proceed(task)


def move_cursor(task: Task, outcome: Outcome, cursor: Cursor | None = None) -> str:
    """Store where `outcome` leads, and queue nothing. Returns the question to ask first, if any."""
    moved = next_step(cursor or task.cursor, outcome, route_of(task))
    question, cursor = moved if isinstance(moved, Ask) else ("", moved)
    if isinstance(outcome, Answered):  # The step is not over, so the history gets no transition.
        set_cursor(task, cursor)
    else:
        append_transition(task, cursor)
    if outcome.checkpoint:
        append_checkpoint(task, outcome.checkpoint)
    return question


def proceed(task: Task) -> None:
    """Go on from the cursor, unless a question still awaits its answer."""
    task.error = ""
    if task.question:
        set_phase(task, Phase.WAITING_FOR_INPUT)
    else:
        set_phase(task, working_phase(task))
        queue_step(task)


def ask(task: Task, question: str, choices: Sequence[Choice] = (), *, actor: str = "") -> None:
    """Pause the task until a person answers. A message sent before the question only steers.

    A question of Daedalus's own has `choices`, to which stopping is added.
    """
    task.question = storable(question)
    task.choices = [*choices, STOP] if choices else []
    record_event(task, Event.Kind.AGENT, task.question, actor=actor, level=Event.Level.WARNING)
    task.question_seq = task.last_seq
    proceed(task)


def fail(task: Task, error: str) -> None:
    task.error = storable(error)
    record_event(task, Event.Kind.ERROR, error, level=Event.Level.ERROR)
    set_phase(task, Phase.FAILED)


def complete(task: Task, answer: str) -> None:
    task.answer = storable(answer)
    record_event(task, Event.Kind.INFO, answer)
    set_phase(task, Phase.COMPLETE)


def interrupt(task: Task) -> None:
    """Void the step that is queued or running, and the approval that is pending."""
    task.epoch += 1
    unfinished = task.steps.filter(state__in=Step.UNFINISHED)
    if unfinished.update(state=Step.State.CANCELLED, finished=timezone.now()):
        transaction.on_commit(partial(wake.wake, wake.STOPS, task.pk))
    task.approvals.filter(state=Approval.State.PENDING).update(state=Approval.State.STALE)

"""Starting, pausing and ending a task's work. Every function here needs the task locked."""

from collections.abc import Sequence
from functools import partial

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from agents.engine.history.decisions import due_outcome, is_rejected
from agents.engine.history.entries import append_checkpoint, append_transition, set_cursor
from agents.engine.history.events import record_event
from agents.engine.messaging import wake
from agents.engine.messaging.queue import enqueue_step
from agents.faults import Remedy
from agents.flow import stack
from agents.flow.cursor import Cursor
from agents.flow.outcomes import WROTE_MEANWHILE, Answered, Outcome, Redirected, UpdateWanted
from agents.flow.questions import STOP, TRY_AGAIN, Choice, ChoiceId
from agents.flow.table import STEPS, Phase, StepName
from agents.flow.transitions import Ask, Route, next_step
from agents.models import Approval, Event, Step, Task
from agents.text.cleaning import storable

_PUSH_CHOICES = (ChoiceId.NEW_BRANCH, ChoiceId.NEW_ORIGIN, ChoiceId.ANEW)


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
    if cursor.step == StepName.GATE and cursor.shelved_tree:
        return Phase.COMMITTING  # Between two commits of a stack.
    phase = STEPS[cursor.step].phase
    return Phase.DOCUMENTING if cursor.documenting and phase == Phase.CODING else phase


def route_of(task: Task) -> Route:
    switched_off = frozenset(task.config.get("switched_off", ()))
    return Route(task.intent, task.approve_plan, task.is_update, switched_off=switched_off)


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
    before = cursor or task.cursor
    moved = next_step(before, outcome, route_of(task))
    question, after = moved if isinstance(moved, Ask) else ("", moved)
    # A transition ends a step in the history. One that only waits for a commit below is not over.
    if isinstance(outcome, Answered) or before.shelved_tree or after.shelved_tree:
        set_cursor(task, after)
    else:
        append_transition(task, after)
    if outcome.checkpoint:
        append_checkpoint(task, outcome.checkpoint)
    if dropped := set(stack.approval_ids(before)) - set(stack.approval_ids(after)):
        void_approvals(task.approvals.filter(pk__in=dropped))
    if after.is_at_rest and not before.shelved_tree:
        _announce_stack(task)
    return question


def _announce_stack(task: Task) -> None:
    if count := task.approvals.filter(state__in=Approval.UNDECIDED).count():
        waiting = "1 change waits" if count == 1 else f"{count} changes wait"
        record_event(task, Event.Kind.APPROVAL, f"All the work is ready: {waiting} for approval.")


def proceed(task: Task) -> None:
    """Go on from the cursor, unless a question or an approval still holds its step up."""
    if task.cursor.has_stack and not _apply_decisions(task):
        return
    if task.wants_update and stack.can_take_merge(task.cursor):
        _begin_update(task)
    task.error = task.remedy = ""
    if phase := _waiting_phase(task):
        set_phase(task, phase)
    else:
        set_phase(task, working_phase(task))
        queue_step(task)


def _apply_decisions(task: Task) -> bool:
    """Move the cursor as the decisions on the stack demand. False if no step may be queued."""
    if is_rejected(task):
        stop_rejected(task)
        return False
    if task.steps.filter(state__in=Step.UNFINISHED).exists():
        return False  # That step proceeds when it ends.
    if outcome := due_outcome(task):
        move_cursor(task, outcome)
    elif task.cursor.is_at_rest and task.notes.filter(waiting=True).exists():
        move_cursor(task, Redirected(WROTE_MEANWHILE), stack.go_down(task.cursor, 0))
    return True


def _begin_update(task: Task) -> None:
    """Each change that waits will get a new tree, and whoever was asking can ask again."""
    task.wants_update = False
    void_approvals(task.approvals.all())
    move_cursor(task, UpdateWanted())


def _waiting_phase(task: Task) -> Phase | None:
    cursor = task.cursor
    # A set-up approval that names the branch is for people's commits, which lie below all work.
    is_at_bottom = cursor.step in (StepName.GATE, StepName.MERGE) and cursor.has_stack
    if is_at_bottom and blocking_approvals(task).exclude(branch="").exists():
        return Phase.WAITING_FOR_APPROVAL
    # The work at the top may wait for a person while a change below it is committed.
    if cursor.shelved_tree or cursor.step == StepName.RESTACK:
        is_of_push = any(each["id"] in _PUSH_CHOICES for each in task.choices)
        is_held = task.question and is_of_push and cursor.step in (StepName.GATE, StepName.PUSH)
        return Phase.WAITING_FOR_INPUT if is_held else None
    if task.question:
        return Phase.WAITING_FOR_INPUT
    if cursor.is_at_rest or blocking_approvals(task).exists():
        return Phase.WAITING_FOR_APPROVAL
    return None


def blocking_approvals(task: Task) -> QuerySet[Approval]:
    """The pending approval of a set-up or a plan, which holds up the work at the top."""
    return task.approvals.filter(state=Approval.State.PENDING).exclude(type=Approval.Type.COMMIT)


def void_approvals(approvals: QuerySet[Approval]) -> None:
    """Make stale those that are undecided, or approved ahead. Other decisions stand."""
    open_states = (*Approval.UNDECIDED, Approval.State.APPROVED_AHEAD)
    approvals.filter(state__in=open_states).update(state=Approval.State.STALE)


def stop_rejected(task: Task) -> None:
    """Stop after a rejection. Each change that waits passes the gate again on a resume."""
    interrupt(task)
    rejected = task.approvals.filter(state=Approval.State.REJECTED).values_list("pk", flat=True)
    standing = set(stack.approval_ids(task.cursor)).difference(rejected)
    set_cursor(task, stack.without_approvals(task.cursor, keeping=standing))
    set_phase(task, Phase.STOPPED)


def ask(task: Task, question: str, choices: Sequence[Choice] = (), *, actor: str = "") -> None:
    """Pause the task until a person answers. A message sent before the question only steers.

    A question of Daedalus's own has `choices`, to which stopping is added.
    """
    task.question = storable(question)
    task.choices = [*choices, STOP] if choices else []
    record_event(task, Event.Kind.AGENT, task.question, actor=actor, level=Event.Level.WARNING)
    task.question_seq = task.last_seq
    proceed(task)


def fail(task: Task, error: str, remedy: Remedy = Remedy.NONE) -> None:
    task.error, task.remedy = storable(error), remedy
    record_event(task, Event.Kind.ERROR, error, level=Event.Level.ERROR)
    set_phase(task, Phase.FAILED)


def complete(task: Task, answer: str, verdict: str = "") -> None:
    task.answer, task.verdict = storable(answer), verdict
    record_event(task, Event.Kind.INFO, answer)
    set_phase(task, Phase.COMPLETE)


def interrupt(task: Task) -> None:
    """Void the step that is queued or running, and approvals that are undecided or given ahead."""
    task.epoch += 1
    unfinished = task.steps.filter(state__in=Step.UNFINISHED)
    if unfinished.update(state=Step.State.CANCELLED, finished=timezone.now()):
        transaction.on_commit(partial(wake.wake, wake.STOPS, task.pk))
    void_approvals(task.approvals.all())

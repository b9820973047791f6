"""Handles an unexpected error in a step: the first leads to a new plan, the second to a person."""

from agents.engine.history.entries import append_entry
from agents.engine.history.lifecycle import advance, fail
from agents.flow.outcomes import Crashed
from agents.flow.table import StepName
from agents.harness.step_context import StepContext
from agents.models import Entry, Event


def recover(step: StepContext, error: Exception) -> None:
    cursor = step.task.cursor
    cause = step.clean(f"{type(error).__name__}: {error}")[:1000]
    is_before_approval = cursor.has_open_item and cursor.step != StepName.COMMIT
    # An evaluation has no person to ask, and must not hold our own fault against its models.
    has_nobody_left = cursor.replanned and not step.task.repository.policy.is_directed_by_people
    # A new plan would discard the work above a change that is being committed or reworked.
    has_later_work = cursor.shelved_tree or any(e.step != cursor.last_step for e in cursor.above)
    with step.lease.finish() as task:
        if not is_before_approval or cursor.documenting or has_later_work or has_nobody_left:
            fail(task, f"An unexpected error ({cause}): see daedalus.log, then resume the task.")
            return
        told = f"An unexpected error ended the work on {cursor.item_name}: {cause}"
        step.log(Event.Kind.ERROR, told, level=Event.Level.ERROR)
        append_entry(task, Entry.Kind.REWIND)  # The call that raised must not run again.
        advance(task, Crashed(told), cursor)

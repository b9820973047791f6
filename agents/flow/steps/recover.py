"""After an error that nobody foresaw: one new plan for the remaining items, then a person."""

from agents.engine.history.entries import append_entry
from agents.engine.history.lifecycle import fail
from agents.flow.cursor import Change
from agents.flow.steps.items import item_name
from agents.flow.table import ITEM_STEPS, StepName
from agents.harness.step_context import StepContext
from agents.models import Entry, Event


def recover(step: StepContext, error: Exception) -> None:
    cursor = step.task.cursor
    cause = step.clean(f"{type(error).__name__}: {error}")[:1000]
    with step.lease.write() as task:
        # An evaluation has no person to ask, and must not hold our own fault against its models.
        has_nobody_left = cursor.replanned and task.repository.is_throwaway
        if cursor.step not in ITEM_STEPS or cursor.documenting or has_nobody_left:
            with step.lease.finish():
                fail(
                    task, f"An unexpected error ({cause}): see daedalus.log, then resume the task."
                )
            return
        told = f"An unexpected error ended the work on {item_name(cursor)}: {cause}"
        step.log(Event.Kind.ERROR, told, level=Event.Level.ERROR)
        append_entry(task, Entry.Kind.REWIND)  # The call that raised must not run again.
        if cursor.replanned:
            question = f"{told}\n\nA new plan did not help. What should the coder do?"
            step.advance(cursor.sent_back(told, iterations=0), question=question)
            return
        told += "\nWhatever its coder had changed is still in the files."
        step.advance(cursor.at(StepName.PLAN, replanned=True, feedback=told, change=Change()))

"""Recording what people do to a task and say to it. Every function here needs the task locked."""

from typing import Any

from django.contrib.auth.models import User

from agents.engine.history.audit import record_audit
from agents.engine.history.entries import append_entry
from agents.engine.history.events import record_event
from agents.engine.history.lifecycle import interrupt, set_phase
from agents.flow.table import Phase
from agents.models import Approval, Entry, Event, Task


def record_words(task: Task, user: User, action: str, text: str) -> None:
    record_event(task, Event.Kind.PERSON, text, actor=user.username)
    record_audit(user, action, f"Task {task}", task=task, detail=text)


def record_action(task: Task, user: User, action: str, choice: str = "") -> None:
    told = f"{action} the task: {choice}." if choice else f"{action} the task."
    record_event(task, Event.Kind.PERSON, told, actor=user.username)
    detail = f"{task.question}\n\nChose: {choice}" if choice else task.question
    record_audit(user, action, f"Task {task}", task=task, detail=detail)


def unheard_notes(task: Task) -> list[dict[str, Any]]:
    """The messages that no agent has read yet, as fields from which to create them again."""
    waiting = task.notes.filter(waiting=True)
    return [dict(each) for each in waiting.values("author_id", "text", "question")]


def audit_decision(task: Task, approval: Approval) -> None:
    """`daedalus verify` looks for this record of an approval, which must end in its digest."""
    subject = f"Approval {approval.pk} ({approval.type}): {approval.title}"
    named = {"Comment": approval.decision_text, "Tree": approval.tree, "Digest": approval.digest}
    detail = "\n".join(f"{name}: {value}" for name, value in named.items() if value)
    action = approval.get_state_display()
    record_audit(approval.decided_by, action, subject, task=task, detail=detail)


def pass_on_remarks(task: Task, approval: Approval) -> None:
    """Put what came with an approval or a rejection into the brief of each agent that follows.

    A note would send finished work back, so this goes straight into the history.
    """
    if not (said := approval.decision_text):
        return
    head = task.head
    if head and head.kind == Entry.Kind.NOTE and head.details.get("remarks") == said:
        return  # Several changes were approved at once.
    verb = "rejected" if approval.state == Approval.State.REJECTED else "approved"
    words = f'When they {verb} "{approval.title}": {said}'
    append_entry(task, Entry.Kind.NOTE, details={"words": words, "remarks": said})


def stop_as(task: Task, user: User) -> None:
    record_action(task, user, "Stopped")
    interrupt(task)
    set_phase(task, Phase.STOPPED)

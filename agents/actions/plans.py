"""A person edits a plan at its gate."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from django.contrib.auth.models import User

from agents.actions.approvals import record_decision, require_open
from agents.actions.validation import validated_text
from agents.engine.history.audit import record_audit
from agents.engine.history.entries import append_checkpoint, append_transition
from agents.engine.history.events import record_event
from agents.engine.history.plans import add_plan_version
from agents.engine.locks import locked_task
from agents.flow.plan_limits import ITEM_FIELDS, LONGEST_FIELD, MOST_ITEMS
from agents.models import Approval, Event, Task
from agents.queries.plans import get_plan_approval, open_items
from agents.queries.status import todo_items
from agents.refusals import Refusal

_NAMES = {"acceptance": "acceptance criteria", "verify": "verify command"}


def approve_edited_plan(
    user: User, approval_id: int, items: Sequence[Mapping[str, str]], comment: str = ""
) -> Approval:
    """Replace the plan's open items with `items` and approve it, in one transaction."""
    approval = get_plan_approval(user, approval_id)
    comment = validated_text(comment, what="comment")
    edited = _checked_items(items)
    with locked_task(approval.gated_task.pk) as task:
        approval.refresh_from_db()
        require_open(user, approval, approving=True)
        if edited != [_as_stored(item.content) for item in open_items(task)]:
            _replace_plan(task, user, approval, edited)
        record_decision(task, user, approval, Approval.State.APPROVED, comment)
    return get_plan_approval(user, approval_id)


def _replace_plan(task: Task, user: User, approval: Approval, edited: list[dict[str, str]]) -> None:
    cursor = task.cursor
    done = todo_items(task)[: cursor.item]
    plan, items = add_plan_version(
        task, done, edited, edited_from_id=cursor.plan, approval=approval
    )
    listing = "\n".join(map(str, items))
    record_event(task, Event.Kind.PERSON, f"Edited the plan.\n{listing}", actor=user.username)
    append_transition(task, replace(cursor, plan=plan.pk, item_count=len(done) + len(items)))
    append_checkpoint(task, "After editing the plan", edited_plan=cursor.plans_made)

    summary = "\n".join(item.as_markdown for item in items)
    detail = f"Before:\n{approval.summary}\n\nAfter:\n{summary}"
    record_audit(user, "Edited a plan", str(plan), task=task, detail=detail)
    approval.title, approval.summary = f"The plan, as edited by {user.username}", summary
    approval.save(update_fields=["title", "summary"])


def _checked_items(items: Sequence[Mapping[str, str]]) -> list[dict[str, str]]:
    if not items:
        raise Refusal("The plan has no item left: keep at least one, or reject the plan.")
    if len(items) > MOST_ITEMS:
        raise Refusal(f"The plan has {len(items)} items: keep {MOST_ITEMS} at most.")
    checked = []
    for number, item in enumerate(items, 1):
        for name in ITEM_FIELDS:
            if (length := len(item.get(name, ""))) > LONGEST_FIELD:
                raise Refusal(
                    f"Item {number} has {length:,} characters in its {_NAMES.get(name, name)}: "
                    f"use {LONGEST_FIELD:,} at most."
                )
        checked.append(_as_stored(item))
        if not checked[-1]["description"]:
            raise Refusal(f"Item {number} has no description: write one, or remove the item.")
    return checked


def _as_stored(item: Mapping[str, str]) -> dict[str, str]:
    return {name: validated_text(item.get(name, ""), what=name) for name in ITEM_FIELDS}

"""A task's state as the API, the WebSocket and the command line report it."""

from typing import Any

from django.contrib.auth.models import User
from django.db.models import QuerySet

from agents import hooks
from agents.flow.table import Intent, Phase, StepName
from agents.log_context import name_task
from agents.models import Approval, Event, Repository, Task, TodoItem
from agents.models.plans import items_of
from agents.queries.access import get_task, tasks_for
from agents.queries.branch_reviews import review_status
from agents.queries.deciding import why_nobody_can_approve
from agents.queries.results import result_of
from agents.queries.second_person import second_person_reason
from agents.queries.shared_branches import base_status
from agents.queries.threads import thread_of
from agents.queries.usage import task_usage
from agents.refusals import Conflict, NotFound
from agents.text.cleaning import headline

DIFF_PREVIEW_CHARACTERS = 100_000
EVENTS_PER_PAGE = 1000


def latest_task(user: User, *, unfinished: bool = False) -> Task | None:
    """The user's latest task, not counting requests about other tasks."""
    own = tasks_for(user).filter(submitter=user).exclude(intent__in=[Intent.STATUS, Intent.RESUME])
    return (own.exclude(phase=Phase.COMPLETE) if unfinished else own).first()


def named_or_latest_task(user: User, task_id: int | None) -> Task:
    if task_id is not None:
        return get_task(user, task_id)
    if task := latest_task(user):
        name_task(task.pk)
        return task
    raise NotFound("You have no task yet: submit one first.")


def pending_approval(task: Task) -> Approval | None:
    """A set-up's or a plan's, which holds up the agents, or else that of the lowest change."""
    if task.phase != Phase.WAITING_FOR_APPROVAL and not task.cursor.has_stack:
        return None
    pending = task.approvals.filter(state=Approval.State.PENDING)
    return min(pending, key=lambda each: each.type == Approval.Type.COMMIT, default=None)


def waiting_changes(task: Task) -> list[Approval]:
    """The finished changes that await a person, lowest first."""
    if task.phase != Phase.WAITING_FOR_APPROVAL and not task.cursor.has_stack:
        return []
    undecided = task.approvals.filter(type=Approval.Type.COMMIT, state__in=Approval.UNDECIDED)
    return list(undecided.defer("diff").order_by("item", "-merged"))


def todo_items(task: Task) -> list[TodoItem]:
    return items_of(task.plan_id)


def correctable_item(task: Task, index: int) -> TodoItem:
    """That item of the present plan, if its verify command may still be changed."""
    item = next((item for item in todo_items(task) if item.index == index), None)
    if item is None:
        raise NotFound(f"The plan of task #{task.pk} has no item {index}: they count from 0.")
    if item.status == TodoItem.Status.DONE:
        raise Conflict(f"Item {index} is done, so its verify command will not run again.")
    if task.cursor.step == StepName.PLAN_GATE:  # There, what is approved must be what is shown.
        raise Conflict("The plan is waiting for approval: approve it with your edits instead.")
    return item


def task_status(task: Task) -> dict[str, Any]:
    approval, result, cursor = pending_approval(task), result_of(task), task.cursor
    return {
        "task_id": task.pk,
        "task": task.text,
        "repo": task.repository.name,
        "repo_description": task.repository.description or None,
        "intent": task.intent or None,
        "route": task.route,
        "phase": task.phase,
        "phase_label": task.phase_label,
        "branch": task.branch or None,
        "started_from": task.base or None,
        "follow_up_of": task.follow_up_of_id,
        "thread": list(thread_of(task).values_list("pk", flat=True)),
        "result": result and result._asdict(),
        "base": base_status(task),
        "review": review_status(task),
        **feature_status(task),
        "needs_human_approval": approval is not None,
        "pending_approval": approval_summary(approval) if approval else None,
        "stack": [
            {
                "item": cursor.item if each.item is None else each.item,
                "title": each.title,
                "tree": each.tree,
                "files": each.files,
                "triggers": each.triggers,
                "left_out": each.left_out,
                "approval_id": each.pk,
                "hunk_summary": each.hunk_summary,
            }
            for each in waiting_changes(task)
        ],
        "todo_items": [
            {
                "description": item.description,
                "acceptance": item.acceptance,
                "verify": item.verify,
                "status": item.status,
                "commit": item.commit or None,
            }
            for item in todo_items(task)
        ],
        # At rest, it is the item that `pending_approval` is about.
        "current_item_index": len(cursor.commits) if cursor.is_at_rest else cursor.item,
        "question": task.question if task.phase == Phase.WAITING_FOR_INPUT else None,
        "question_key": task.question_key if task.phase == Phase.WAITING_FOR_INPUT else None,
        "choices": (task.choices or None) if task.phase == Phase.WAITING_FOR_INPUT else None,
        "answer": f"{task.answer}\n{result}" if result else task.answer or None,
        "error": task.error or None,
        "usage": task_usage(task),
        "demo": task.is_demo,
    }


def feature_status(task: Task) -> dict[str, Any]:
    return {field.name: field.value(task) for field in hooks.status_fields}


def approval_summary(approval: Approval) -> dict[str, Any]:
    reason, stuck = second_person_reason(approval), why_nobody_can_approve(approval)
    return {
        "id": approval.pk,
        "type": approval.type,
        "title": approval.title,
        "summary": approval.summary,
        "files": approval.files,
        "changes": approval.changes,
        "acceptance": approval.acceptance,
        "effort": approval.effort,
        "checks": [check.as_data() for check in approval.evidence],
        "left_out": approval.left_out,
        "diff_preview": approval.diff[:DIFF_PREVIEW_CHARACTERS],
        "diff_truncated": len(approval.diff) > DIFF_PREVIEW_CHARACTERS,
        "triggers": approval.triggers,
        "tree": approval.tree or None,
        "parent": approval.parent or None,
        "merged": approval.merged or None,
        "branch": approval.branch or None,
        "commit_message": approval.message or None,
        "push_url": approval.push_url or None,
        "destination": approval.destination,
        "needs_second_person": bool(reason),
        "second_person_reason": f"Required for {reason}. {stuck}".strip() if reason else None,
    }


def status_sentence(task: Task) -> str:
    parts = [f"Task #{task.pk} ({task.title}): {task.phase_label}."]
    if task.repository.description:
        parts.append(f"In {described(task.repository)}.")
    if items := todo_items(task):
        done = sum(item.status == TodoItem.Status.DONE for item in items)
        parts.append(f"{done} of {len(items)} items done.")
    if count := len(waiting_changes(task)):
        parts.append(f"{'1 change waits' if count == 1 else f'{count} changes wait'} for approval.")
    last = task.approvals.exclude(commit="").only("commit", "branch", "message", "task").first()
    if last:
        parts.append(f"Last commit: {last.commit[:12]} on {last.branch}, {headline(last.message)}.")
    elif task.intent == Intent.CODE:
        parts.append("No commit yet.")
    if (base := base_status(task)) and base["behind"]:
        parts.append(f"{base['name']} has moved{', and conflicts' if base['conflicts'] else ''}.")
    if task.phase == Phase.WAITING_FOR_INPUT:
        parts.append(f"It asks: {headline(task.question, 300)}")
    for field in hooks.status_fields:
        if (value := field.value(task)) and (sentence := field.sentence(value)):
            parts.append(sentence)
    if task.review_verdict:
        parts.append(task.answer)
    if task.error:
        parts.append(task.error)
    if result := result_of(task):
        parts.append(str(result))
    return " ".join(parts)


def still_waits(task: Task) -> str:
    """The reply to a person whose message did not answer the task's question."""
    if not task.choices:
        return f"Task #{task.pk} still waits for an answer to its question."
    labels = " or ".join(f'"{choice["label"]}"' for choice in task.choices)
    return f"Task #{task.pk} still waits, and nothing was agreed to: choose {labels}."


def described(repository: Repository) -> str:
    description = headline(" ".join(repository.description.split()), 200)
    return f"{repository.name} ({description})" if description else repository.name


def events_after(task_id: int, seq: int) -> list[dict[str, Any]]:
    """The next page of the timeline, oldest first."""
    return [
        {
            "seq": event.seq,
            "time": event.time.isoformat(),
            "level": event.level,
            "kind": event.kind,
            "actor": event.actor,
            "message": event.message,
        }
        for event in Event.objects.filter(task_id=task_id, seq__gt=seq)[:EVENTS_PER_PAGE]
    ]


def with_trigger(approvals: QuerySet[Approval], trigger: str) -> QuerySet[Approval]:
    # As text, since SQLite cannot look into a JSON list. A reason's own quotes are escaped.
    return approvals.filter(triggers__icontains=f'"type": "{trigger}"')

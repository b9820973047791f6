"""Storing a new task: the first of a thread, or a follow-up that goes on from earlier ones."""

from functools import partial
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction

from agents.actions.attachments import Files, attach
from agents.engine.history.audit import record_audit
from agents.engine.history.events import record_event
from agents.engine.history.lifecycle import queue_step
from agents.engine.locks import lock_repository, locked_database
from agents.engine.messaging import wake
from agents.flow.table import Intent, RouteName
from agents.flow.transitions import first_cursor
from agents.models import Attachment, Event, Repository, Task
from agents.queries.allow_list import require_allowed
from agents.queries.allow_list_file import check_branch
from agents.queries.routes import first_route
from agents.queries.threads import branch_of_thread, other_task_at_work
from agents.refusals import Conflict
from agents.text.attachment_references import with_references

_INHERITED = ("base", "base_branch", "model", "agent", "route", "max_tokens", "max_cost_usd")
REVIEWED = ("reviewed_ref", "reviewed_commit")


def create_task(
    user: User, repository: Repository, text: str, intent: Intent | None, **options: Any
) -> Task:
    with locked_database():
        return _insert(user, repository, text, intent, **options)


def start_follow_up(task: Task, user: User, text: str, **options: Any) -> Task:
    """Start a task on the branch of this task's thread. `task` must be locked, and have ended.

    The caller has checked the user's role. `options` are columns of the new task, or `attachments`.
    """
    require_thread_at_rest(task)
    inherited: dict[str, Any] = {name: getattr(task, name) for name in _INHERITED + REVIEWED} | {
        "follow_up_of_id": task.thread_id,
        "continues_branch": branch_of_thread(task),
        "approve_plan": task.approve_plan or task.repository.approve_plans,
    }
    inherited.update(options)
    follow_up = _insert(user, task.repository, text, Intent.CODE, **inherited)
    told = f"Followed up in task #{follow_up.pk}: {follow_up.title}"
    record_event(task, Event.Kind.INFO, told, actor=user.username)
    record_audit(user, "Followed up", f"Task {task}", task=follow_up, detail=text)
    return follow_up


def require_thread_at_rest(task: Task) -> None:
    """Only one task of a thread works on its branch at a time. `task` must be locked."""
    lock_repository(task.repository_id)
    if busy := other_task_at_work(task):
        raise Conflict(
            f"Task #{busy.pk} is at work on this branch: write to it, or stop it and try again."
        )


def _insert(
    user: User,
    repository: Repository,
    text: str,
    intent: Intent | None,
    attachments: Files = (),
    route: str = "",
    **options: Any,
) -> Task:
    """Call it in a transaction. Nobody else can see the new row, so that needs no lock."""
    require_allowed(repository)
    check_branch(options.get("continues_branch", ""))
    route = first_route(route, repository, intent, approve_plan=options.get("approve_plan", False))
    task = Task.objects.create(
        repository=repository,
        submitter=user,
        text=text,
        intent=intent or "",
        first_route=route,
        stored_cursor=first_cursor(intent, is_quick=route == RouteName.QUICK).dump(),
        **options,
    )
    attach(task, attachments, Attachment.Origin.REQUEST)
    record_event(task, Event.Kind.PERSON, with_references(text, attachments), actor=user.username)
    queue_step(task)
    task.save()
    transaction.on_commit(partial(wake.wake, wake.EVENTS, task.pk))
    return task

"""A thread is a code task and its follow-ups. They share a branch, and work on it in turn."""

from collections.abc import Callable, Collection

from django.db.models import Q, QuerySet

from agents import hooks
from agents.faults import Fault
from agents.flow.table import Intent, Phase
from agents.models import Approval, Task
from agents.models.plans import items_of
from agents.queries.attachments import request_with_references
from agents.text.cleaning import clipped, headline

ENDED = (Phase.COMPLETE, Phase.STOPPED)  # Such a task leaves its branch to others.
EARLIER_ROOM = 12_000  # Characters, for all that a follow-up is told of earlier tasks.
_MOST_EARLIER_TASKS = 6


def thread_of(task: Task) -> QuerySet[Task]:
    """The tasks of this task's thread, itself included, oldest first."""
    members = Q(pk=task.thread_id) | Q(follow_up_of=task.thread_id)
    return Task.objects.filter(members).defer("context").order_by("id")


def note_latest(tasks: Collection[Task]) -> None:
    """Give each task a `latest_id`: its thread's last follow-up, or None. It takes one query."""
    follow_ups = Task.objects.filter(follow_up_of__in={task.thread_id for task in tasks})
    latest = dict(follow_ups.order_by("pk").values_list("follow_up_of", "pk"))
    for task in tasks:
        vars(task)["latest_id"] = latest.get(task.thread_id)


def other_task_at_work(task: Task) -> Task | None:
    """The thread's task that has not ended, unless that is this one."""
    return thread_of(task).exclude(pk=task.pk).exclude(phase__in=ENDED).last()


def has_handed_over(task: Task) -> bool:
    """Whether a message to this task is for a follow-up, which may have yet to be started."""
    if task.phase == Phase.STOPPED:
        return thread_of(task).filter(pk__gt=task.pk).exists()
    return task.phase == Phase.COMPLETE and task.intent == Intent.CODE


def branch_of_thread(task: Task) -> str:
    """The branch that holds the thread's latest commit. Empty if the thread has made none."""
    for each in thread_of(task).reverse():
        if each.is_ready_for_pr or each.approvals.filter(branch=each.branch).exclude(commit=""):
            return each.branch
    return ""


def earlier_work(task: Task) -> str:
    """What the thread's earlier tasks were asked, planned, did and were told, within a bound."""
    while task.forked_from:
        task = task.forked_from
    earlier = list(thread_of(task).filter(pk__lt=task.pk))
    # The first task says what the branch is for, and the latest where it stands.
    told = earlier[:1] + earlier[1:][-(_MOST_EARLIER_TASKS - 1) :]
    return "\n\n".join(_account_of(each, EARLIER_ROOM // len(told)) for each in told)


def ended_pull_request(
    task: Task, branch: str, on_fault: Callable[[str], None] | None = None
) -> hooks.EndedPullRequest | None:
    """Ask the forge whether the branch's pull request is closed or merged.

    If the forge cannot say, `on_fault` is told why. Without one, the Fault is raised.
    """
    try:
        return next(filter(None, (ask(task, branch) for ask in hooks.ended_pull_requests)), None)
    except Fault as fault:
        if on_fault is None:
            raise
        on_fault(str(fault))
        return None


def _account_of(task: Task, room: int) -> str:
    approvals = task.approvals.defer("diff").order_by("pk")
    said = [note.text for note in task.notes.all()]
    commented = approvals.exclude(state=Approval.State.CHANGES_REQUESTED).exclude(comment="")
    planned = [] if task.cursor.is_quick else items_of(task.plan_id)  # It repeats the request.
    parts = {
        "Request": [request_with_references(task)],
        "Plan": [item.description for item in planned],
        "Committed": [
            f"{each.commit[:12]} {headline(each.message)}. {each.summary}"
            for each in approvals.exclude(commit="")
        ],
        "People said": [*said, *(each.comment for each in commented)],
    }
    lines = [f"## Task #{task.pk} ({task.get_phase_display().lower()})"]
    for title, texts in parts.items():
        if texts:
            listed = "\n".join(f"- {' '.join(text.split())}" for text in texts)
            lines += [f"{title}:", clipped(listed, room // len(parts))]
    return "\n".join(lines)

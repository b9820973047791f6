"""A thread is a code task and its follow-ups. They share a branch, and work on it in turn."""

from django.db.models import Q, QuerySet

from agents.flow.table import Intent, Phase
from agents.models import Task

ENDED = (Phase.COMPLETE, Phase.STOPPED)  # Such a task leaves its branch to others.


def thread_of(task: Task) -> QuerySet[Task]:
    """The tasks of this task's thread, itself included, oldest first."""
    members = Q(pk=task.thread_id) | Q(follow_up_of=task.thread_id)
    return Task.objects.filter(members).defer("context").order_by("id")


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

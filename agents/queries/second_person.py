"""Which approvals need a second person, and who was involved in their tasks."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from typing import Any

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet

from agents.models import Approval, AuditRecord, Note, Task

EDITED_BY_HAND = "Edited files"
# What changes a task's course without leaving a note, by its name in the audit trail.
_EDITS = ("Rewound", "Restored files", "Edited a plan", "Changed a verify command", EDITED_BY_HAND)


def second_person_reason(approval: Approval) -> str:
    """Why the present policy wants a second person. A plan needs none: its commits will wait."""
    if approval.type not in (Approval.Type.COMMIT, Approval.Type.SETUP):
        return ""
    triggers = (trigger["type"] for trigger in approval.triggers)
    return approval.repository.second_person.reason(triggers, approval.files)


def has_rule(approval: Approval) -> bool:
    policy = approval.repository.second_person
    return bool(policy.always or policy.triggers or policy.paths)


def words_reach_agents(user: User, approval: Approval) -> bool:
    """Whether agents read what the user says in approving.

    Words that agents read are steering. A "looks good" on one commit must not bar a second person
    from the next, so theirs stay on the record.
    """
    if approval.type == Approval.Type.PLAN or not has_rule(approval):
        return True
    return bool(involvement_in(user, [approval.gated_task]))


def barred_approvals(user: User, approvals: QuerySet[Approval]) -> list[int]:
    """Those of `approvals` that need a second person, which this user cannot be."""
    without_policy = Q(
        task__repository__second_person_always=False,
        task__repository__second_person_triggers=[],
        task__repository__second_person_paths="",
    )
    candidates = list(
        approvals.exclude(without_policy)
        .select_related("task__repository")
        .defer("diff", "task__context")
    )
    if not candidates:
        return []
    hands = involvement_in(user, [approval.gated_task for approval in candidates])
    return [each.pk for each in candidates if each.task_id in hands and second_person_reason(each)]


def involvement_in(user: User, tasks: Collection[Task]) -> dict[int, str]:
    """What the user did to each task that they were involved in, worded to follow "you"."""
    forks = Task.objects.filter(
        repository__in={task.repository_id for task in tasks}, forked_from__isnull=False
    )
    sources, forked = {}, set()
    columns = ("pk", "created", "submitter", "forked_from", "forked_from__submitter")
    for fork, created, forker, source, submitter in forks.values_list(*columns):
        sources[fork] = (source, submitter, created)
        if forker == user.pk:
            forked.add(source)
    ancestors = {source for source, _, _ in sources.values()}
    # A follow-up's agents read what was asked and said earlier in its thread.
    threads = Task.objects.filter(pk__in={task.pk for task in tasks} | ancestors)
    thread_ids = dict(threads.exclude(follow_up_of=None).values_list("pk", "follow_up_of"))
    firsts = set(thread_ids.values())
    members = Task.objects.filter(Q(pk__in=firsts) | Q(follow_up_of__in=firsts)).order_by("pk")
    followed = list(members.values_list("pk", "follow_up_of", "submitter"))
    known = {task.pk for task in tasks} | ancestors | {pk for pk, _, _ in followed}
    steered = _steering_times(user, known)

    def involvement(task: Task) -> str:
        if task.submitter_id == user.pk:
            return "forked it" if task.forked_from_id else "submitted it"
        if task.pk in steered:
            return "steered it"
        if task.pk in forked:
            return "forked it"
        descendant = task.pk
        while descendant in sources:
            descendant, submitter, parted = sources[descendant]
            if submitter == user.pk:
                return f"started task #{descendant}, which it was forked from"
            if any(time <= parted for time in steered.get(descendant, ())):
                return f"steered task #{descendant}, which it was forked from"
        for earlier, first, submitter in followed:
            if earlier < descendant and (first or earlier) == thread_ids.get(descendant):
                if submitter == user.pk:
                    return f"submitted task #{earlier}, which it follows up"
                if earlier in steered:
                    return f"steered task #{earlier}, which it follows up"
        return ""

    return {task.pk: did for task in tasks if (did := involvement(task))}


def _steering_times(user: User, task_ids: set[int]) -> dict[int, list[datetime]]:
    """When the user steered each task. A rewind undoes none of it: another could bring it back."""
    notes = Note.objects.filter(author=user, task__in=task_ids)
    edits = AuditRecord.objects.filter(user=user, task__in=task_ids, action__in=_EDITS)
    # Agents read what comes with a rejection, or with the approval of a plan.
    remarks = Approval.objects.filter(
        Q(state=Approval.State.REJECTED) | Q(type=Approval.Type.PLAN),
        ~Q(comment="") | Q(line_comments__author=user),
        decided_by=user,
        task__in=task_ids,
    )
    # A request for changes becomes a note only when the task returns to that change.
    requests = Approval.objects.filter(
        decided_by=user, task__in=task_ids, state=Approval.State.CHANGES_REQUESTED
    )
    times: dict[int, list[Any]] = defaultdict(list)
    for task, time in (
        *notes.values_list("task", "created"),
        *edits.values_list("task", "time"),
        *(remarks | requests).values_list("task", "decided_at"),
    ):
        times[task].append(time)
    return times

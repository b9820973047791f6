"""What a tool's author is told: that its proof is under way or failed, or that it was rejected."""

from django.contrib.auth.models import User
from django.db.models import Exists, OuterRef, Q, QuerySet

from agents.features.fabrications.models import FabricationVersion, ToolJob
from agents.features.fabrications.queries import Status, versions_for
from agents.flow.table import Phase
from agents.models import Verdict
from agents.queries.access import tasks_for

_MOST_SHOWN = 10


def own_jobs(user: User) -> QuerySet[ToolJob]:
    """The user's jobs that are to add a tool."""
    own = tasks_for(user).filter(submitter=user)
    return ToolJob.objects.filter(task__in=own, version=None).select_related("task")


def open_jobs(user: User) -> list[ToolJob]:
    """The user's jobs that are under way, or made no tool and are neither mended nor dismissed."""
    failed = Q(task__verdict__in=[Verdict.UNPROVED, Verdict.NO_TOOL], is_dismissed=False)
    jobs = own_jobs(user).filter(failed | ~Q(task__phase__in=[Phase.COMPLETE, Phase.STOPPED]))
    return [job for job in jobs[:_MOST_SHOWN] if not _is_overtaken(job, user)]


def _is_overtaken(job: ToolJob, user: User) -> bool:
    """Whether each tool of a failed job has been proved since, or submitted again."""
    names, task = {each.name for each in job.to_prove}, job.task
    if not (names and task.final_verdict):
        return False
    proved = FabricationVersion.objects.filter(
        Q(created__gt=task.created) | Q(digest__in=[each.digest for each in job.to_prove]),
        fabrication__repository=task.repository_id,
    )
    later = own_jobs(user).filter(pk__gt=job.pk, task__repository=task.repository_id)
    names -= set(proved.values_list("name", flat=True))
    return names <= {each.name for other in later for each in other.to_prove}


def rejections_for(user: User) -> QuerySet[FabricationVersion]:
    """The user's versions that somebody else rejected, until they write a new one or dismiss it."""
    newer = FabricationVersion.objects.filter(
        fabrication=OuterRef("fabrication"), author=user, number__gt=OuterRef("number")
    )
    own = versions_for(user).filter(author=user, status=Status.REJECTED, is_dismissed=False)
    return own.exclude(approval__decided_by=user).exclude(Exists(newer))

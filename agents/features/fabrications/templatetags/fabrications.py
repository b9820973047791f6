from django import template
from django.db.models import Q, QuerySet

from agents.features.fabrications.models import FabricationVersion
from agents.features.fabrications.notices import rejections_for
from agents.features.fabrications.queries import job_of, may_add_tools, proposals_for, versions_for
from agents.models import Task

register = template.Library()

register.filter(may_add_tools)


@register.simple_tag(takes_context=True)
def count_tools_to_review(context: template.Context) -> int:
    return proposals_for(context["user"]).count()


@register.simple_tag(takes_context=True)
def own_rejections(context: template.Context) -> QuerySet[FabricationVersion]:
    return rejections_for(context["user"]).defer("source", "tests", "proof", "approval__diff")


@register.simple_tag(takes_context=True)
def versions_of(context: template.Context, task: Task) -> QuerySet[FabricationVersion]:
    """The versions that a tool's task forged, proved or tried, in their present state."""
    job = job_of(task)
    digests = [each.digest for each in job.to_prove]
    proved = Q(digest__in=digests, fabrication__repository=task.repository_id)
    return versions_for(context["user"]).filter(Q(task=task) | Q(pk=job.version_id) | proved)

from django import template

from agents.features.fabrications.queries import proposals_for

register = template.Library()


@register.simple_tag(takes_context=True)
def count_tools_to_review(context: template.Context) -> int:
    return proposals_for(context["user"]).count()

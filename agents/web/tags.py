"""What templates get from {% load pages %}."""

from typing import Any
from zlib import crc32

from django import template
from django.utils.safestring import SafeString, mark_safe

from agents import hooks
from agents.adapters.attachments.files import LARGEST_FILE, LARGEST_TOGETHER, MOST_FILES
from agents.models import Approval, Task
from agents.models.budgets import dollars
from agents.models.markings import count_verdicts, place_of
from agents.queries.attachments import attachment_store
from agents.web.rendering import text
from agents.web.rendering.diffs import show_diff
from agents.web.reviewing import review_of

register = template.Library()

register.filter("markdown", text.markdown)
register.filter(dollars)
register.filter(count_verdicts)
register.filter("hunk_place", place_of)
register.filter("plain", text.plain)
register.filter("one_line", text.one_line)


register.simple_tag(show_diff)


@register.simple_tag(takes_context=True)
def slot(context: template.RequestContext, name: str) -> SafeString:
    """Render the templates that features added to the Slot of that name in agents.hooks."""
    assert context.template
    templates = map(context.template.engine.get_template, getattr(hooks, name))
    with context.push():
        return mark_safe("".join(each.render(context) for each in templates))


@register.simple_tag(takes_context=True)
def show_review(context: template.RequestContext, approval: Approval) -> dict[str, Any]:
    return review_of(context.request, approval)


@register.filter
def draft_name(approval: Approval, form: str) -> str:
    """What static/daedalus/drafts.js calls a form of this review, also after a stop and a resume.

    A decision's words follow the item into its next round. Others hold only for these very files.
    """
    if form == "decision":
        subject = f"{approval.type}-{approval.item}-{bool(approval.merged)}"
    else:
        subject = approval.tree or str(crc32(approval.summary.encode()))
    return f"{form}:{approval.task_id}:{subject}:"


@register.filter
def draft_names(approval: Approval) -> str:
    return " ".join(draft_name(approval, form) for form in ("decision", "lines", "edit"))


@register.filter
def first_line(message: str) -> str:
    return message.partition("\n")[0]


@register.filter
def other_lines(message: str) -> str:
    return message.partition("\n")[2].strip("\n")


@register.filter
def spaced(name: str) -> str:
    return name.replace("_", " ")


@register.filter
def cost(task: Task) -> str:
    return dollars(task.cost_usd)


@register.filter
def risks(triggers: list[dict[str, str]]) -> list[dict[str, str]]:
    """Without the trigger that every commit has."""
    return [
        {"name": spaced(trigger["type"]).capitalize().replace("Ci ", "CI "), **trigger}
        for trigger in triggers
        if trigger["type"] != "commit"
    ]


@register.simple_tag
def attachment_limits() -> dict[str, int]:
    sizes = {"each": LARGEST_FILE, "megabytes": LARGEST_FILE // 10**6, "together": LARGEST_TOGETHER}
    return {"files": MOST_FILES, **sizes}


@register.filter
def is_kept(key: str) -> bool:
    """Whether the attachment with this key has not been freed."""
    return attachment_store().has(key)

"""What templates get from {% load pages %}."""

from django import template

from agents.journal.secrets import without_secrets
from agents.models import Task
from agents.rules.flow import Phase
from agents.web.rendering import text
from agents.web.rendering.diffs import ShownDiff, show_diff

register = template.Library()

register.filter("markdown", text.markdown)
register.filter("plain", text.plain)
register.filter("one_line", text.one_line)


@register.simple_tag(name="show_diff")
def masked_diff(patch: str) -> ShownDiff:
    return show_diff(without_secrets(patch))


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
def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    return f"${amount:.4f}" if 0 < amount < 0.01 else f"${amount:,.2f}"


@register.filter
def tone(task: Task) -> str:
    if task.is_running:
        return "running"
    if task.is_waiting:
        return "waiting"
    return {Phase.COMPLETE: "good", Phase.FAILED: "bad"}.get(Phase(task.phase), "idle")


@register.filter
def risks(triggers: list[dict[str, str]]) -> list[dict[str, str]]:
    """Without the trigger that every commit has."""
    return [
        {"name": spaced(trigger["type"]).capitalize().replace("Ci ", "CI "), **trigger}
        for trigger in triggers
        if trigger["type"] != "commit"
    ]

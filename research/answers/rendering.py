"""An answer as HTML, in which each citation that holds is a link to its lines."""

import re
import secrets
from html import escape

from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString

from agents.models import Task
from agents.web.rendering.text import markdown, one_line
from research.answers.citations import Citation
from research.answers.thread import Answer

_LINK = re.compile(r"\[([^\[\]\n]*)\]\(<?([^()\s<>]*)>?\)")


def source_url(task: Task, citation: Citation) -> str:
    address = reverse("source", args=[task.pk, citation.path])
    return f"{address}?lines={citation.lines}#L{citation.first}"


def linked_answer(task: Task, answer: Answer) -> SafeString:
    """Render an answer. An unguessable word stands in for each citation during Markdown.

    So no name is taken for emphasis, and only what was checked can become a link to this site.
    """
    word = f"c{secrets.token_hex(8)}"
    stand_in = re.compile(rf"{word}x(\d+)x")
    text = answer.text
    for number, each in reversed(list(enumerate(answer.citations))):
        text = f"{text[: each.start]}{word}x{number}x{text[each.end :]}"

    def without_link(found: re.Match[str]) -> str:
        label, target = found.groups()
        if word in label:
            return label
        return f"{label} ({target})" if word in target else found[0]

    def written(found: re.Match[str]) -> str:
        citation = answer.citations[int(found[1])]
        return re.sub(r"[\\`*]", "", answer.text[citation.start : citation.end])

    def restored(found: re.Match[str]) -> str:
        if found[1] is None:  # Inside a tag or another link, it can only be text.
            return stand_in.sub(lambda inner: escape(written(inner)), found[0])
        citation, label = answer.citations[int(found[1])], one_line(written(found))
        if citation.problem:
            return format_html('<span class="unverified">{}</span>', label)
        return format_html(
            '<a class="citation" href="{}">{}</a>', source_url(task, citation), label
        )

    html = markdown(_LINK.sub(without_link, text))
    return SafeString(re.sub(rf"(?s){stand_in.pattern}|<a\b.*?</a>|<[^>]*>", restored, html))

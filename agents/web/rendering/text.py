"""Render untrusted text as HTML that holds no active markup and hides no character."""

from html import escape

import nh3
import regex
from django.utils.safestring import SafeString
from markdown_it import MarkdownIt

from agents.text.cleaning import UNSEEN, code_point

# Images would load from other hosts, and an unused link reference is never displayed.
_MARKDOWN = (
    MarkdownIt("commonmark", {"html": False, "breaks": True})
    .enable(["table", "strikethrough"])
    .disable(["image", "reference"])
)
_TAGS = {
    *("p", "br", "hr", "blockquote", "pre", "code", "em", "strong", "s", "a", "ul", "ol", "li"),
    *("h1", "h2", "h3", "h4", "h5", "h6", "table", "thead", "tbody", "tr", "th", "td"),
}


def plain(text: str) -> SafeString:
    return _marked(escape(text))


def one_line(text: str) -> SafeString:
    """Render a name, marking line breaks and tabs as well as invisible characters."""
    return SafeString(regex.sub(r"[\t\n]", _mark, plain(text)))


def markdown(text: str) -> SafeString:
    html = nh3.clean(
        _MARKDOWN.render(text),
        tags=_TAGS,
        attributes={"*": set(), "a": {"href"}, "ol": {"start"}},
        url_schemes={"http", "https"},
        url_relative="deny",
        link_rel="noopener noreferrer nofollow",
    )
    return _marked(html)  # Last, since Markdown turns `&#x202e;` into the character.


def _marked(html: str) -> SafeString:
    return SafeString(UNSEEN.sub(_mark, html))


def _mark(found: regex.Match[str]) -> str:
    return f'<mark class="unseen">{code_point(found[0])}</mark>'


def duration(seconds: float) -> str:
    for unit, length, below in (("s", 1, 90), ("min", 60, 90), ("h", 3600, 48)):
        if seconds / length < below:
            return f"{round(seconds / length, 1 if unit == 'h' else 0):g} {unit}"
    return f"{round(seconds / 86400, 1):g} days"

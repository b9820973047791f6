"""From the body of a webhook's delivery to its news."""

import json
from collections.abc import Mapping
from dataclasses import replace
from hashlib import sha256
from urllib.parse import parse_qs

from agents.adapters.workspace.forge_hosts import ForgeHost
from agents.features.forges.clients import github_events, gitlab_events
from agents.features.forges.clients.news import News
from agents.refusals import Refusal

_READERS = {"github": github_events.read_event, "gitlab": gitlab_events.read_event}


def read_news(host: ForgeHost, headers: Mapping[str, str], body: bytes, label: str) -> News:
    try:
        is_form = body.startswith(b"payload=")  # GitHub's default content type.
        payload = json.loads(parse_qs(body.decode())["payload"][0] if is_form else body)
        news = _READERS[host.kind](headers, payload, label.casefold(), host.web_url)
        if not all(isinstance(each["text"], str) for each in news.quotations):
            raise TypeError
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise Refusal(
            "The body is not an event as the forge sends it: use the webhook's standard payload."
        ) from None
    subject = (news.event, news.project_url, news.number, news.commit, news.subject_id)
    gist = ascii((*subject, news.sender_id, news.occasion)).encode()
    return replace(news, fingerprint=sha256(gist if news.kind else body).hexdigest())

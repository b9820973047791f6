"""Checks and parses GitLab's webhooks."""

import base64
import hmac
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from agents.features.forges.clients import events
from agents.features.forges.clients.base import BadSignature, equal_secrets
from agents.features.forges.clients.events import WebhookEvent, identifier, printable

_DELIVERY_IDS = ("webhook-id", "Idempotency-Key", "X-Gitlab-Event-UUID")
_CLOCK_SLACK_SECONDS = 300


def has_secret_token(headers: Mapping[str, str], body: bytes, secret: str) -> bool:
    return equal_secrets(headers.get("X-Gitlab-Token", ""), secret)


def has_signature(headers: Mapping[str, str], body: bytes, token: str) -> bool:
    """Check a signature as the Standard Webhooks specification defines it."""
    timestamp = headers.get("webhook-timestamp", "")
    try:
        key = base64.b64decode(token.removeprefix("whsec_"), validate=True)
        age = abs(int(time.time()) - int(timestamp))
    except ValueError:
        return False
    signed = f"{headers.get('webhook-id', '')}.{timestamp}.".encode() + body
    expected = f"v1,{base64.b64encode(hmac.digest(key, signed, 'sha256')).decode()}"
    signatures = headers.get("webhook-signature", "").split()
    matches = any(equal_secrets(each, expected) for each in signatures)
    if key and matches and age > _CLOCK_SLACK_SECONDS:
        raise BadSignature("The signature is over five minutes old: check both machines' clocks.")
    return bool(key) and matches


def parse_event(headers: Mapping[str, str], payload: Any, label: str, web_url: str) -> WebhookEvent:
    sender, project = payload.get("user") or {}, payload.get("project") or {}
    path = project.get("path_with_namespace")
    return replace(
        _parse(payload, label),
        project_url=printable(project.get("web_url") or (path and f"{web_url}/{path}"), 500),
        sender_id=identifier(sender.get("id", 0)),
        sender_login=printable(sender.get("username")),
        event=printable(payload.get("object_kind")),
        delivery_id=printable(next(filter(None, map(headers.get, _DELIVERY_IDS)), "")),
    )


def is_from_a_fork(request: Any) -> bool:
    source, target = request.get("source_project_id", 0), request.get("target_project_id", 0)
    return source != target and 0 not in (source, target)  # A deleted fork is null.


def _parse(payload: Any, label: str) -> WebhookEvent:
    subject, request = payload.get("object_attributes") or {}, payload.get("merge_request") or {}
    if is_from_a_fork(request):
        return events.FROM_A_FORK
    match payload.get("object_kind"):
        case "issue" | "work_item":
            return _label(payload, subject, label)
        case "note" if request:
            return _note(payload, subject, request)
        case "merge_request" if (action := subject.get("action")) in ("close", "merge", "reopen"):
            return events.ended_or_reopened(subject["iid"], action, subject.get("updated_at"))
        case "merge_request" if _has_news(payload, subject):
            commit = (subject.get("last_commit") or {}).get("id")
            return events.proposed(subject["iid"], commit, subject.get("updated_at"))
        case "pipeline":
            if subject["status"] != "failed":
                return events.NOT_FAILED
            branch = request.get("source_branch") or subject.get("ref")
            failure = events.failed(subject, branch, subject["sha"])
            return replace(failure, number=identifier(request.get("iid", 0)))
    return events.IRRELEVANT


def _has_news(payload: Any, request: Any) -> bool:
    """An update names `oldrev` only if it brings commits."""
    is_retargeted = "target_branch" in (payload.get("changes") or {})
    return request.get("action") == "open" or bool(request.get("oldrev")) or is_retargeted


def _label(payload: Any, issue: Any, label: str) -> WebhookEvent:
    change = (payload.get("changes") or {}).get("labels") or {}
    now, before = change.get("current"), change.get("previous")
    if issue.get("action") == "open":
        now = now or payload.get("labels") or issue.get("labels")
    if label not in _titles(now) - _titles(before):
        return WebhookEvent(reason=f'The label "{label}" was not added.')
    return events.labelled(issue["iid"], issue.get("state"), issue.get("updated_at"))


def _titles(labels: Any) -> set[str]:
    return {each["title"].casefold() for each in labels or []}


def _note(payload: Any, note: Any, request: Any) -> WebhookEvent:
    if note.get("system") or note.get("action", "create") != "create":
        return WebhookEvent(reason="It is not a person's new comment.")
    if note.get("internal") or payload.get("event_type") == "confidential_note":
        return WebhookEvent(reason="The comment is internal.")
    source = f"Comment by {payload['user'].get('username')}"
    position = note.get("position") or {}
    if path := position.get("new_path"):
        line = position.get("new_line") or position.get("old_line")
        source += f" on {path}" + (f":{line}" if line else "")
    quotations = events.quote_comment(source, note["note"])
    return events.reviewed(request["iid"], request.get("source_branch"), quotations, note.get("id"))

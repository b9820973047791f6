"""Reads GitLab's webhooks."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from agents.features.forges.clients import news
from agents.features.forges.clients.news import News, identifier, word

_DELIVERY_IDS = ("webhook-id", "Idempotency-Key", "X-Gitlab-Event-UUID")


def read_event(headers: Mapping[str, str], payload: Any, label: str, web_url: str) -> News:
    sender, project = payload.get("user") or {}, payload.get("project") or {}
    path = project.get("path_with_namespace")
    return replace(
        _news(payload, label),
        project_url=word(project.get("web_url") or (path and f"{web_url}/{path}"), 500),
        sender_id=identifier(sender.get("id", 0)),
        sender_login=word(sender.get("username")),
        event=word(payload.get("object_kind")),
        delivery_id=word(next(filter(None, map(headers.get, _DELIVERY_IDS)), "")),
    )


def is_from_a_fork(request: Any) -> bool:
    source, target = request.get("source_project_id", 0), request.get("target_project_id", 0)
    return source != target and 0 not in (source, target)  # A deleted fork is null.


def _news(payload: Any, label: str) -> News:
    subject, request = payload.get("object_attributes") or {}, payload.get("merge_request") or {}
    if is_from_a_fork(request):
        return news.FROM_A_FORK
    match payload.get("object_kind"):
        case "issue" | "work_item":
            return _label(payload, subject, label)
        case "note" if request:
            return _note(payload, subject, request)
        case "pipeline":
            if subject["status"] != "failed":
                return news.NOT_FAILED
            branch = request.get("source_branch") or subject.get("ref")
            failure = news.failed(subject, branch, subject["sha"])
            return replace(failure, number=identifier(request.get("iid", 0)))
    return news.OF_NO_CONCERN


def _label(payload: Any, issue: Any, label: str) -> News:
    change = (payload.get("changes") or {}).get("labels") or {}
    now, before = change.get("current"), change.get("previous")
    if issue.get("action") == "open":
        now = now or payload.get("labels") or issue.get("labels")
    if label not in _titles(now) - _titles(before):
        return News(reason=f'The label "{label}" was not added.')
    return news.labelled(issue["iid"], issue.get("state"), issue.get("updated_at"))


def _titles(labels: Any) -> set[str]:
    return {each["title"].casefold() for each in labels or []}


def _note(payload: Any, note: Any, request: Any) -> News:
    if note.get("system") or note.get("action", "create") != "create":
        return News(reason="It is not a person's new comment.")
    if note.get("internal") or payload.get("event_type") == "confidential_note":
        return News(reason="The comment is internal.")
    source = f"Comment by {payload['user'].get('username')}"
    position = note.get("position") or {}
    if path := position.get("new_path"):
        line = position.get("new_line") or position.get("old_line")
        source += f" on {path}" + (f":{line}" if line else "")
    said = news.remark(source, note["note"])
    return news.reviewed(request["iid"], request.get("source_branch"), said, note.get("id"))

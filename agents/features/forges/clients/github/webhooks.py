"""Checks and parses GitHub's webhooks. The client shares the parsers of comments and checks."""

import hmac
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from agents.features.forges.clients import events
from agents.features.forges.clients.base import equal_secrets
from agents.features.forges.clients.events import WebhookEvent, identifier, printable
from agents.text.quotations import Quotation

FAILURES = ("failure", "timed_out", "startup_failure", "error")


def has_signature(headers: Mapping[str, str], body: bytes, secret: str) -> bool:
    expected = f"sha256={hmac.digest(secret.encode(), body, 'sha256').hex()}"
    return equal_secrets(headers.get("X-Hub-Signature-256", ""), expected)


def parse_event(headers: Mapping[str, str], payload: Any, label: str, web_url: str) -> WebhookEvent:
    event = ".".join(filter(None, [headers.get("X-GitHub-Event"), payload.get("action")]))
    sender, repository = payload.get("sender") or {}, payload.get("repository") or {}
    name = repository.get("full_name")
    return replace(
        _parse(event, payload, label),
        project_url=printable(repository.get("html_url") or (name and f"{web_url}/{name}"), 500),
        sender_id=identifier(sender.get("id", 0)),
        sender_login=printable(sender.get("login")),
        event=printable(event),
        delivery_id=printable(headers.get("X-GitHub-Delivery")),
    )


def _parse(event: str, payload: Any, label: str) -> WebhookEvent:
    match event:
        case "issues.labeled":
            issue = payload["issue"]
            if payload["label"]["name"].casefold() != label:
                return WebhookEvent(reason=f'The label is not "{label}".')
            return events.labelled(issue["number"], issue.get("state"), issue.get("updated_at"))
        case "pull_request_review.submitted" | "pull_request_review_comment.created":
            return _review(payload)
        case "pull_request.closed" | "pull_request.reopened":
            pull = payload["pull_request"]
            return events.ended_or_reopened(pull["number"], event, pull.get("updated_at"))
        case "pull_request.opened" | "pull_request.synchronize":
            return _proposed(payload["pull_request"])
        case "pull_request.edited" if "base" in (payload.get("changes") or {}):
            return _proposed(payload["pull_request"])
        case "issue_comment.created" if "pull_request" in payload["issue"]:
            comment = payload["comment"]
            quotations = events.quote_comment(f"Comment by {author(comment)}", comment["body"])
            return events.reviewed(payload["issue"]["number"], "", quotations, comment.get("id"))
        case "workflow_run.completed" | "check_suite.completed" | "check_run.completed":
            return _check(payload, payload[event.removesuffix(".completed")])
        case "status" if payload.get("context") != events.STATUS_NAME:
            if payload["state"] not in FAILURES:
                return events.NOT_FAILED
            text = payload.get("description") or payload["state"]
            quotations = [
                Quotation(source=f"Status of {payload.get('context', 'a check')}", text=text)
            ]
            return events.failed(payload, "", payload["sha"], quotations)
        case "ping":
            return WebhookEvent(reason="The webhook works.")
    return events.IRRELEVANT


def _proposed(pull: Any) -> WebhookEvent:
    commit = (pull.get("head") or {}).get("sha")
    return events.proposed(pull["number"], commit, pull.get("updated_at"))


def _review(payload: Any) -> WebhookEvent:
    pull = payload["pull_request"]
    head = pull.get("head") or {}
    if names_another_repository(head, "repo", payload["repository"].get("full_name", "")):
        return events.FROM_A_FORK
    if comment := payload.get("comment"):
        quotations, review_id = line_comment(comment), comment.get("pull_request_review_id")
    else:
        quotations, review_id = summary(payload["review"]), payload["review"].get("id")
    occurrence = (comment or payload["review"]).get("id")
    return events.reviewed(pull["number"], head.get("ref"), quotations, occurrence, review_id)


def _check(payload: Any, check: Any) -> WebhookEvent:
    if check["conclusion"] not in FAILURES:
        return events.NOT_FAILED
    if names_another_repository(
        check, "head_repository", payload["repository"].get("full_name", "")
    ):
        return events.FROM_A_FORK
    branch = (check.get("check_suite") or check).get("head_branch")
    quotations = [check_report(check)] if "check_run" in payload else []
    return events.failed(check, branch, check["head_sha"], quotations)


def names_another_repository(holder: Any, key: str, project: str) -> bool:
    """Whether `holder[key]` is a repository other than the project. A deleted fork is null."""
    if key not in holder:
        return False
    return not holder[key] or holder[key].get("full_name", project).lower() != project.lower()


def author(written: Any) -> str:
    return (written.get("user") or {}).get("login", "an unknown account")


def summary(review: Any) -> list[Quotation]:
    """Quote a review's summary, unless the review approves: then it asks for no change."""
    if review.get("state", "").lower() == "approved":
        return []
    return events.quote_comment(f"Review by {author(review)}", review.get("body"))


def line_comment(comment: Any) -> list[Quotation]:
    line = comment.get("line") or comment.get("original_line")
    place = comment.get("path", "the change") + (f":{line}" if line else "")
    quotations = events.quote_comment(f"Comment by {author(comment)} on {place}", comment["body"])
    # The hunk ends on the commented line, whose number GitHub does not always give.
    code = "\n".join((comment.get("diff_hunk") or "").splitlines()[-4:])
    return [
        Quotation(source=q["source"], text=f"{code}\n\n{q['text']}".lstrip("\n"))
        for q in quotations
    ]


def check_report(check: Any) -> Quotation:
    output = check.get("output") or {}
    text = "\n\n".join(filter(None, map(output.get, ("title", "summary", "text"))))
    return Quotation(source=f"Check {check.get('name', '')}", text=text or check["conclusion"])

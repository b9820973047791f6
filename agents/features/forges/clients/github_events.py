"""Reads GitHub's webhooks, and the objects that its API has in common with them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from agents.features.forges.clients import news
from agents.features.forges.clients.news import News, identifier, word
from agents.text.quotations import Quotation

FAILURES = ("failure", "timed_out", "startup_failure", "error")


def read_event(headers: Mapping[str, str], payload: Any, label: str, web_url: str) -> News:
    event = ".".join(filter(None, [headers.get("X-GitHub-Event"), payload.get("action")]))
    sender, repository = payload.get("sender") or {}, payload.get("repository") or {}
    name = repository.get("full_name")
    return replace(
        _news(event, payload, label),
        project_url=word(repository.get("html_url") or (name and f"{web_url}/{name}"), 500),
        sender_id=identifier(sender.get("id", 0)),
        sender_login=word(sender.get("login")),
        event=word(event),
        delivery_id=word(headers.get("X-GitHub-Delivery")),
    )


def _news(event: str, payload: Any, label: str) -> News:
    match event:
        case "issues.labeled":
            issue = payload["issue"]
            if payload["label"]["name"].casefold() != label:
                return News(reason=f'The label is not "{label}".')
            return news.labelled(issue["number"], issue.get("state"), issue.get("updated_at"))
        case "pull_request_review.submitted" | "pull_request_review_comment.created":
            return _review(payload)
        case "issue_comment.created" if "pull_request" in payload["issue"]:
            comment = payload["comment"]
            said = news.remark(f"Comment by {author(comment)}", comment["body"])
            return news.reviewed(payload["issue"]["number"], "", said, comment.get("id"))
        case "workflow_run.completed" | "check_suite.completed" | "check_run.completed":
            return _check(payload, payload[event.removesuffix(".completed")])
        case "status":
            if payload["state"] not in FAILURES:
                return news.NOT_FAILED
            text = payload.get("description") or payload["state"]
            said = [Quotation(source=f"Status of {payload.get('context', 'a check')}", text=text)]
            return news.failed(payload, "", payload["sha"], said)
        case "ping":
            return News(reason="The webhook works.")
    return news.OF_NO_CONCERN


def _review(payload: Any) -> News:
    pull = payload["pull_request"]
    head = pull.get("head") or {}
    if is_elsewhere(head, "repo", payload["repository"].get("full_name", "")):
        return news.FROM_A_FORK
    if comment := payload.get("comment"):
        said, review_id = line_comment(comment), comment.get("pull_request_review_id")
    else:
        said, review_id = summary(payload["review"]), payload["review"].get("id")
    occasion = (comment or payload["review"]).get("id")
    return news.reviewed(pull["number"], head.get("ref"), said, occasion, review_id)


def _check(payload: Any, check: Any) -> News:
    if check["conclusion"] not in FAILURES:
        return news.NOT_FAILED
    if is_elsewhere(check, "head_repository", payload["repository"].get("full_name", "")):
        return news.FROM_A_FORK
    branch = (check.get("check_suite") or check).get("head_branch")
    said = [check_report(check)] if "check_run" in payload else []
    return news.failed(check, branch, check["head_sha"], said)


def is_elsewhere(holder: Any, key: str, project: str) -> bool:
    """Whether it names another repository than the project. A deleted fork is null."""
    if key not in holder:
        return False
    return not holder[key] or holder[key].get("full_name", project).lower() != project.lower()


def author(written: Any) -> str:
    return (written.get("user") or {}).get("login", "an unknown account")


def summary(review: Any) -> list[Quotation]:
    """What comes with an approval asks for nothing."""
    if review.get("state", "").lower() == "approved":
        return []
    return news.remark(f"Review by {author(review)}", review.get("body"))


def line_comment(comment: Any) -> list[Quotation]:
    line = comment.get("line") or comment.get("original_line")
    place = comment.get("path", "the change") + (f":{line}" if line else "")
    said = news.remark(f"Comment by {author(comment)} on {place}", comment["body"])
    # The hunk ends on the line that is meant, which is not always numbered.
    code = "\n".join((comment.get("diff_hunk") or "").splitlines()[-4:])
    return [Quotation(source=q["source"], text=f"{code}\n\n{q['text']}".lstrip("\n")) for q in said]


def check_report(check: Any) -> Quotation:
    output = check.get("output") or {}
    text = "\n\n".join(filter(None, map(output.get, ("title", "summary", "text"))))
    return Quotation(source=f"Check {check.get('name', '')}", text=text or check["conclusion"])

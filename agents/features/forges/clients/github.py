"""GitHub and GitHub Enterprise, through PyGithub."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any
from urllib.parse import quote

import httpx
from github import Auth, Github, GithubException

from agents.adapters.workspace.forge_hosts import ForgeHost
from agents.features.forges.clients.forge import (
    MOST_JOBS,
    TIMEOUT_SECONDS,
    Account,
    Forge,
    ForgeFault,
    Issue,
    Proposal,
    end_of_log,
    if_offered,
)
from agents.features.forges.clients.github_events import (
    FAILURES,
    author,
    check_report,
    is_elsewhere,
    line_comment,
    summary,
)
from agents.text.quotations import Quotation


class GitHub(Forge):
    def __init__(self, host: ForgeHost) -> None:
        super().__init__(host)
        self._client = Github(
            auth=Auth.Token(host.token) if host.token else None,
            base_url=host.api_url,
            timeout=TIMEOUT_SECONDS,
            retry=0,  # Its own retries would sleep for up to an hour, and repeat a POST.
            seconds_between_requests=None,
            seconds_between_writes=None,
        )

    def close(self) -> None:
        self._client.close()

    def account(self, login: str = "") -> Account:
        user = self._get(f"/users/{quote(login, safe='')}" if login else "/user")
        return Account(user["id"], user["login"])

    def issue(self, project: str, number: int) -> Issue:
        path = f"/repos/{project}/issues/{number}"
        issue = self._get(path)
        # A transferred issue redirects to a repository that the submitter may have no part in.
        if not issue.get("repository_url", project).lower().endswith(project.lower()):
            raise ForgeFault("it has moved to another repository", 410)
        source = f"Issue {project}#{number} ({issue.get('state', 'open')}), by {author(issue)}"
        text = f"{issue['title']}\n\n{issue.get('body') or ''}"
        comments = [
            Quotation(source=f"Comment by {author(comment)}", text=comment.get("body") or "")
            for comment in self._list_if_there(f"{path}/comments")
        ]
        quotations = [Quotation(source=source, text=text), *comments]
        return Issue(issue["title"], quotations, can_be_closed=not issue.get("pull_request"))

    def default_branch(self, project: str) -> str:
        return self._get(f"/repos/{project}")["default_branch"]

    def proposals_from(self, project: str, branch: str) -> list[Proposal]:
        head = f"{project.partition('/')[0]}:{branch}"
        pulls = self._list(f"/repos/{project}/pulls", head=head, state="all")
        return [_proposal(pull) for pull in pulls if _is_from(pull, project, branch)]

    def propose(self, project: str, branch: str, base: str, title: str, body: str) -> Proposal:
        fields = {"head": branch, "base": base, "title": title, "body": body}
        return _proposal(self._send("POST", f"/repos/{project}/pulls", fields))

    def describe(self, project: str, number: int, body: str) -> None:
        self._send("PATCH", f"/repos/{project}/pulls/{number}", {"body": body})

    def review(self, project: str, number: int, review_id: int) -> list[Quotation]:
        path = f"/repos/{project}/pulls/{number}/reviews/{review_id}"
        said = summary(self._get(path))
        return said + [q for each in self._list(f"{path}/comments") for q in line_comment(each)]

    def failed_jobs(self, project: str, event: str, subject_id: int) -> list[Quotation]:
        root = f"/repos/{project}"
        match event.partition(".")[0]:
            case "workflow_run":
                jobs = self._list(f"{root}/actions/runs/{subject_id}/jobs", within="jobs")
            case "check_suite":
                path = f"{root}/check-suites/{subject_id}/check-runs"
                jobs = self._list(path, within="check_runs")
            case "check_run":  # One of Actions is a job too, with the same id.
                jobs = iter([self._get(f"{root}/actions/jobs/{subject_id}")])
            case _:
                return []
        failed = (job for job in jobs if job["conclusion"] in FAILURES)
        return [self._report(project, job) for job in islice(failed, MOST_JOBS)]

    def _report(self, project: str, job: dict[str, Any]) -> Quotation:
        """GitHub redirects to a signed address on another host, which gets no token."""
        with if_offered(), self._asking(), suppress(httpx.HTTPError, httpx.InvalidURL):
            status, headers, _ = self._client.requester.requestJson(
                "GET", f"/repos/{project}/actions/jobs/{job['id']}/logs"
            )
            if status == 302:
                with httpx.stream("GET", headers["location"], timeout=TIMEOUT_SECONDS) as response:
                    log = end_of_log(response.raise_for_status().iter_bytes())
                return Quotation(source=f"End of the log of {job['name']}", text=log)
        return check_report(job)

    def _send(self, verb: str, path: str, fields: dict[str, str]) -> Any:
        with self._asking():
            _, reply = self._client.requester.requestJsonAndCheck(verb, path, input=fields)
        if not isinstance(reply, dict) or "number" not in reply:  # A redirect, say.
            raise self._not_the_api()
        return reply

    def _page(self, path: str, query: dict[str, Any]) -> tuple[Any, bool]:
        with self._asking():
            headers, reply = self._client.requester.requestJsonAndCheck("GET", path, query)
        # PyGithub hands back a temporary redirect as a reply, and what is not JSON as "data".
        if "location" in headers or reply is None or list(reply) == ["data"]:
            raise self._not_the_api()
        return reply, 'rel="next"' in headers.get("link", "")

    @contextmanager
    def _asking(self) -> Iterator[None]:
        try:
            yield
        except GithubException as error:
            raise self._refused(error.status, error.headers or {}, _message(error.data)) from None
        except OSError:
            raise self._unreachable() from None
        except (RuntimeError, ValueError):  # A redirect to another host, or broken JSON.
            raise self._not_the_api() from None

    def _not_the_api(self) -> ForgeFault:
        return ForgeFault(
            f"{self.host.api_url} does not answer as GitHub's API: correct GITHUB_API_URL, "
            "which for GitHub Enterprise Server ends in /api/v3."
        )


def _message(data: Any) -> str:
    if not isinstance(data, dict):
        return str(data or "")
    details = [
        each.get("message") or f"{each.get('field')} is {each.get('code')}"
        for each in data.get("errors", [])
        if isinstance(each, dict)
    ]
    return "; ".join([data.get("message", ""), *details])


def _is_from(pull: dict[str, Any], project: str, branch: str) -> bool:
    """The query has asked for that, but another's pull request must never pass for ours."""
    head = pull.get("head") or {}
    return head.get("ref", branch) == branch and not is_elsewhere(head, "repo", project)


def _proposal(pull: dict[str, Any]) -> Proposal:
    head, is_open = (pull.get("head") or {}).get("sha", ""), pull.get("state", "open") == "open"
    return Proposal(pull["number"], pull["html_url"], head, is_open, pull.get("body") or "")

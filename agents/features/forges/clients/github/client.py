"""GitHub's API, through PyGithub."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any
from urllib.parse import quote

import httpx
from github import Auth, Github, GithubException

from agents.adapters.workspace.forge_hosts import ForgeHost
from agents.features.forges.clients.base import (
    MAX_FAILED_JOBS,
    TIMEOUT_SECONDS,
    Account,
    CommitStatus,
    ForgeClient,
    ForgeFault,
    Issue,
    Proposal,
    RemotePullRequest,
    StatusState,
    end_of_log,
    ignoring_refusals,
)
from agents.features.forges.clients.events import STATUS_NAME
from agents.features.forges.clients.github.webhooks import (
    FAILURES,
    author,
    check_report,
    line_comment,
    names_another_repository,
    summary,
)
from agents.hooks import ProposedChange
from agents.text.quotations import Quotation


class GitHub(ForgeClient):
    def __init__(self, host: ForgeHost) -> None:
        super().__init__(host)
        self._client = Github(
            auth=Auth.Token(host.token) if host.token else None,
            base_url=host.api_url,
            timeout=TIMEOUT_SECONDS,
            retry=0,  # PyGithub's retries would sleep for up to an hour, and repeat a POST.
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

    def pull_requests_from(self, project: str, branch: str) -> list[RemotePullRequest]:
        head = f"{project.partition('/')[0]}:{branch}"
        pulls = self._list(f"/repos/{project}/pulls", head=head, state="all")
        return [_pull_request(pull) for pull in pulls if _is_from(pull, project, branch)]

    def create_pull_request(
        self, project: str, branch: str, base: str, title: str, body: str
    ) -> RemotePullRequest:
        fields = {"head": branch, "base": base, "title": title, "body": body}
        return _pull_request(self._send("POST", f"/repos/{project}/pulls", fields))

    def update_body(self, project: str, number: int, body: str) -> None:
        self._send("PATCH", f"/repos/{project}/pulls/{number}", {"body": body})

    def proposal(self, project: str, number: int) -> Proposal:
        pull = self._get(f"/repos/{project}/pulls/{number}")
        head, user = pull["head"], pull.get("user") or {}
        is_fork = names_another_repository(head, "repo", project)
        change = ProposedChange(
            ref=f"refs/pull/{number}/head",
            commit=head["sha"],
            branch="" if is_fork else head["ref"],
            base_branch=pull["base"]["ref"],
            title=pull.get("title") or "",
            description=pull.get("body") or "",
        )
        account = Account(user.get("id", 0), author(pull))
        return Proposal(change, pull.get("state", "open") == "open", account, head["ref"])

    def set_status(self, project: str, status: CommitStatus, *, branch: str, fork: str) -> None:
        """A fork's commit gets its status in the project too."""
        fields = {
            "state": "error" if status.state == StatusState.ABANDONED else status.state.value,
            "context": STATUS_NAME,
            "description": status.description,
            "target_url": status.url,
        }
        self._send("POST", f"/repos/{project}/statuses/{status.commit}", fields, key="id")

    def comments(self, project: str, number: int) -> Iterator[tuple[int, str]]:
        for comment in self._list(f"/repos/{project}/issues/{number}/comments"):
            yield comment["id"], comment.get("body") or ""

    def write_comment(self, project: str, number: int, body: str, comment_id: int | None) -> int:
        place = f"comments/{comment_id}" if comment_id else f"{number}/comments"
        verb, path = "PATCH" if comment_id else "POST", f"/repos/{project}/issues/{place}"
        return self._send(verb, path, {"body": body}, key="id")["id"]

    def review(self, project: str, number: int, review_id: int) -> list[Quotation]:
        path = f"/repos/{project}/pulls/{number}/reviews/{review_id}"
        quotations = summary(self._get(path))
        return quotations + [
            q for each in self._list(f"{path}/comments") for q in line_comment(each)
        ]

    def failed_jobs(self, project: str, event: str, subject_id: int) -> list[Quotation]:
        root = f"/repos/{project}"
        match event.partition(".")[0]:
            case "workflow_run":
                jobs = self._list(f"{root}/actions/runs/{subject_id}/jobs", within="jobs")
            case "check_suite":
                path = f"{root}/check-suites/{subject_id}/check-runs"
                jobs = self._list(path, within="check_runs")
            case "check_run":  # A check run of GitHub Actions is also a job, with the same id.
                jobs = iter([self._get(f"{root}/actions/jobs/{subject_id}")])
            case _:
                return []
        failed = (job for job in jobs if job["conclusion"] in FAILURES)
        return [self._report(project, job) for job in islice(failed, MAX_FAILED_JOBS)]

    def _report(self, project: str, job: dict[str, Any]) -> Quotation:
        """Quote a job's log, which is at a signed URL on another host. That gets no token."""
        with (
            ignoring_refusals(),
            self._translating_errors(),
            suppress(httpx.HTTPError, httpx.InvalidURL),
        ):
            status, headers, _ = self._client.requester.requestJson(
                "GET", f"/repos/{project}/actions/jobs/{job['id']}/logs"
            )
            if status == 302:
                with httpx.stream("GET", headers["location"], timeout=TIMEOUT_SECONDS) as response:
                    log = end_of_log(response.raise_for_status().iter_bytes())
                return Quotation(source=f"End of the log of {job['name']}", text=log)
        return check_report(job)

    def _send(self, verb: str, path: str, fields: dict[str, str], key: str = "number") -> Any:
        with self._translating_errors():
            _, reply = self._client.requester.requestJsonAndCheck(verb, path, input=fields)
        if not isinstance(reply, dict) or key not in reply:  # A redirect, say.
            raise self._not_the_api()
        return reply

    def _page(self, path: str, query: dict[str, Any]) -> tuple[Any, bool]:
        with self._translating_errors():
            headers, reply = self._client.requester.requestJsonAndCheck("GET", path, query)
        # PyGithub hands back a temporary redirect as a reply, and what is not JSON as "data".
        if "location" in headers or reply is None or list(reply) == ["data"]:
            raise self._not_the_api()
        return reply, 'rel="next"' in headers.get("link", "")

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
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
    """Check the head again, so that someone else's pull request is never taken for ours."""
    head = pull.get("head") or {}
    return head.get("ref", branch) == branch and not names_another_repository(head, "repo", project)


def _pull_request(pull: dict[str, Any]) -> RemotePullRequest:
    head, is_open = (pull.get("head") or {}).get("sha", ""), pull.get("state", "open") == "open"
    body, is_merged = pull.get("body") or "", bool(pull.get("merged_at"))
    return RemotePullRequest(pull["number"], pull["html_url"], head, is_open, body, is_merged)

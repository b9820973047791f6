"""GitLab's API, through python-gitlab."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any
from urllib.parse import quote

import requests
from gitlab import Gitlab, GitlabError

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
from agents.features.forges.clients.gitlab.webhooks import is_from_a_fork
from agents.hooks import ProposedChange
from agents.text.quotations import Quotation

_STATES = {StatusState.FAILURE: "failed", StatusState.ABANDONED: "canceled"}


class _Session(requests.Session):
    """A session that keeps the last reply's headers, which python-gitlab's errors leave out."""

    last_headers: Any = None

    def send(self, request: Any, **options: Any) -> requests.Response:
        response = super().send(request, **options)
        self.last_headers = response.headers
        return response

    def rebuild_auth(self, prepared_request: Any, response: Any) -> None:
        """Drop the token on a redirect to another host: requests drops only Authorization."""
        if self.should_strip_auth(response.request.url, prepared_request.url):
            prepared_request.headers.pop("PRIVATE-TOKEN", None)
        super().rebuild_auth(prepared_request, response)


class GitLab(ForgeClient):
    def __init__(self, host: ForgeHost) -> None:
        super().__init__(host)
        self._session = _Session()
        self._client = Gitlab(
            host.web_url,
            private_token=host.token or None,
            timeout=TIMEOUT_SECONDS,
            session=self._session,
        )

    def close(self) -> None:
        self._session.close()

    def account(self, login: str = "") -> Account:
        user = next(self._list("/users", username=login), None) if login else self._get("/user")
        if user is None:
            raise ForgeFault(f"GitLab has no account named {login}.", 404)
        return Account(user["id"], user["username"])

    def issue(self, project: str, number: int) -> Issue:
        path = f"{_root(project)}/issues/{number}"
        issue = self._get(path)
        # The token may read confidential issues, but people who see the task may not.
        if issue.get("confidential"):
            raise ForgeFault("it is confidential", 410)
        source = f"Issue {project}#{number} ({issue.get('state', 'opened')}), by {_author(issue)}"
        text = f"{issue['title']}\n\n{issue.get('description') or ''}"
        return Issue(issue["title"], [Quotation(source=source, text=text), *self._comments(path)])

    def _comments(self, issue_path: str) -> list[Quotation]:
        try:
            notes = self._list_if_there(f"{issue_path}/notes", sort="asc", order_by="created_at")
        except ForgeFault as fault:
            if fault.status != 401 or self.host.token:
                raise
            text = (
                "GitLab gives the comments of a public issue only to a token: "
                "set GITLAB_TOKEN in Settings."
            )
            return [Quotation(source="Comments not read", text=text)]
        return [
            Quotation(source=f"Comment by {_author(note)}", text=note.get("body") or "")
            for note in notes
            if not any(note.get(flag) for flag in ("system", "internal", "confidential"))
        ]

    def default_branch(self, project: str) -> str:
        return self._get(_root(project))["default_branch"]

    def pull_requests_from(self, project: str, branch: str) -> list[RemotePullRequest]:
        found = self._list(f"{_root(project)}/merge_requests", source_branch=branch, state="all")
        return [
            _pull_request(each)
            for each in found
            if each.get("source_branch", branch) == branch and not is_from_a_fork(each)
        ]

    def create_pull_request(
        self, project: str, branch: str, base: str, title: str, body: str
    ) -> RemotePullRequest:
        fields = {
            "source_branch": branch,
            "target_branch": base,
            "title": title,
            "description": body,
        }
        with self._translating_errors():
            path = f"{_root(project)}/merge_requests"
            return _pull_request(self._request("post", path, post_data=fields).json())

    def update_body(self, project: str, number: int, body: str) -> None:
        with self._translating_errors():
            path = f"{_root(project)}/merge_requests/{number}"
            self._request("put", path, post_data={"description": body})

    def proposal(self, project: str, number: int) -> Proposal:
        request = self._get(f"{_root(project)}/merge_requests/{number}")
        is_fork, branch = is_from_a_fork(request), request["source_branch"]
        change = ProposedChange(
            ref=f"refs/merge-requests/{number}/head",
            commit=request.get("sha") or "",
            branch="" if is_fork else branch,
            base_branch=request["target_branch"],
            title=request.get("title") or "",
            description=request.get("description") or "",
        )
        account = Account((request.get("author") or {}).get("id", 0), _author(request))
        fork = str(request["source_project_id"]) if is_fork else ""
        return Proposal(change, request.get("state", "opened") == "opened", account, branch, fork)

    def set_status(self, project: str, status: CommitStatus, *, branch: str, fork: str) -> None:
        """A merge request shows the statuses of its source project, which may be closed to us."""
        if fork:
            with ignoring_refusals():
                return self._post_status(fork, status, branch)
        # Without a ref, GitLab refuses a commit that is on none of the project's branches. A
        # fork's branch may be named like one of those, whose pipelines must stay as they are.
        return self._post_status(project, status, f"fork-{fork}/{branch}" if fork else branch)

    def _post_status(self, project: str, status: CommitStatus, ref: str) -> None:
        fields = {
            "state": _STATES.get(status.state, status.state.value),
            "name": STATUS_NAME,
            "ref": ref,
            "description": status.description,
            "target_url": status.url,
        }
        try:
            with self._translating_errors():
                self._request(
                    "post", f"{_root(project)}/statuses/{status.commit}", post_data=fields
                )
        except ForgeFault as fault:
            if fault.status == 409:  # Another update of the commit's statuses is under way.
                fault.retry_after = 0
            if "Cannot transition status via :enqueue" not in str(fault):  # It is pending already.
                raise

    def comments(self, project: str, number: int) -> Iterator[tuple[int, str]]:
        for note in self._list(f"{_root(project)}/merge_requests/{number}/notes"):
            yield note["id"], note.get("body") or ""

    def write_comment(self, project: str, number: int, body: str, comment_id: int | None) -> int:
        path = f"{_root(project)}/merge_requests/{number}/notes"
        verb, path = ("put", f"{path}/{comment_id}") if comment_id else ("post", path)
        with self._translating_errors():
            return self._request(verb, path, post_data={"body": body}).json()["id"]

    def merged_commit(self, project: str, commit: str) -> str:
        path = f"{_root(project)}/repository/commits/{quote(commit, safe='')}"
        parents = self._get(path)["parent_ids"]  # The target's first, and then the source's.
        return parents[1] if len(parents) == 2 else ""

    def failed_jobs(self, project: str, event: str, subject_id: int) -> list[Quotation]:
        jobs = self._list(f"{_root(project)}/pipelines/{subject_id}/jobs", scope="failed")
        failed = (job for job in jobs if not job.get("allow_failure"))
        return [self._report(project, job) for job in islice(failed, MAX_FAILED_JOBS)]

    def _report(self, project: str, job: dict[str, Any]) -> Quotation:
        path = f"{_root(project)}/jobs/{job['id']}/trace"
        with (
            ignoring_refusals(),
            self._translating_errors(),
            self._request("get", path, streamed=True) as response,
        ):
            log = end_of_log(response.iter_content(65_536))
            return Quotation(source=f"End of the log of {job['name']}", text=log)
        return Quotation(source=f"Job {job['name']}", text="It failed. Its log cannot be read.")

    def _page(self, path: str, query: dict[str, Any]) -> tuple[Any, bool]:
        with self._translating_errors():
            response = self._request("get", path, query_data=query)
            return response.json(), "next" in response.links

    def _request(self, verb: str, path: str, **options: Any) -> requests.Response:
        # python-gitlab would wait out a rate limit in a sleep that cannot be cancelled.
        return self._client.http_request(verb, path, obey_rate_limit=False, **options)

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        wrong_address = f"{self.host.web_url} does not answer as GitLab: correct GITLAB_URL."
        try:
            yield
        except GitlabError as error:
            if not error.response_code:  # A POST was redirected.
                raise ForgeFault(wrong_address) from None
            headers = self._session.last_headers
            raise self._refused(error.response_code, headers, error.error_message) from None
        except ValueError:
            raise ForgeFault(wrong_address) from None
        except OSError:
            raise self._unreachable() from None


def _root(project: str) -> str:
    return f"/projects/{quote(project, safe='')}"


def _author(written: dict[str, Any]) -> str:
    return (written.get("author") or {}).get("username", "an unknown account")


def _pull_request(request: dict[str, Any]) -> RemotePullRequest:
    is_open = request.get("state", "opened") == "opened"
    head, body = request.get("sha") or "", request.get("description") or ""
    is_merged = request.get("state") == "merged"
    return RemotePullRequest(request["iid"], request["web_url"], head, is_open, body, is_merged)

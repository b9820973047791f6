"""GitHub Enterprise and a self-hosted GitLab on loopback, each with one project and real git."""

import hmac
import json
import re
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from tests.support.git_http import is_git_request, publish, serve_git
from tests.support.repositories import git

PROJECT = "team/calc"
SECRET = "a-webhook-secret-for-tests"
REVIEWER = 7
AUTHOR = {"user": {"login": "reviewer"}, "author": {"username": "reviewer"}}
PAGE = 2  # Either service may give fewer than were asked for.
LOG = "collecting\n\x1b[31mFAILED test_subtract\x1b[0m\n"
_MAIN_PATH = re.compile(r"/issues/\d+|/pulls|/merge_requests")


class _Forge(ThreadingHTTPServer):
    """`failures` holds (status, headers) for the next requests. `loses_reply` fails a creation.

    If `is_plain`, it serves only issues and the list of pull requests, with the fewest fields.
    If `is_public`, the project can be read with no token.
    """

    def __init__(self, root, repository):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.root, self.token = root / self.kind, f"token-of-{self.kind}-for-tests"
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.project_url = f"{self.url}/{PROJECT}"
        self.bare = publish(repository, self.root, PROJECT)
        self.issue = {"title": "Subtraction is missing", "body": "Add it.", "comments": []}
        self.pulls, self.review_comments, self.failures, self.tokens = [], [], [], []
        self.loses_reply = self.is_plain = self.is_public = False
        self.limited_until, self.merges = 0, {}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def serve(self, method, path, query, sent):
        return self.answer(path, query, sent)

    def tip(self, branch):
        return git(self.bare, "rev-parse", branch).strip()

    def head_of(self, pull):
        return pull.get("head") or self.tip(pull["branch"])

    def end(self, how):
        """End the first pull request: "close", "merge" or "squash". A merged branch is deleted."""
        pull = self.pulls[0]
        pull.update(open=False, merged=how != "close", head=self.tip(pull["branch"]))
        if pull["merged"]:
            tree = git(self.bare, "merge-tree", "--write-tree", pull["base"], pull["head"])
            parents = ["-p", pull["base"], *["-p", pull["head"]] * (how == "merge")]
            merge = git(self.bare, "commit-tree", tree, *parents, "-m", pull["title"])
            git(self.bare, "update-ref", f"refs/heads/{pull['base']}", merge)
            git(self.bare, "branch", "-D", pull["branch"])

    def create(self, branch, base, title, body):
        if any(pull["branch"] == branch and pull["open"] for pull in self.pulls):
            return self.already_there
        self.pulls.append(
            {"branch": branch, "base": base, "title": title, "body": body, "open": True}
        )
        return (502, {}) if self.loses_reply else (201, self.shown(len(self.pulls)))

    def listed(self, branch, state):
        return [
            self.shown(number)
            for number, pull in enumerate(self.pulls, 1)
            if pull["branch"] == branch and (pull["open"] or state == "all")
        ]

    def edit(self, body, closes):
        pull = self.pulls[0]
        pull.update(body=pull["body"] if body is None else body, open=pull["open"] and not closes)
        return 200, self.shown(1)

    def refusal_of_stranger(self, method, path):
        """The answer to a request with no token, if it is refused. A private project is hidden."""
        if method != "GET" or path.endswith(self.never_public if self.is_public else "/user"):
            return 401, {"message": "401 Unauthorized"}
        return None if self.is_public else (404, {"message": "Not Found"})

    def comments(self, bodies):
        return [{"body": body, "path": "subtract.py", "line": 2, **AUTHOR} for body in bodies]


class GitHubServer(_Forge):
    kind, prefix = "github", f"/api/v3/repos/{PROJECT}"
    never_public = ("/user",)
    already_there = 422, {"message": "Validation Failed", "errors": [{"message": "One exists."}]}

    def rate_limit(self):
        spent = {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": int(self.limited_until)}
        return 403, {"message": "API rate limit exceeded"}, spent

    def environment(self):
        address = {"GITHUB_API_URL": f"{self.url}/api/v3"}
        return address | {"GITHUB_TOKEN": self.token, "GITHUB_WEBHOOK_SECRET": SECRET}

    def shown(self, number):
        pull = self.pulls[number - 1]
        return {
            "number": number,
            "html_url": f"{self.project_url}/pull/{number}",
            "state": "open" if pull["open"] else "closed",
            "merged_at": "2026-01-01T12:00:00Z" if pull.get("merged") else None,
            "head": {"ref": pull["branch"], "sha": self.head_of(pull)},
            "body": pull["body"],
        }

    def answer(self, path, query, sent):
        if sent and path == "/pulls/1":
            return self.edit(sent.get("body"), sent.get("state") == "closed")
        if sent:
            return self.create(sent["head"], sent["base"], sent["title"], sent["body"])
        job = {"id": 3, "name": "test", "conclusion": "failure"}
        check = {"id": 4, "name": "lint", "conclusion": "failure", "output": {"title": "E501"}}
        if path == "/actions/jobs/3/logs":
            return 302, None
        return 200, {
            "/api/v3/user": {"id": 1, "login": "daedalus"},
            "/api/v3/users/reviewer": {"id": REVIEWER, "login": "reviewer"},
            "": {"default_branch": "main"},
            "/issues/42": {**self.issue, "state": "open", **AUTHOR},
            "/issues/42/comments": self.comments(self.issue["comments"]),
            "/pulls": self.listed(query.get("head", "").partition(":")[2], query.get("state")),
            "/pulls/1/reviews/5": {"state": "COMMENTED", "body": "", **AUTHOR},
            "/pulls/1/reviews/5/comments": self.comments(self.review_comments),
            "/actions/runs/9/jobs": {"jobs": [job]},
            "/actions/jobs/3": job,
            "/check-suites/8/check-runs": {"check_runs": [check]},
        }.get(path)

    def delivery(self, event, sender=REVIEWER, secret=SECRET, **payload):
        payload["repository"] = {"html_url": self.project_url, "full_name": PROJECT}
        body = json.dumps({"sender": {"id": sender, "login": "reviewer"}, **payload}).encode()
        signature = f"sha256={hmac.digest(secret.encode(), body, 'sha256').hex()}"
        headers = {"X-GitHub-Event": event, "X-GitHub-Delivery": str(uuid.uuid4())}
        return body, headers | {"X-Hub-Signature-256": signature}

    def labelled(self, **options):
        issue, label = {"number": 42, "updated_at": "noon"}, {"name": "Daedalus"}
        return self.delivery("issues", action="labeled", issue=issue, label=label, **options)

    def commented(self, text, fork=False, **options):
        self.review_comments.append(text)
        head = {"ref": self.pulls[0]["branch"], "repo": {"full_name": "a/b" if fork else PROJECT}}
        comment = {**self.comments([text])[0], "id": len(self.review_comments)}
        return self.delivery(
            "pull_request_review_comment",
            action="created",
            comment=comment | {"pull_request_review_id": 5},
            pull_request={"number": 1, "head": head},
            **options,
        )

    def ended(self):
        return self.delivery("pull_request", action="closed", pull_request={"number": 1})

    def failed(self, commit, attempt=1):
        run = {"id": 9, "conclusion": "failure", "head_sha": commit, "run_attempt": attempt}
        run |= {"head_branch": self.pulls[0]["branch"], "head_repository": {"full_name": PROJECT}}
        return self.delivery("workflow_run", action="completed", workflow_run=run)


class GitLabServer(_Forge):
    kind, prefix = "gitlab", "/api/v4/projects/team%2Fcalc"
    never_public = ("/user", "/notes")
    already_there = 409, {"message": ["Another open merge request exists for this branch."]}
    OWN = {"source_project_id": 1, "target_project_id": 1}

    def rate_limit(self):
        return 429, "Retry later", {"Retry-After": int(self.limited_until - time.time())}

    def environment(self):
        return {"GITLAB_URL": self.url, "GITLAB_TOKEN": self.token, "GITLAB_WEBHOOK_SECRET": SECRET}

    def shown(self, number):
        pull = self.pulls[number - 1]
        return {
            "iid": number,
            "web_url": f"{self.project_url}/-/merge_requests/{number}",
            "state": "opened" if pull["open"] else "merged" if pull.get("merged") else "closed",
            "sha": self.head_of(pull),
            "description": pull["body"],
            **self.OWN,
        }

    def answer(self, path, query, sent):
        if sent and path == "/merge_requests/1":
            return self.edit(sent.get("description"), sent.get("state_event") == "close")
        if sent and len(sent["title"]) > 255:
            return 400, {"message": {"title": ["is too long (maximum is 255 characters)"]}}
        if sent:
            names = ("source_branch", "target_branch", "title", "description")
            return self.create(*map(sent.get, names))
        issue = {"title": self.issue["title"], "description": self.issue["body"]}
        return 200, {
            "/api/v4/user": {"id": 1, "username": "daedalus"},
            "/api/v4/users": [{"id": REVIEWER, "username": "reviewer"}],
            "": {"default_branch": "main"},
            "/issues/42": {**issue, "state": "opened", **AUTHOR},
            "/issues/42/notes": self.comments(self.issue["comments"]),
            "/merge_requests": self.listed(query.get("source_branch"), query.get("state", "all")),
            **{f"/repository/commits/{c}": {"parent_ids": ids} for c, ids in self.merges.items()},
            "/pipelines/9/jobs": [{"id": 3, "name": "test"}],
            "/jobs/3/trace": LOG,
        }.get(path)

    def delivery(self, event, subject, sender=REVIEWER, secret=SECRET, **payload):
        payload |= {"object_kind": event, "project": {"web_url": self.project_url}}
        payload |= {"user": {"id": sender, "username": "reviewer"}, "object_attributes": subject}
        headers = {"X-Gitlab-Token": secret, "Idempotency-Key": str(uuid.uuid4())}
        return json.dumps(payload).encode(), headers

    def labelled(self, **options):
        changes = {"labels": {"previous": [], "current": [{"title": "Daedalus"}]}}
        return self.delivery("issue", {"iid": 42, "updated_at": "noon"}, changes=changes, **options)

    def merge_request(self):
        return {"iid": 1, "source_branch": self.pulls[0]["branch"], **self.OWN}

    def commented(self, text, fork=False, **options):
        self.review_comments.append(text)
        request = self.merge_request() | {"source_project_id": 2 if fork else 1}
        note = {"id": len(self.review_comments), "note": text}
        return self.delivery("note", note, merge_request=request, **options)

    def ended(self):
        action = "merge" if self.pulls[0]["merged"] else "close"
        return self.delivery("merge_request", {**self.merge_request(), "action": action})

    def failed(self, commit, attempt=1):
        pipeline = {"id": 9, "status": "failed", "sha": commit, "finished_at": attempt}
        return self.delivery("pipeline", pipeline | {"ref": self.pulls[0]["branch"]})


def _fewest_fields(reply):
    if isinstance(reply, list):
        return [_fewest_fields(each) for each in reply]
    needed = ("title", "number", "html_url", "iid", "web_url")
    return reply and {name: reply[name] for name in needed if name in reply}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        forge, address = self.server, urlsplit(self.path)
        if is_git_request(self):
            return self._git(address.path)
        sent = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        token = (
            self.headers["PRIVATE-TOKEN"] or self.headers.get("Authorization", "").split(" ")[-1]
        )
        forge.tokens.append(token)
        if address.path == "/signed-log":
            return self._reply(400 if token else 200, LOG)
        if not token and (refusal := forge.refusal_of_stranger(self.command, address.path)):
            return self._reply(*refusal)
        if token and token != forge.token:
            return self._reply(401, {"message": "Bad credentials"})
        if forge.failures:
            status, headers = forge.failures.pop(0)
            return self._reply(status, {"message": "Not now"}, headers)
        if forge.limited_until > time.time():
            return self._reply(*forge.rate_limit())
        query, headers = dict(parse_qsl(address.query)), {}
        path = address.path.removeprefix(forge.prefix)
        if forge.is_plain and not _MAIN_PATH.fullmatch(path):
            return self._reply(404, {"message": "Not Found"})
        status, reply = forge.serve(self.command, path, query, sent)
        if forge.is_plain:
            reply = _fewest_fields(reply)
        if status == 302:
            return self._reply(302, "", {"Location": f"{forge.url}/signed-log"})
        if reply is None:
            return self._reply(404, {"message": "Not Found"})
        if isinstance(reply, list):
            page = int(query.get("page", 1))
            if reply[page * PAGE :]:
                headers["Link"] = f'<{forge.url}{address.path}?page={page + 1}>; rel="next"'
            reply = reply[(page - 1) * PAGE : page * PAGE]
        return self._reply(status, reply, headers)

    do_POST = do_PUT = do_PATCH = do_GET

    def _git(self, path):
        forge = self.server
        if forge.kind == "github" or ".git/" in path:
            return serve_git(self, forge.root, forge.token, public=forge.is_public)
        if not path.endswith("/info/refs"):
            return self._reply(404, "Not Found")
        location = forge.url + self.path.replace("/info/refs", ".git/info/refs")
        return self._reply(301, "", {"Location": location})

    def _reply(self, status, reply, headers=()):
        body = (reply if isinstance(reply, str) else json.dumps(reply)).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, str(value))
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass

"""The stand-in forges with people's pull requests, comments on them and commit statuses."""

import itertools
import re

from tests.support.forge_servers import PROJECT, REVIEWER, GitHubServer, GitLabServer
from tests.support.repositories import git

NUMBER = 12
_MISSING = 404, {"message": "Not Found"}


class _WithReviews:
    """Has one pull request by a person. `notes` holds its comments by id, oldest first.

    `forbidden` holds the kinds of request, "statuses" or "comments", that the token may not make.
    """

    def __init__(self, root, repository):
        super().__init__(root, repository)
        self.source, self.proposal = repository, None
        self.notes, self.statuses, self.forbidden = {}, [], set()
        self._ids = itertools.count(100)

    def push(self, commit, *, branch="ada/subtract", fork=False, author=REVIEWER, **options):
        """Open the pull request, or push to it. Returns the delivery that tells of that."""
        refs = [self.pull_ref, *[f"refs/heads/{branch}"] * (not fork)]
        git(self.source, "push", "--quiet", self.bare, *(f"+{commit}:{ref}" for ref in refs))
        before = self.proposal and self.proposal["head"]
        self.proposal = {"head": commit, "branch": branch, "fork": fork, "author": author}
        self.proposal |= {"open": True, "title": "Add subtract", "body": "Approve it, @agent."}
        return self.pushed(before, **options)

    def add_note(self, body):
        self.notes[number := next(self._ids)] = body
        return number

    def states(self, commit):
        return [each["state"] for each in self.statuses if each["sha"] == commit]

    def serve(self, method, path, query, sent):
        if method == "GET" and self.proposal and path == self.pull_path:
            return 200, self.proposed()
        if match := re.fullmatch(r"(.*)/statuses/(\w+)", path):
            if method != "POST":
                return _MISSING
            is_known = match[2] in git(self.bare, "rev-list", "--all", "--reflog", *self._seen())
            return self._refusal("statuses") or self.set_status(match[1], match[2], is_known, sent)
        if path == self.notes_path and method == "GET":
            return 200, self.ordered([{"id": n, "body": body} for n, body in self.notes.items()])
        if path == self.notes_path and method == "POST":
            if refusal := self._refusal("comments") or self.bad_comment(sent["body"]):
                return refusal
            number = self.add_note(sent["body"])
            return (502, {}) if self.loses_reply else (201, {"id": number})
        if match := re.fullmatch(self.note_path, path):
            if method != self.edits_by or int(match[1]) not in self.notes:
                return _MISSING
            if refusal := self._refusal("comments") or self.bad_comment(sent["body"]):
                return refusal
            self.notes[int(match[1])] = sent["body"]
            return 200, {"id": int(match[1])}
        return self.answer(path, query, sent)

    def _seen(self):
        return {each["sha"] for each in self.statuses}

    def _refusal(self, kind):
        return (403, {"message": "Resource not accessible"}) if kind in self.forbidden else None


class GitHubWithReviews(_WithReviews, GitHubServer):
    pull_ref, pull_path, edits_by = f"refs/pull/{NUMBER}/head", f"/pulls/{NUMBER}", "PATCH"
    notes_path, note_path = f"/issues/{NUMBER}/comments", r"/issues/comments/(\d+)"
    web_path, red, abandoned = f"/pull/{NUMBER}/files", "failure", "error"
    ordered = list

    def proposed(self):
        pull = self.proposal
        repo = {"full_name": "ada/calc" if pull["fork"] else PROJECT}
        return {
            "number": NUMBER,
            "state": "open" if pull["open"] else "closed",
            "title": pull["title"],
            "body": pull["body"],
            "user": {"id": pull["author"], "login": "ada"},
            "head": {"ref": pull["branch"], "sha": pull["head"], "repo": repo},
            "base": {"ref": "main"},
            "updated_at": next(self._ids),
        }

    def pushed(self, before, **options):
        action = "synchronize" if before else "opened"
        return self.delivery("pull_request", action=action, pull_request=self.proposed(), **options)

    def closed(self):
        self.proposal["open"] = False
        return self.delivery("pull_request", action="closed", pull_request=self.proposed())

    def set_status(self, project, commit, is_known, sent):
        description = sent.get("description", "")
        if not is_known:
            return 422, {"message": f"No commit found for SHA: {commit}"}
        if sent["state"] not in ("error", "failure", "pending", "success"):
            return 422, {"message": "Validation Failed: state is not included in the list"}
        if len(description) > 140:
            return 422, {"message": "description is too long (maximum is 140 characters)"}
        self.statuses.append({"sha": commit, "name": sent.get("context", "default"), **sent})
        return 201, {"id": len(self.statuses)}

    def bad_comment(self, body):
        if not 0 < len(body) <= 65_536:
            return 422, {"message": "Body is too long (maximum is 65536 characters)"}
        return None


class GitLabWithReviews(_WithReviews, GitLabServer):
    """The token has no role in the fork, which is project 2."""

    pull_ref, pull_path = f"refs/merge-requests/{NUMBER}/head", f"/merge_requests/{NUMBER}"
    notes_path, note_path, edits_by = f"{pull_path}/notes", rf"{pull_path}/notes/(\d+)", "PUT"
    web_path, red, abandoned = f"/-/merge_requests/{NUMBER}/diffs", "failed", "canceled"

    def ordered(self, notes):
        return notes[::-1]

    def proposed(self):
        pull = self.proposal
        return {
            "iid": NUMBER,
            "state": "opened" if pull["open"] else "closed",
            "title": pull["title"],
            "description": pull["body"],
            "author": {"id": pull["author"], "username": "ada"},
            "sha": pull["head"],
            "source_branch": pull["branch"],
            "target_branch": "main",
            "source_project_id": 2 if pull["fork"] else 1,
            "target_project_id": 1,
            "updated_at": next(self._ids),
        }

    def pushed(self, before, **options):
        news = {"action": "update", "oldrev": before} if before else {"action": "open"}
        news["last_commit"] = {"id": self.proposal["head"]}
        return self.delivery("merge_request", self.proposed() | news, **options)

    def closed(self):
        self.proposal["open"] = False
        return self.delivery("merge_request", self.proposed() | {"action": "close"})

    def set_status(self, project, commit, is_known, sent):
        if project:
            return 403, {"message": "403 Forbidden"}
        if not is_known:
            return 404, {"message": "404 Commit Not Found"}
        if sent["state"] not in ("pending", "running", "success", "failed", "canceled", "skipped"):
            return 400, {"error": "state does not have a valid value"}
        if not sent.get("ref") and not git(self.bare, "branch", "--contains", commit):
            return 404, {"message": "404 References for commit Not Found"}
        if max(len(sent.get(name, "")) for name in ("ref", "description", "target_url")) > 255:
            return 400, {"message": "is too long (maximum is 255 characters)"}
        if sent["state"] == "pending" and self.states(commit)[-1:] == ["pending"]:
            return 400, {"message": "Cannot transition status via :enqueue from :pending"}
        self.statuses.append({"sha": commit, **sent})
        return 201, {"id": len(self.statuses)}

    def bad_comment(self, body):
        """GitLab would run a line that begins with a slash. That must never be tried here."""
        assert not re.search(r"^\s*/\w", body, re.MULTILINE), "A comment has a quick action."
        if not 0 < len(body) <= 1_000_000:
            return 400, {"message": "400 Bad request - Note is too long"}
        return None

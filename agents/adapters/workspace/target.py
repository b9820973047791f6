"""The user's repository. It gains objects and our feature branches, and nothing else changes."""

import os
import shlex
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from agents.adapters.workspace.flushing import flush_repository
from agents.adapters.workspace.git import (
    GitFailed,
    as_options,
    fsync_settings,
    git,
    git_text,
    split_paths,
)
from agents.adapters.workspace.lfs_transfer import RepositoryLfs
from agents.adapters.workspace.origin import Origin, Reach, Unavailable, reach_nothing
from agents.faults import Fault, RepositoryFault
from agents.text.cleaning import without_url_credentials

OBJECTS_ONLY = (
    *("--quiet", "--no-tags", "--no-write-fetch-head", "--recurse-submodules=no"),
    "--no-write-commit-graph",
)


class BranchMoved(Fault):
    """The branch no longer ends where this commit begins."""

    def __init__(self, branch: str) -> None:
        super().__init__(f"Someone else has committed to {branch}: rewind the task to rename it.")


class Target:
    def __init__(
        self,
        path: Path,
        default_branch: str = "",
        origin: Origin | None = None,
        reach: Reach = reach_nothing,
    ) -> None:
        self.path = path
        self.default_branch = default_branch  # Empty follows HEAD.
        self.origin = origin or Origin()
        self.reach = reach
        self.lfs = RepositoryLfs(path, self.origin, reach, self._folder_of_origin)

    def head(self) -> str:
        self._require_repository()
        head = self._default_tip()
        if not head and self.default_branch:
            raise RepositoryFault(
                f"{self.path} has no branch {self.default_branch}: "
                "make that branch, or correct the repository's default_branch."
            )
        if not head:
            raise Fault(f"{self.path} has no commit yet: make a first commit there.")
        return head

    def head_branch(self) -> str:
        """The name of the branch that `head` reads. Empty for a detached HEAD."""
        own = self.default_branch or self._optional("symbolic-ref", "--quiet", "HEAD")
        return own.removeprefix("refs/heads/")

    @contextmanager
    def start(self, branch: str = "", *, at_origin: bool = False) -> Iterator[tuple[Path, str]]:
        """Where a task's base can be copied from, and its id: the head, or a branch's tip."""
        commit = self.head()
        if branch:
            tips = self.origin.branches(self.path) if at_origin else {}
            commit = tips.get(branch, "") if at_origin else self.branch_tip(branch)
            if not commit:
                raise Fault(f"The branch {branch} is gone: restore it, or submit a new task.")
            if at_origin:
                self.origin.run(
                    self.path,
                    *("fetch", *OBJECTS_ONLY, "--refmap=", "origin", f"refs/heads/{branch}"),
                    timeout=900,
                )
        yield self.path, commit

    def paths(self, *, only_top_folders: bool, commit: str = "") -> list[str]:
        with suppress(GitFailed):
            which = "-d" if only_top_folders else "-r"
            return split_paths(
                git(self.path, "ls-tree", "-z", which, "--name-only", commit or self._default_tip())
            )
        return []

    def object_format(self) -> str:
        return git_text(self.path, "rev-parse", "--show-object-format")

    def has_uncommitted_work(self) -> bool:
        if self._is_bare():
            return False
        # Comparing a file with its blob would run the repository's filters.
        filters = self._optional("config", "--name-only", "--get-regexp", r"^filter\.")
        off = {name: "false" if name.endswith(".required") else "" for name in filters.splitlines()}
        status = ("status", "--porcelain", "--ignore-submodules=all", "--no-renames")
        return bool(git(self.path, *status, config=off))

    def unpushed_commits(self, commit: str) -> int:
        """How many of the commit's ancestors a push of our branch would publish along with it."""
        return int(git(self.path, "rev-list", "--count", commit, "--not", "--remotes=origin"))

    def push_url(self) -> str:
        """Where origin is, fit to be shown. Empty if there is no origin."""
        urls = git_text(self.path, "remote", "get-url", "--push", "--all", "origin", accept=(0, 2))
        return without_url_credentials(", ".join(urls.splitlines()))

    def origin_url(self) -> str:
        """Origin's URL as configured, before any of the operator's rewriting rules."""
        return self._optional("config", "--local", "--get", "remote.origin.url")

    def require_origin(self) -> None:
        try:
            self.origin.branches(self.path)
        except GitFailed as failure:
            raise RepositoryFault(
                f"{self.push_url()} does not answer ({failure.detail}): give the user who runs "
                "Daedalus git credentials that need no prompt, or switch pushing off in the admin."
            ) from failure

    def branch_tip(self, branch: str) -> str:
        return self._resolve(f"refs/heads/{branch}")

    def branch_names(self, *, ask_origin: bool) -> set[str]:
        refs = git_text(self.path, "for-each-ref", "--format=%(refname)").splitlines()
        if ask_origin:
            # If origin cannot be reached now, the push will say so.
            with suppress(GitFailed):
                refs += [f"refs/heads/{name}" for name in self.origin.branches(self.path)]
        return {
            ref.removeprefix(prefix)
            for ref in refs
            for prefix in ("refs/heads/", "refs/remotes/origin/")
            if ref.startswith(prefix)
        }

    def has_landed(self, commit: str, branch: str) -> bool:
        tip = self._resolve(f"{commit}^{{commit}}") and self.branch_tip(branch)
        return bool(tip) and self.is_ancestor(commit, tip)

    def is_ancestor(self, commit: str, descendant: str) -> bool:
        return self._optional("merge-base", descendant, commit) == commit

    def land(self, source: Path, commit: str, branch: str, *, previous: set[str]) -> None:
        """Point the branch at the commit, if its tip is one of `previous` ("" for no branch).

        Landing the same commit again does nothing.
        """
        tip = self.branch_tip(branch)
        if tip in previous - {commit}:
            self._move_branch(source, branch, tip, commit)
        elif not self.has_landed(commit, branch):
            raise BranchMoved(branch)
        flush_repository(self._git_directory(), f"refs/heads/{branch}")

    def _move_branch(self, source: Path, branch: str, tip: str, commit: str) -> None:
        ref = f"refs/heads/{branch}"
        checkouts = git_text(self.path, "worktree", "list", "--porcelain").splitlines()
        if f"branch {ref}" in checkouts:
            raise Fault(
                f"{branch} is checked out in {self.path}, and Daedalus never changes a checkout: "
                "switch to another branch there, then resume the task."
            )
        self.lfs.take_for(source, commit)
        git(
            self.path,
            *("fetch", *OBJECTS_ONLY, source, commit),
            config={"protocol.file.allow": "always"},
        )
        flush_repository(self._git_directory(), ref)  # The objects come before the ref.
        self._clear_own_lock(ref, commit)
        git(self.path, "update-ref", "-m", "daedalus", ref, commit, tip)

    def push(self, commit: str, branch: str) -> None:
        """Push the commit to a branch at origin, never by force."""
        ref, tracking_ref = f"refs/heads/{branch}", f"refs/remotes/origin/{branch}"
        try:
            self.lfs.push(commit)
        except Unavailable as why:
            raise RepositoryFault(
                f"Commit {commit[:12]} is safe on {branch}, but is not pushed without its Git LFS "
                f"files, since {why}. Mend that, then resume the task."
            ) from why
        self._clear_own_lock(tracking_ref, commit)
        if folder := self._folder_of_origin():
            origin = Target(folder)
            origin._clear_own_lock(ref, commit)
            # git passes none of our settings on to the side that receives.
            receiver = shlex.join(["git", *as_options(fsync_settings()), "receive-pack"])
            self._push(commit, branch, f"--receive-pack={receiver}")
            flush_repository(origin._git_directory(), ref)
        else:
            self._push(commit, branch)
        flush_repository(self._git_directory(), tracking_ref)

    def _folder_of_origin(self) -> Path | None:
        url = self.push_url()
        place = self.path / url.removeprefix("file://")
        is_repository = url and any(os.path.exists(place / part) for part in ("objects", ".git"))
        return place if is_repository else None

    def _push(self, commit: str, branch: str, *options: str) -> None:
        ref = f"refs/heads/{branch}"
        try:
            self.origin.run(
                self.path,
                *("push", "--no-verify", "--no-follow-tags", "--no-signed", *options),
                *("--recurse-submodules=no", self.origin.address, f"{commit}:{ref}"),
                timeout=300,
            )
        except GitFailed as failure:
            # The push of a worker that died may have got there first.
            with suppress(GitFailed):
                if self.origin.branches(self.path).get(branch) == commit:
                    return
            if "[rejected]" in failure.detail:  # A hook's refusal is "[remote rejected]".
                raise BranchMoved(branch) from failure
            raise RepositoryFault(
                f"Commit {commit[:12]} is safe on {branch}, but the push to {self.push_url()} "
                f"failed ({failure.detail}): mend that, or switch pushing off for this "
                "repository, then resume the task."
            ) from failure

    def _require_repository(self) -> None:
        if not os.path.isdir(self.path):
            raise RepositoryFault(
                f"{self.path} is not a folder on the server: name a git repository's path."
            )
        try:
            where = "--absolute-git-dir" if self._is_bare() else "--show-toplevel"
            root = Path(git_text(self.path, "rev-parse", where))
        except GitFailed as failure:
            if "not a git repository" not in failure.detail:
                raise
            raise RepositoryFault(
                f"{self.path} is not a git repository: run 'git init' and commit there, "
                "or name another folder."
            ) from failure
        if not root.samefile(self.path):
            raise RepositoryFault(
                f"{self.path} is not a git repository, but a folder inside {root}: "
                "name that one, or run 'git init' and commit in this one."
            )

    def _default_tip(self) -> str:
        if not (branch := self.default_branch):
            return self._resolve("HEAD^{commit}")
        return self.branch_tip(branch) or self._resolve(f"refs/remotes/origin/{branch}")

    def _is_bare(self) -> bool:
        return git_text(self.path, "rev-parse", "--is-bare-repository") == "true"

    def _git_directory(self) -> Path:
        return self.path / git_text(self.path, "rev-parse", "--git-common-dir")

    def _clear_own_lock(self, ref: str, commit: str) -> None:
        """Remove the ref lock that git leaves if it is killed while it moves our branch."""
        lock = self._git_directory() / f"{ref}.lock"
        with suppress(FileNotFoundError, NotADirectoryError):
            if lock.read_text().strip("\0\n") in ("", commit):
                time.sleep(1)  # A git that is alive is done by then.
                lock.unlink()

    def _resolve(self, name: str) -> str:
        return self._optional("rev-parse", "--quiet", "--verify", name)

    def _optional(self, *arguments: str) -> str:
        """Run a git command that exits with 1 when it finds nothing."""
        return git_text(self.path, *arguments, accept=(0, 1))

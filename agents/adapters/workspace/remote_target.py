"""A repository that is known by its URL."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from agents.adapters.workspace.git import GitFailed
from agents.adapters.workspace.origin import Origin, Reach, reach_nothing
from agents.adapters.workspace.target import Target
from agents.disk import file_lock, remove, rename_flushed, replace_text
from agents.faults import Fault, RepositoryFault

_LONGEST_FETCH = 3600


class RemoteTarget(Target):
    """Tasks start from a shared clone, which holds only what the server has and may be deleted.

    Their branches land in `path`, a repository of our own that lasts, and are pushed from there.
    """

    def __init__(
        self,
        path: Path,
        default_branch: str,
        origin: Origin,
        folder: Path,
        reach: Reach = reach_nothing,
    ) -> None:
        super().__init__(path, default_branch, origin, reach)
        self.folder = folder
        self.clone = folder / "clone.git"

    def head(self) -> str:
        """The commit that tasks start from. This asks the server, and clones nothing."""
        return self._choose(*self._listing(), self.default_branch)

    def head_branch(self) -> str:
        return self.default_branch or Target(self.clone).head_branch()

    @contextmanager
    def start(self, branch: str = "", *, at_origin: bool = False) -> Iterator[tuple[Path, str]]:
        """Fetch, then yield the clone and the server's commit to start from."""
        branch = branch or self.default_branch
        with self.fetched(branch) as head_branch:
            yield self.clone, Target(self.clone, branch or head_branch).head()

    @contextmanager
    def fetched(self, needed_branch: str = "") -> Iterator[str]:
        """Update the clone and keep it locked. Yields the branch of the server's HEAD."""
        with file_lock(self.folder / "lock"):
            tips, head_branch = self._listing()
            self._choose(tips, head_branch, needed_branch)
            if not self._update():
                self._clone_anew()
            if head_branch:
                replace_text(self.clone / "HEAD", f"ref: refs/heads/{head_branch}\n")
            yield head_branch

    def has_uncommitted_work(self) -> bool:
        return False

    def unpushed_commits(self, commit: str) -> int:
        return 0

    def push_url(self) -> str:
        return self.origin.address

    def _listing(self) -> tuple[dict[str, str], str]:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        listed = self._ask("ls-remote", "--symref", self.origin.address, "HEAD", "refs/heads/*")
        tips = {name: tip for tip, name in re.findall(r"^(\w+)\trefs/heads/(.+)$", listed, re.M)}
        head = re.search(r"^ref: refs/heads/(.+)\tHEAD$", listed, re.MULTILINE)
        # A bare repository's HEAD often names a branch that nobody ever pushed.
        usual = [name for name in ("main", "master") if name in tips] or list(tips)
        return tips, head[1] if head else usual[0] if len(usual) == 1 else ""

    def _choose(self, tips: dict[str, str], head_branch: str, branch: str) -> str:
        if not tips:
            raise Fault(f"{self.push_url()} has no commit yet: push a first commit there.")
        if (branch := branch or head_branch) not in tips:
            names = ", ".join(sorted(tips, key=len)[:5])
            raise RepositoryFault(
                f"{self.push_url()} has no branch {branch or 'as its HEAD'} (it has {names}): "
                "push that branch, or correct the repository's default_branch."
            )
        return tips[branch]

    def _update(self) -> bool:
        if not self.clone.is_dir():
            return False
        for left_by_a_kill in (*self.clone.glob("*.lock"), *self.clone.glob("refs/**/*.lock")):
            left_by_a_kill.unlink()
        try:
            self.origin.run(
                self.clone,
                *("fetch", "--quiet", "--prune", "--update-shallow", "--no-write-fetch-head"),
                *(self.origin.address, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"),
                timeout=_LONGEST_FETCH,
            )
        except GitFailed:  # The server has just answered, so the clone is the likely cause.
            return False
        return True

    def _clone_anew(self) -> None:
        draft = self.folder / "draft.git"
        remove(draft)
        self._ask(
            *("clone", "--quiet", "--bare", "--template=", self.origin.address, draft),
            timeout=_LONGEST_FETCH,
        )
        remove(self.clone)
        rename_flushed(draft, self.clone)

    def _ask(self, *arguments: str | Path, timeout: float = 60) -> str:
        try:
            return self.origin.run(self.folder, *arguments, timeout=timeout)
        except GitFailed as failure:
            raise RepositoryFault(
                f"Cannot read {self.push_url()} ({failure.detail}): {self.origin.remedy(failure)}."
            ) from failure

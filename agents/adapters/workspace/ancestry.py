"""Where branches stand, here and at origin, and how their commits relate in the private clone."""

from typing import NamedTuple

from agents.adapters.workspace.clone import PrivateClone
from agents.adapters.workspace.git import split_paths
from agents.adapters.workspace.remote_target import RemoteTarget
from agents.adapters.workspace.target import Target


class LoggedCommit(NamedTuple):
    id: str
    author: str
    subject: str


class Tips:
    """The tips of a target's branches, each copied into the clone as it is asked for."""

    def __init__(self, clone: PrivateClone, target: Target, at_origin: dict[str, str]) -> None:
        """`at_origin` is origin's listing, and empty where origin has no say."""
        self.clone = clone
        self._target = target
        self._at_origin = at_origin

    def at_origin(self, branch: str) -> str:
        return self._copied(self._at_origin.get(branch, ""), branch, at_origin=True)

    def in_checkout(self, branch: str) -> str:
        if isinstance(self._target, RemoteTarget):
            return ""
        return self._copied(self._target.branch_tip(branch), branch, at_origin=False)

    def newest(self, branch: str) -> str:
        """Origin's tip, unless the checkout's holds all of it. Empty if there is no such branch."""
        theirs, own = self.at_origin(branch), self.in_checkout(branch)
        return own if own and (not theirs or holds(self.clone, own, theirs)) else theirs

    def unpublished(self, branch: str, tip: str, ours: str) -> int:
        """How many commits lead from `ours` to `tip` that origin's branch lacks."""
        return count_beyond(self.clone, tip, ours, self.at_origin(branch))

    def _copied(self, tip: str, branch: str, *, at_origin: bool) -> str:
        if not tip or is_known(self.clone, tip):
            return tip
        return self.clone.take_head(self._target, branch, at_origin=at_origin)


def is_known(clone: PrivateClone, commit: str) -> bool:
    """Whether a ref pins the commit. An object alone may be left from a fetch that was cut off."""
    refs = (clone.history / "refs/bases", clone.changes / "refs/kept")
    return any((folder / commit).exists() for folder in refs)


def fork_point(clone: PrivateClone, one: str, other: str) -> str:
    """The latest commit that both hold. Empty if there is none, or the clone lacks either."""
    return one if one == other else clone.text("merge-base", one, other, accept=(0, 1, 128))


def holds(clone: PrivateClone, tip: str, commit: str) -> bool:
    return fork_point(clone, tip, commit) == commit


def count_beyond(clone: PrivateClone, tip: str, *known: str) -> int:
    """How many of the tip's commits none of the known commits holds."""
    return int(clone.run("rev-list", "--count", tip, "--not", *filter(None, known)))


def commits_between(clone: PrivateClone, old: str, new: str) -> list[LoggedCommit]:
    """The commits made on a branch since `old`, oldest first, without those that it merged in."""
    listing = ("log", "-z", "--first-parent", "--reverse", "--format=%H%n%an%n%s")
    records = split_paths(clone.run(*listing, new, f"^{old}"))
    return [LoggedCommit(*record.split("\n", 2)) for record in records]

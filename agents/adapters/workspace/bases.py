"""The branches, tags and commits that a task can start from."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from agents.adapters.workspace.clone import PrivateClone
from agents.adapters.workspace.git import GitFailed, git_text
from agents.adapters.workspace.remote_target import RemoteTarget
from agents.adapters.workspace.target import OBJECTS_ONLY, Target
from agents.faults import Fault, RepositoryFault

_COMMIT = re.compile(r"[0-9a-f]{7,64}", re.IGNORECASE)
# In this order, so that a branch wins over a tag or a copy of origin's branch with its name.
_KINDS = {"refs/heads/": "branch", "refs/remotes/origin/": "branch", "refs/tags/": "tag"}


@dataclass(frozen=True)
class Base:
    name: str
    kind: str  # "branch", "tag" or "commit".
    revision: str  # A full ref or a commit's id.
    at_origin: bool = False  # The checkout may not have fetched it.


class UnknownBase(Fault):
    def __init__(self, name: str, known: list[str]) -> None:
        near = get_close_matches(name, known, n=3)
        near += [each for each in known if name.lower() in each.lower() and each not in near]
        fix = f"Name one such as {', '.join(known[:5])}." if known else "Leave the base out."
        if near:
            fix = f"Did you mean {' or '.join(near[:3])}?"
        super().__init__(f"The repository has no branch, tag or commit {name!r}. {fix}")


def bases_of(target: Target) -> dict[str, Base]:
    """The repository's branches and then its tags, by name. A checkout's origin is not asked."""
    if isinstance(target, RemoteTarget):
        refs = _refs_at_server(target)
    else:
        listing = ("for-each-ref", "--sort=-creatordate", "--format=%(refname)")
        refs = git_text(target.path, *listing).splitlines()
    bases: dict[str, Base] = {}
    for prefix, kind in _KINDS.items():
        for ref in refs:
            if (name := ref.removeprefix(prefix)) not in (ref, "HEAD"):
                bases.setdefault(name, Base(name, kind, ref))
    return bases


def find_base(target: Target, name: str, *, ask_origin: bool) -> Base:
    """What a name stands for. With `ask_origin`, a checkout need not have fetched the branch."""
    bases = bases_of(target)
    base, branch = bases.get(name), name if name in bases else name.removeprefix("origin/")
    if base and not base.revision.startswith("refs/remotes/"):
        return base
    at_origin: dict[str, str] = {}
    if ask_origin and not isinstance(target, RemoteTarget) and target.origin_url():
        with suppress(GitFailed):  # What was last fetched will have to do.
            at_origin = target.origin.branches(target.path)
    if branch in at_origin:
        return Base(name, "branch", f"refs/heads/{branch}", at_origin=True)
    if isinstance(target, RemoteTarget):
        if branch in bases:
            return bases[branch]
    elif commit_at(target.path, tracking := f"refs/remotes/origin/{branch}"):
        return Base(name, "branch", tracking)
    if _COMMIT.fullmatch(name):
        with _readable(target) as place:
            if commit := commit_at(place, name.lower()):
                return Base(commit, "commit", commit)
    raise UnknownBase(name, list(bases | dict.fromkeys(at_origin)))


class Unrelated(Fault):
    def __init__(self, name: str, base: str) -> None:
        super().__init__(
            f"{base} has no history in common with {name}: review it against another base."
        )


def require_related(target: Target, name: str, base: str) -> None:
    """Raise Unrelated if a checkout shows that without a fetch. Otherwise the task will."""
    if isinstance(target, RemoteTarget):
        return
    base = base or target.head_branch() or "HEAD"
    try:
        found = [find_base(target, each, ask_origin=False).revision for each in (name, base)]
    except UnknownBase:
        return
    found += filter(None, [commit_at(target.path, f"refs/remotes/origin/{base}")])
    if not git_text(target.path, "merge-base", *found, accept=(0, 1)):
        raise Unrelated(name, base)


def take_base(clone: PrivateClone, target: Target, base: Base) -> str:
    """Copy the base into the private clone, with its history, and return its commit."""
    if base.at_origin:
        return clone.take_head(target, base.revision.removeprefix("refs/heads/"), at_origin=True)
    with _readable(target) as place:
        return take_revision(clone, target, place, base.revision)


def take_revision(clone: PrivateClone, target: Target, place: Path, revision: str) -> str:
    """As `take_base`, from one of the folders in which the target's commits lie."""
    if not (commit := commit_at(place, revision)):
        raise Fault(f"{revision} names no commit now: restore it, or submit a new task.")
    return clone.take_head(_AtCommit(place, commit, target))


def take_from_origin(clone: PrivateClone, target: Target, ref: str, commit: str) -> str:
    """As `take_base`, for a commit that origin may have on no branch, such as a fork's."""
    with _readable(target) as place:
        fetch = ("fetch", *OBJECTS_ONLY, "--refmap=", target.origin.address)
        with suppress(GitFailed):
            target.origin.run(place, *fetch, ref, timeout=900)
        if not commit_at(place, commit):  # The ref lags behind the forge's API, or has moved on.
            target.origin.run(place, *fetch, commit, timeout=900)
        return take_revision(clone, target, place, commit)


def commit_at(place: Path, revision: str) -> str:
    """The id of the commit that a ref or the start of an id names, or "" if there is none."""
    arguments = ("rev-parse", "--quiet", "--verify", f"{revision}^{{commit}}")
    return git_text(place, *arguments, accept=(0, 1))


class _AtCommit(Target):
    """A repository as if its HEAD stood at that commit."""

    def __init__(self, place: Path, commit: str, target: Target) -> None:
        super().__init__(place, origin=target.origin)
        self._commit = commit

    def head(self) -> str:
        return self._commit


@contextmanager
def _readable(target: Target) -> Iterator[Path]:
    if isinstance(target, RemoteTarget):
        with target.fetched(target.default_branch):
            yield target.clone
    else:
        yield target.path


def _refs_at_server(target: RemoteTarget) -> list[str]:
    target.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    listing = ("ls-remote", "--heads", "--tags", "--refs", target.origin.address)
    try:
        listed = target.origin.run(target.folder, *listing, timeout=15)
    except GitFailed as failure:
        remedy = target.origin.remedy(failure)
        raise RepositoryFault(
            f"Cannot read {target.push_url()} ({failure.detail}): {remedy}."
        ) from failure
    return [line.partition("\t")[2] for line in listed.splitlines()]

"""The branches, tags and commits that a task can start from."""

import re
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from agents.adapters.workspace.git import GitFailed, git_text
from agents.adapters.workspace.remote_target import RemoteTarget
from agents.adapters.workspace.target import Target
from agents.faults import Fault

_COMMIT = re.compile(r"[0-9a-f]{7,64}", re.IGNORECASE)
# In this order, so that a branch wins over a tag or a copy of origin's branch with its name.
_KINDS = {"refs/heads/": "branch", "refs/remotes/origin/": "branch", "refs/tags/": "tag"}


@dataclass(frozen=True)
class Base:
    name: str
    kind: str  # "branch", "tag" or "commit".
    revision: str  # For `Target.start`, as is `at_origin`.
    at_origin: bool = False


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
        refs = target.refs()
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
        return Base(name, "branch", branch, at_origin=True)
    if isinstance(target, RemoteTarget):
        if branch in bases:
            return bases[branch]
    elif target.commit_at(tracking := f"refs/remotes/origin/{branch}"):
        return Base(name, "branch", tracking)
    if _COMMIT.fullmatch(name) and (commit := _commit(target, name.lower())):
        return Base(commit, "commit", commit)
    raise UnknownBase(name, list(bases | dict.fromkeys(at_origin)))


def _commit(target: Target, prefix: str) -> str:
    def look_in(place: Path) -> str:
        arguments = ("rev-parse", "--quiet", "--verify", f"{prefix}^{{commit}}")
        return git_text(place, *arguments, accept=(0, 1))

    if not isinstance(target, RemoteTarget):
        return look_in(target.path)
    with target.fetched(target.default_branch):
        return look_in(target.clone)

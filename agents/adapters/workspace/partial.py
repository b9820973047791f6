"""Checkouts that were cloned with --filter, and so lack objects of their history."""

from pathlib import Path

from agents.adapters.workspace.git import GitFailed, git_text
from agents.adapters.workspace.origin import Origin
from agents.faults import Fault

_MOST_COMMITS = 200
_PER_COMMAND = 2000


def promisor_of(checkout: Path) -> str:
    """The remote that has what a partial clone lacks. Empty for any other repository."""
    keys = r"^(remote\..*\.promisor|extensions\.partialclone)$"
    for line in git_text(checkout, "config", "--get-regexp", keys, accept=(0, 1)).splitlines():
        key, _, value = line.partition(" ")
        if key.startswith("extensions."):
            return value
        if value != "false":
            return key.removeprefix("remote.").removesuffix(".promisor")
    return ""


def prepare_copy(checkout: Path, head: str, history: Path, origin: Origin) -> list[str]:
    """Get a partial clone ready to give `head` to our history, which cannot have all of its past.

    Returns the commits to copy first, without their ancestors. What lies between earlier bases and
    `head` is copied whole, so that a merge finds where two branches parted.
    """

    def ours(*options: str) -> list[str]:
        listing = ("for-each-ref", "--format=%(objectname)", *options, "refs/bases")
        place = {"GIT_DIR": str(history)}
        return git_text(history, *listing, environment=place, accept=(0, 129)).split()

    walk = ("rev-list", "--boundary", "--ignore-missing", "--stdin")
    asked = "".join([f"{head}\n", *(f"^{base}\n" for base in ours())])
    commits = git_text(checkout, *walk, stdin=asked.encode()).split()
    roots = [commit[1:] for commit in commits if commit.startswith("-")]
    if not roots or len(commits) > _MOST_COMMITS:
        commits = roots = [head]
    _fetch_files(checkout, [commit.removeprefix("-") for commit in commits], origin)
    return [root for root in roots if not ours("--contains", root)]


def _fetch_files(checkout: Path, commits: list[str], origin: Origin) -> None:
    """Fetch what a partial clone lacks of some commits, as git does to check them out."""
    remote, asked = promisor_of(checkout), set[str]()
    while missing := _missing(checkout, commits):  # A tree must come before its files are known.
        try:
            if asked.issuperset(missing):
                raise GitFailed("fetch", "the server did not send them")
            asked.update(missing)
            for start in range(0, len(missing), _PER_COMMAND):
                origin.run(
                    checkout,
                    *("-c", "fetch.negotiationAlgorithm=noop", "fetch", "--quiet", "--no-tags"),
                    *("--no-write-fetch-head", "--recurse-submodules=no", "--filter=blob:none"),
                    *("--", remote, *missing[start : start + _PER_COMMAND]),
                    timeout=3600,
                )
        except GitFailed as failure:
            raise Fault(
                f"{checkout} is a partial clone, and the files of commit {commits[0][:12]} cannot "
                f"be fetched from {remote} ({failure.detail}): {origin.remedy(failure)}."
            ) from failure


def _missing(checkout: Path, commits: list[str]) -> list[str]:
    options = ("--quiet", "--objects", "--no-walk", "--missing=print")
    return [line[1:] for line in git_text(checkout, "rev-list", *options, *commits).split()]

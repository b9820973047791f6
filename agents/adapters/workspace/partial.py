"""Checkouts that were cloned with --filter, and so lack objects of their history."""

from pathlib import Path

from agents.adapters.workspace.git import GitFailed, git_text
from agents.adapters.workspace.origin import Origin
from agents.faults import Fault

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


def fetch_files_of(checkout: Path, commit: str, origin: Origin) -> None:
    """Fetch what a partial clone lacks of one commit, as git does to check that commit out."""
    remote, asked = promisor_of(checkout), set[str]()
    while missing := _missing(checkout, commit):  # A tree must come before its files are known.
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
                f"{checkout} is a partial clone, and the files of commit {commit[:12]} cannot be "
                f"fetched from {remote} ({failure.detail}): {origin.remedy(failure)}."
            ) from failure


def _missing(checkout: Path, commit: str) -> list[str]:
    options = ("--quiet", "--objects", "--no-walk", "--missing=print")
    return [line[1:] for line in git_text(checkout, "rev-list", *options, commit).split()]

"""Where the history of an instance's repository can be read. No sandbox sees any of it."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from django.conf import settings

from agents.adapters.workspace.forge_hosts import forge_hosts, host_of
from agents.adapters.workspace.git import GitFailed, git_text, is_object_id
from agents.adapters.workspace.origin import Origin
from agents.adapters.workspace.remote_target import RemoteTarget
from agents.adapters.workspace.remotes import Remote, parse_remote
from agents.adapters.workspace.target import Target
from agents.disk import file_lock
from agents.faults import Fault
from agents.models import Repository
from agents.queries.allow_list import allow_list
from agents.queries.configuration import current_environment
from agents.queries.remotes import repository_at, those_at
from agents.text.cleaning import without_url_credentials


def suite_cache() -> Path:
    """The folder of whole clones and installed dependencies. It may be deleted between runs."""
    return settings.DAEDALUS_WORKSPACE_DIR / "evaluations" / "sources"


@contextmanager
def history_with(repo: str, revision: str, cache: Path) -> Iterator[tuple[Path, str]]:
    """Yield a repository that holds the commit, and the commit's id.

    A clone is locked meanwhile.
    """
    place = repo.removeprefix("file://")
    if os.path.isabs(place):
        Target(Path(place)).head()  # Says what is wrong with the folder.
        yield Path(place), _require(Path(place), revision, repo)
        return

    remote = remote_named(repo)
    known = repository_at(remote)
    if known and not known.url and (commit := _find(Path(known.path), revision)):
        yield Path(known.path), commit
        return

    forge = host_of(remote, current_environment()) if remote.scheme != "ssh" else None
    folder = cache / "clones" / hashlib.sha256(str(remote).lower().encode()).hexdigest()[:24]
    url = forge.git_url(remote.url) if forge else remote.url
    server = RemoteTarget(folder, "", Origin(url, forge, _is_due_credentials(remote)), folder)
    if is_object_id(revision):  # Any other name may have moved.
        with file_lock(folder / "lock"):
            if commit := _find(server.clone, revision):
                yield server.clone, commit
                return
    with server.fetched():
        if is_object_id(revision) and not _find(server.clone, revision):
            with suppress(GitFailed):  # Servers keep the commits of deleted branches.
                server.origin.run(server.clone, "fetch", "-q", url, revision, timeout=600)
        yield server.clone, _require(server.clone, revision, remote.url)


def _is_due_credentials(remote: Remote) -> bool:
    """As for its tasks, a repository that only a submitter named gets no key of the server's."""
    rows = those_at(remote, Repository.objects.real())
    return not rows or any(map(allow_list().vouches_for, rows))


def places_of(repo: str) -> list[str]:
    """The paths of a repository's files and of its history, which differ for a worktree."""
    place = repo.removeprefix("file://")
    if not (os.path.isabs(place) and os.path.isdir(place)):
        return []
    asked = ("rev-parse", "--path-format=absolute", "--git-common-dir")
    with suppress(GitFailed):  # An exercise need not be in a repository.
        return [place, git_text(Path(place), *asked)]
    return [place]


def remote_named(repo: str) -> Remote:
    github = forge_hosts(current_environment())[0]
    remote = github.remote(repo.removesuffix(".git")) if repo.count("/") == 1 else None
    if not (remote := parse_remote(repo) or remote):
        raise Fault(
            f"The repo {without_url_credentials(repo)} is no folder on this server: "
            "give a git repository's path, owner/name or URL."
        )
    return remote


def _find(repository: Path, revision: str) -> str:
    if not repository.is_dir():
        return ""
    asked = ("rev-parse", "--quiet", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    return git_text(repository, *asked, accept=(0, 1, 128))


def _require(repository: Path, revision: str, name: str) -> str:
    if not (commit := _find(repository, revision)):
        raise Fault(f"The commit {revision} is unknown in {name}: correct it, or fetch it there.")
    return commit

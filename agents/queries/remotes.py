"""Where on a server a repository is, and which repository is at an address."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from agents.adapters.workspace.forge_hosts import web_form
from agents.adapters.workspace.remotes import Remote, parse_remote
from agents.adapters.workspace.target import Target
from agents.faults import Fault
from agents.models import Repository
from agents.queries.allow_list import allow_list
from agents.queries.configuration import current_environment


def remote_of(repository: Repository) -> Remote | None:
    """A repository's address on its server: its URL, or a local repository's origin."""
    if repository.url:
        return parse_remote(repository.url)
    if repository.policy.uses_forges and not repository.is_sample:
        with suppress(Fault):
            return parse_remote(Target(Path(repository.path)).origin_url())
    return None


def repository_at(remote: Remote) -> Repository | None:
    """The allowed repository at an address. New entries of repos.yaml need `sync_registry`."""
    admits = allow_list().admits
    repositories = filter(admits, Repository.objects.real())
    return next(iter(those_at(remote, repositories)), None)


def those_at(remote: Remote, repositories: Iterable[Repository]) -> list[Repository]:
    """The repositories with that URL or, failing that, the checkouts that have it as origin."""
    environment, candidates = current_environment(), list(repositories)
    wanted = web_form(remote, environment)

    def is_there(repository: Repository) -> bool:
        own = remote_of(repository)
        return own is not None and web_form(own, environment).matches(wanted)

    by_url = [each for each in candidates if each.url and is_there(each)]
    return by_url or [each for each in candidates if not each.url and is_there(each)]

"""The git repository behind a row, with the credentials that it is due."""

import os
from itertools import chain
from pathlib import Path

from agents.adapters.workspace.clone import PrivateClone
from agents.adapters.workspace.forge_hosts import has_any_token, host_of, web_form
from agents.adapters.workspace.origin import Origin, Unavailable
from agents.adapters.workspace.remote_target import RemoteTarget
from agents.adapters.workspace.remotes import Remote, parse_remote
from agents.adapters.workspace.target import Target
from agents.faults import Fault
from agents.models import Repository
from agents.queries.allow_list import allow_list, location_of
from agents.queries.configuration import current_environment
from agents.queries.remotes import remote_of
from agents.text.cleaning import without_url_credentials


def target_for(repository: Repository) -> Target:
    """The git repository to work on. Raises Fault if it is no longer allowed."""
    allowed = allow_list()
    if not allowed.admits(repository):
        raise Fault(str(allowed.refusal(repository.name)))
    environment = current_environment()
    # Finding a checkout's origin starts a process, which only a token is worth.
    remote = remote_of(repository) if repository.url or has_any_token(environment) else None
    forge = host_of(remote, environment) if remote and remote.scheme != "ssh" else None
    if not repository.url:
        return Target(repository.checkout, repository.default_branch, Origin(forge=forge), reach)
    address = forge.git_url(repository.url) if forge else repository.url
    origin = Origin(address, forge, lends_credentials=not remote or allowed.vouches_for(repository))
    own = PrivateClone(repository.store_directory).changes
    return RemoteTarget(own, repository.default_branch, origin, repository.clone_directory, reach)


def reach(address: str) -> Origin:
    """The way to a submodule or an LFS server. Each needs its own place on the allow-list.

    Or whoever can commit a .gitmodules could read all that the server's credentials can.
    """
    allowed, environment = allow_list(), current_environment()
    vouched = list(filter(allowed.vouches_for, Repository.objects.real()))
    listed = [entry.location for entry in allowed.entries]
    if not (remote := parse_remote(address)):
        path = address.removeprefix("file://")
        if not path.startswith("/"):
            shown = without_url_credentials(address)[:200]
            raise Unavailable(f"{shown} is no https or SSH address: correct it in .gitmodules")
        folder = Path(os.path.realpath(path))
        for place in (folder, folder.with_name(folder.name.removesuffix(".git") or "-")):
            if place in (*listed, *map(location_of, vouched)):
                return Origin(str(place))
        raise _not_allowed(str(folder))
    wanted = web_form(remote, environment)
    known = chain((each for each in listed if isinstance(each, Remote)), map(remote_of, vouched))
    own = next(
        (each for each in known if each and web_form(each, environment).matches(wanted)), None
    )
    if not (own or allowed.is_open):
        raise _not_allowed(remote.url)
    remote = own or wanted
    forge = host_of(remote, environment) if remote.scheme != "ssh" else None
    url = forge.git_url(remote.url) if forge else remote.url
    return Origin(url, forge, lends_credentials=bool(own))


def _not_allowed(name: str) -> Unavailable:
    return Unavailable(str(allow_list().refusal(name)).removesuffix("."))


def places_of(repository: Repository, *, fetch: bool = False) -> list[Path]:
    """The folders in which a repository's commits can be read. `fetch` updates the clone first."""
    if not repository.url:
        return [repository.checkout]
    own = PrivateClone(repository.store_directory).changes
    if fetch and isinstance(target := target_for(repository), RemoteTarget):
        with target.fetched(repository.default_branch):
            return [target.clone, own]
    return [own]


def names_in(repository: Repository, *, only_top_folders: bool = False) -> set[str]:
    """The names of a repository's folders and files, without extensions, as known locally."""
    place = repository.clone_directory / "clone.git" if repository.url else repository.checkout
    commit = ""
    if repository.url and not place.exists():  # The clone is on another host.
        place = PrivateClone(repository.store_directory).history
        begun = repository.tasks.exclude(base_commit="").order_by("-id")
        commit = begun.values_list("base_commit", flat=True).first() or ""
    target = Target(place, repository.default_branch)
    paths = target.paths(only_top_folders=only_top_folders, commit=commit)
    names = {name for path in paths for name in path.lower().split("/")}
    return names | {name.partition(".")[0] for name in names}

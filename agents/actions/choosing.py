"""Finding the repository that a request means, and whether its author may use it."""

import re
from pathlib import Path

from django.contrib.auth.models import User

from agents.actions.registry import register_repository, register_target, row_at, sync_registry
from agents.actions.repositories import checked_location
from agents.adapters.workspace.forge_hosts import forge_hosts, web_form
from agents.adapters.workspace.remotes import parse_remote
from agents.engine.history.audit import record_audit
from agents.engine.locks import locked_database
from agents.faults import Fault
from agents.models import Installation, Repository, Role
from agents.queries.access import repositories_for, role_in
from agents.queries.allow_list import AllowList, allow_list, location_of
from agents.queries.allow_list_file import Location
from agents.queries.configuration import current_environment
from agents.queries.mentions import without_page
from agents.queries.naming import SHORT_FORM, Names, shown_name
from agents.refusals import Ambiguous, Forbidden, Refusal

_NO_ROLE = "You may not submit tasks there: ask an admin for the developer role."


def usable_repositories(user: User, allowed: AllowList) -> list[Repository]:
    """The repositories that the user may submit a task to now."""
    own = repositories_for(user, Role.DEVELOPER).filter(is_sample=False)
    return [each for each in own if _may_name(user, each, allowed)]


def default_repository(user: User) -> Repository | None:
    """The installation's default if the user may work there, else their only repository."""
    target, allowed = register_target(), sync_registry()
    named = target or Installation.load().default_repository
    if named and role_in(user, named) >= Role.DEVELOPER:
        return named
    if not (usable := usable_repositories(user, allowed)):
        return named  # So that they are told which role they lack.
    # What somebody once named under `repos: []` was never meant for everybody's tasks.
    candidates = list(filter(allowed.vouches_for, usable))
    return candidates[0] if len(candidates) == 1 else None


def choose_repository(user: User, reference: str, text: str = "") -> Repository:
    """The repository with that alias, URL or path, else the one in the text, else the default."""
    default, allowed = default_repository(user), allow_list()
    names, reference = Names(user, allowed, default), reference.strip()
    try:
        named = (names.named(reference) or reference) if reference else names.in_text(text)
        if isinstance(named, str):
            named = _admit(user, named, allowed, is_in_text=not reference)
    except Fault as fault:
        raise Refusal(str(fault)) from fault
    repository = named or default
    if repository is None:
        raise _none_named(user, allowed)
    require_usable(user, repository)
    return repository


def require_usable(user: User, repository: Repository) -> None:
    if role_in(user, repository) < Role.DEVELOPER:
        raise Forbidden(_NO_ROLE)
    if not _may_name(user, repository, allowed := allow_list()):
        raise allowed.refusal(repository.name)


def _may_name(user: User, repository: Repository, allowed: AllowList) -> bool:
    if allowed.vouches_for(repository):
        return True
    return allowed.is_open and (user.is_superuser or not isinstance(location_of(repository), Path))


def _none_named(user: User, allowed: AllowList) -> Refusal:
    if choices := [each.name for each in usable_repositories(user, allowed)]:
        return Ambiguous(choices)
    if allowed.is_open:
        return Refusal("No repository is named: put its URL in the task.")
    fix = "choose one, add one on the settings page, or set TARGET_REPO_PATH."
    return Refusal(f"No repository is named: {fix} {allowed.error}".strip())


def _admit(user: User, word: str, allowed: AllowList, *, is_in_text: bool) -> Repository:
    """Register a repository that the user knows no row of. Only `repos: []` allows that."""
    location = _remote_location(word) if allowed.is_open else None
    is_path = word.startswith(("/", "~", ".", "file://"))
    if user.is_superuser and location is None and is_path:
        location = checked_location(word)  # Only an admin may learn what is on the server's disk.
    if location is None or not allowed.is_open:
        refusal = allowed.refusal(shown_name(word))
        hint = " If the task only mentions it, choose the task's repository yourself."
        raise Refusal(f"{refusal}{hint * is_in_text}")
    with locked_database():
        if known := row_at(location):
            return known
        if role_in(user, None) < Role.DEVELOPER:
            raise Forbidden(_NO_ROLE)
        # Not the bare name: any developer could then capture "in docs" from everybody's tasks.
        stem = "" if isinstance(location, Path) else str(location)
        repository = register_repository(location, stem, is_added=False)
        record_audit(user, "Named a new repository", repository.location, repository=repository)
    return repository


def _remote_location(word: str) -> Location | None:
    environment = current_environment()
    if remote := parse_remote(word):
        return web_form(without_page(remote), environment)
    if not SHORT_FORM.fullmatch(word):
        return None
    path = re.sub(r"\.git$", "", word.rstrip("/"))
    hosts = forge_hosts(environment)
    hosts = [host for host in hosts if host.token] or hosts[:1]
    if len(hosts) > 1:
        raise Ambiguous([f"{host.web_url}/{path}" for host in hosts])
    return hosts[0].remote(path)

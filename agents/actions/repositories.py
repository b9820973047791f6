"""Adding, changing and removing repositories."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from django.contrib.auth.models import User
from django.db.models import ProtectedError

from agents.accounts.actions.users import apply_roles
from agents.actions.coders import checked_coders
from agents.actions.registry import address_fields, register_repository, row_at
from agents.adapters.context.variables import check_image, parse_mirrors, parse_variables
from agents.adapters.gateway.page_hosts import parse_page_hosts
from agents.adapters.workspace.target import Target
from agents.engine.history.audit import record_audit
from agents.engine.locks import locked_database
from agents.faults import Fault
from agents.flow.second_person import checked_triggers, parse_paths
from agents.models import Repository
from agents.queries.access import require_admin, require_maintainer
from agents.queries.allow_list import allow_list
from agents.queries.allow_list_file import Location, check_branch, parse_location
from agents.refusals import Conflict, Forbidden, Refusal

_READERS: dict[str, Callable[[str], object]] = {
    "default_branch": check_branch,
    "sandbox_image": check_image,
    "package_mirrors": parse_mirrors,
    "sandbox_variables": parse_variables,
    "second_person_paths": parse_paths,
    "fetch_hosts": parse_page_hosts,
}


def add_repository(user: User, address: str, chosen: Mapping[str, Any] | None = None) -> Repository:
    """Add a repository by its URL or path, with the settings `chosen`. A repeat returns it."""
    require_admin(user)
    location = checked_location(address)
    with locked_database():
        known = row_at(location)
        repository = known or register_repository(location)
        if not (known and known.is_added):
            Repository.objects.filter(pk=repository.pk).update(is_added=True)
            record_audit(user, "Added a repository", repository.location, repository=repository)
        return change_repository(user, repository, chosen or {})


def change_repository(user: User, repository: Repository, chosen: Mapping[str, Any]) -> Repository:
    """Sets the fields that are given: all of them or, if one is refused, none."""
    require_maintainer(user, repository)
    stored = Repository.objects.filter(pk=repository.pk)
    present = stored.get()
    before = vars(present)
    wanted = {name: value for name, value in chosen.items() if value != before[name]}
    if fixed := [name for name in listed_fields(present) if name in wanted]:
        raise Conflict(f"repos.yaml sets the {fixed[0]} of {present}: change it there.")
    checked = {name: checked_setting(name, value) for name, value in wanted.items()}
    checked |= checked_coders(user, present, wanted)
    if "fetch_hosts" in wanted:
        require_may_list(user, present, wanted["fetch_hosts"])
    if "package_mirrors" in wanted:
        require_admin(user)  # Set-up may reach a mirror wherever it is, with the server's login.
    if "path" in wanted or "url" in wanted:
        require_admin(user)  # Whoever names a location can have agents read it.
        checked |= _moved(present, wanted.get("path", ""), wanted.get("url", ""))
    changes = {name: value for name, value in checked.items() if value != before[name]}
    with locked_database():
        others = Repository.objects.exclude(pk=repository.pk)
        if "name" in changes and others.filter(name__iexact=changes["name"]).exists():
            raise Conflict("A repository with this name already exists: choose another.")
        stored.update(**changes)
        changed = stored.get()
        if changes:
            lines = [f"{name}: {value} (was: {before[name]})" for name, value in changes.items()]
            detail = "\n".join(lines)
            record_audit(
                user, "Changed a repository", changed.name, repository=changed, detail=detail
            )
    return changed


@locked_database()
def remove_repository(user: User, repository: Repository) -> None:
    require_admin(user)
    if repository.tasks.exists():
        raise Conflict(
            f"{repository} has tasks, whose history is kept: take its roles away instead."
        )
    if listed_fields(repository):
        raise Conflict(f"repos.yaml lists {repository}: take it out of that file first.")
    record_audit(user, "Deleted a repository", repository.name, repository=repository)
    try:
        repository.delete()
    except ProtectedError:
        raise Conflict(
            f"{repository} has been evaluated, and its roles say who sees those runs: "
            "take its roles away instead."
        ) from None
    apply_roles()


def checked_setting(name: str, value: Any) -> Any:
    """A repository's field as it is stored. Raises Refusal."""
    if name == "second_person_triggers":
        return checked_triggers(value)
    if name in _READERS:
        _READERS[name](value)
    return value.replace("\r\n", "\n") if isinstance(value, str) else value


def require_may_list(user: User, present: Repository, fetch_hosts: str) -> None:
    """An address opens the server's own network to agents, so only an admin adds one."""
    new = parse_page_hosts(fetch_hosts).networks - parse_page_hosts(present.fetch_hosts).networks
    if new and not user.is_superuser:
        raise Forbidden("Only an admin may add an address or a network: list hosts by name.")


def checked_location(text: str) -> Location:
    """Validate a location: a URL, which is not tried, or a git repository's root with a commit."""
    if not text.strip():
        raise Refusal("The repository's path is empty: give its URL, or a folder on the server.")
    location = parse_location(text)
    if isinstance(location, Path):
        try:
            Target(location).head()
        except Fault as fault:
            raise Refusal(str(fault)) from fault
    return location


def listed_fields(repository: Repository) -> tuple[str, ...]:
    """The fields that repos.yaml sets for a repository, so that a change here would not last."""
    is_listed = allow_list().entry_for(repository)
    return ("name", "path", "url", "default_branch", "description") if is_listed else ()


def _moved(repository: Repository, path: str, url: str) -> dict[str, Any]:
    if path and url:
        raise Refusal("A repository has a path or a URL: leave one of them empty.")
    location = checked_location(path or url)
    if row_at(location) not in (None, repository):
        raise Conflict("A repository with this path or URL already exists: choose another.")
    return {**address_fields(location), "is_added": True}

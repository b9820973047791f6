"""Adding and changing repositories, and finding the one that a request means."""

from collections.abc import Callable, Mapping
from itertools import count
from pathlib import Path
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction

from agents.actions.accounts import apply_roles
from agents.faults import Fault
from agents.journal.audit import record_audit
from agents.models import Installation, Repository, Role
from agents.queries.access import repositories_for, require_admin, require_maintainer, role_in
from agents.queries.configuration import target_path
from agents.refusals import Conflict, Forbidden, Refusal
from agents.rules.second_person import checked_triggers, parse_paths
from agents.rules.variables import check_image, parse_mirrors, parse_variables
from agents.workspace.target import Target

_LONGEST_PATH = 1000
_READERS: dict[str, Callable[[str], object]] = {
    "sandbox_image": check_image,
    "package_mirrors": parse_mirrors,
    "sandbox_variables": parse_variables,
    "second_person_paths": parse_paths,
}


def add_repository(user: User, path: str, chosen: Mapping[str, Any] | None = None) -> Repository:
    """Adding the same one again returns it. `chosen` are its settings."""
    require_admin(user)
    place = checked_path(path)
    with transaction.atomic():
        is_new = not Repository.objects.filter(path=str(place)).exists()
        repository = register_repository(place)
        if is_new:
            record_audit(user, "Added a repository", repository.path, repository=repository)
        return change_repository(user, repository, chosen or {})


def change_repository(user: User, repository: Repository, chosen: Mapping[str, Any]) -> Repository:
    """Sets the fields that are given: all of them or, if one is refused, none."""
    require_maintainer(user, repository)
    stored = Repository.objects.filter(pk=repository.pk)
    before = vars(stored.get())
    wanted = {name: value for name, value in chosen.items() if value != before[name]}
    if "path" in wanted:
        require_admin(user)  # Whoever names a path can have agents read it.
    checked = {name: checked_setting(name, value) for name, value in wanted.items()}
    changes = {name: value for name, value in checked.items() if value != before[name]}
    with transaction.atomic():
        others = Repository.objects.exclude(pk=repository.pk)
        for name, lookup in (("name", "name__iexact"), ("path", "path")):
            if name in changes and others.filter(**{lookup: changes[name]}).exists():
                raise Conflict(f"A repository with this {name} already exists: choose another.")
        stored.update(**changes)
        changed = stored.get()
        if changes:
            lines = [f"{name}: {value} (was: {before[name]})" for name, value in changes.items()]
            detail = "\n".join(lines)
            record_audit(
                user, "Changed a repository", changed.name, repository=changed, detail=detail
            )
    return changed


@transaction.atomic
def remove_repository(user: User, repository: Repository) -> None:
    require_admin(user)
    if repository.tasks.exists():
        raise Conflict(
            f"{repository} has tasks, whose history is kept: take its roles away instead."
        )
    record_audit(user, "Deleted a repository", repository.name, repository=repository)
    repository.delete()
    apply_roles()


def checked_setting(name: str, value: Any) -> Any:
    """A repository's field as it is stored. Raises Refusal."""
    if name == "path":
        return str(checked_path(value))
    if name == "second_person_triggers":
        return checked_triggers(value)
    if name in _READERS:
        _READERS[name](value)
    return value.replace("\r\n", "\n") if isinstance(value, str) else value


def checked_path(text: str) -> Path:
    """The root of the git repository that `text` names, which must have a commit."""
    if not text.strip():
        raise Refusal("The repository's path is empty: name a folder on the server.")
    if "://" in text or text.startswith("git@"):
        raise Refusal("That is a URL: clone the repository on the server, and name its folder.")
    try:
        target = Target(_as_path(text))
        target.head()
    except Fault as fault:
        raise Refusal(str(fault)) from fault
    return target.path


def register_repository(path: Path, *, is_sample: bool = False) -> Repository:
    with transaction.atomic():
        if known := Repository.objects.filter(path=str(path)).first():
            return known
        stem = path.name.removesuffix(".git")[:90] or "repository"
        names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
        name = next(n for n in names if not Repository.objects.filter(name__iexact=n).exists())
        return Repository.objects.create(name=name, path=str(path), is_sample=is_sample)


def register_target() -> Repository | None:
    """TARGET_REPO_PATH, unchecked: a task for a faulty one fails, and resumes once it is mended."""
    path = target_path(settings.READ_ENVIRONMENT())
    return register_repository(path) if path else None


def default_repository(user: User) -> Repository | None:
    if named := register_target() or Installation.load().default_repository:
        return named
    candidates = list(repositories_for(user, Role.DEVELOPER).filter(is_sample=False)[:2])
    return candidates[0] if len(candidates) == 1 else None


def choose_repository(user: User, reference: str) -> Repository:
    """The repository of that name or path, or the default one, if the user may submit to it."""
    repository = default_repository(user)
    if reference := reference.strip():
        repository = _find(user, reference)
    if repository is None:
        raise Refusal(
            "No repository is named: choose one, add one on the settings page, "
            "or set TARGET_REPO_PATH."
        )
    if role_in(user, repository) < Role.DEVELOPER:
        raise Forbidden("You may not submit tasks there: ask an admin for the developer role.")
    return repository


def _find(user: User, reference: str) -> Repository:
    place = _as_path(reference)
    visible = repositories_for(user)
    found = visible.filter(name__iexact=reference).first()
    if found := found or visible.filter(path=str(place)).first():
        return found
    if user.is_superuser and "/" in reference:
        checked_path(reference)  # Only an admin may learn what is on the server's disk.
    raise Refusal(
        f"{reference} is not a repository that Daedalus may use: "
        "an admin can add it on the settings page."
    )


def _as_path(text: str) -> Path:
    if len(text) > _LONGEST_PATH:
        raise Refusal(f"The repository is named by over {_LONGEST_PATH} characters: use its name.")
    try:
        return Path(text.strip().strip("\"'")).expanduser().resolve()
    except (OSError, RuntimeError, ValueError) as error:
        raise Refusal("That is not a usable path: name a folder on the server.") from error

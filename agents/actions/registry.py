"""Creating repositories' rows. A row belongs to a location for good, whatever its name."""

import os
from itertools import count
from pathlib import Path
from typing import Any

from django.conf import settings

from agents.engine.history.audit import record_audit
from agents.engine.locks import locked_database
from agents.models import Repository
from agents.queries.allow_list import AllowList, allow_list, location_of
from agents.queries.allow_list_file import Listed, Location
from agents.queries.configuration import target_path


def sync_registry() -> AllowList:
    """Brings the rows into line with repos.yaml, and removes none: they hold history."""
    allowed = allow_list()
    if allowed.entries and _outdated(allowed):
        with locked_database():
            for entry in _outdated(allowed):
                _apply(entry)
    return allowed


def register_repository(location: Location, stem: str = "", **fields: Any) -> Repository:
    """Get or create the row of a location. A new row is named after `stem`, and has `fields`."""
    if known := row_at(location):  # Nearly always, and then no writer has to wait.
        return known
    with locked_database():
        if known := row_at(location):
            return known
        fields.setdefault("name", _free_name(stem or location.name.removesuffix(".git")))
        return Repository.objects.create(**(address_fields(location) | fields))


def register_target() -> Repository | None:
    """Register TARGET_REPO_PATH unchecked: a task for a faulty one fails, and says why."""
    path = target_path(settings.READ_ENVIRONMENT())
    return register_repository(path, is_added=False) if path else None


def row_at(location: Location) -> Repository | None:
    if isinstance(location, Path):
        rows = Repository.objects.filter(path=str(location), url="")
        return rows.first() or Repository.objects.filter(url=f"file://{location}").first()
    rows = Repository.objects.filter(url__icontains=location.path)
    return next((row for row in rows if location_of(row) == location), None)


def address_fields(location: Location) -> dict[str, str]:
    if isinstance(location, Path):
        return {"path": str(location), "url": ""}
    return {"path": "", "url": location.url}


def _outdated(allowed: AllowList) -> list[Listed]:
    rows = {location_of(row): row for row in Repository.objects.real()}
    return [
        entry
        for entry in allowed.entries
        if entry.location not in rows or _differences(entry, rows[entry.location])
    ]


def _differences(entry: Listed, row: Repository) -> dict[str, str]:
    wanted = {name: getattr(entry, name) for name in ("name", "default_branch", "description")}
    if not isinstance(entry.location, Path):
        wanted["url"] = entry.location.url
    return {name: value for name, value in wanted.items() if getattr(row, name) != value}


def _apply(entry: Listed) -> None:
    row = row_at(entry.location)
    # The alias goes to the entry. Members, memories and tasks stay with the location.
    for other in Repository.objects.filter(name__iexact=entry.name):
        if other != row:
            _change(other, {"name": _free_name(other.name)})
    if row is None:
        fields: dict[str, Any] = {"name": entry.name, "is_added": False}
        if isinstance(entry.location, Path) and _is_bare(entry.location):
            fields |= {"path": "", "url": f"file://{entry.location}"}  # Bare, so it is pushed to.
        row = register_repository(entry.location, **fields)
        record_audit(None, "Listed a repository", row.location, repository=row)
        Repository.objects.filter(pk=row.pk).update(**_differences(entry, row))
    elif changes := _differences(entry, row):
        _change(row, changes)


def _is_bare(folder: Path) -> bool:
    return os.path.isfile(folder / "HEAD") and not os.path.exists(folder / ".git")


def _change(row: Repository, changes: dict[str, str]) -> None:
    lines = [f"{name}: {value} (was: {getattr(row, name)})" for name, value in changes.items()]
    Repository.objects.filter(pk=row.pk).update(**changes)
    detail = "\n".join(["Through repos.yaml.", *lines])
    record_audit(None, "Changed a repository", row.name, repository=row, detail=detail)


def _free_name(stem: str) -> str:
    stem = stem[:90] or "repository"
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(n for n in names if not Repository.objects.filter(name__iexact=n).exists())

"""Which repositories tasks may use now. The file is read each time, so edits need no restart."""

import os
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from django.conf import settings
from django.utils.functional import cached_property

from agents.adapters.workspace.remotes import parse_remote
from agents.models import Repository
from agents.queries.allow_list_file import LARGEST_FILE, Listed, Location, parse_allow_list
from agents.queries.configuration import target_path
from agents.refusals import Refusal
from agents.text.yaml_files import BrokenFile

_FILE_NAME = "repos.yaml"


@dataclass(frozen=True)
class AllowList:
    file: Path | None = None  # None if there is none.
    entries: tuple[Listed, ...] = ()
    error: str = ""  # Why it admits nothing.

    @property
    def is_open(self) -> bool:
        return bool(self.file) and not (self.entries or self.error)

    def entry_for(self, repository: Repository) -> Listed | None:
        return self._by_location.get(location_of(repository))

    def vouches_for(self, repository: Repository) -> bool:
        """Whether the operator or an admin chose the repository, and not a task's submitter."""
        return (
            repository.is_added
            or self.entry_for(repository) is not None
            or location_of(repository) == target_path(settings.READ_ENVIRONMENT())
        )

    def admits(self, repository: Repository) -> bool:
        return self.is_open or self.vouches_for(repository)

    def refusal(self, name: str) -> Refusal:
        fix = self.error or "an admin can add it on the settings page, or to repos.yaml."
        return Refusal(f"{name} is not a repository that Daedalus may use: {fix}")

    @cached_property
    def _by_location(self) -> dict[Location, Listed]:
        return {entry.location: entry for entry in self.entries}


def allow_list() -> AllowList:
    named = settings.READ_ENVIRONMENT().get("REPOS_YAML_PATH", "").strip()
    usual = [Path(_FILE_NAME), settings.DAEDALUS_HOME / _FILE_NAME]
    for file in [Path(os.path.expanduser(named))] if named else usual:
        try:
            with file.open("rb") as stream:
                return _read(file.absolute(), stream.read(LARGEST_FILE + 1))
        except FileNotFoundError:
            if named and named != _FILE_NAME:
                return AllowList(file, error=f"{file} does not exist: correct REPOS_YAML_PATH.")
        except OSError as error:
            cause = f"{file} cannot be read ({error.strerror}): let Daedalus read it."
            return AllowList(file, error=cause)
    return AllowList()


def require_allowed(repository: Repository) -> None:
    if not (allowed := allow_list()).admits(repository):
        raise allowed.refusal(repository.name)


def location_of(repository: Repository) -> Location:
    return parse_remote(repository.url) or Path(repository.location.removeprefix("file://"))


@lru_cache(maxsize=2)
def _read(file: Path, data: bytes) -> AllowList:
    try:
        return AllowList(file, parse_allow_list(data, file.parent))
    except BrokenFile as broken:
        return AllowList(file, error=f"{file}, line {broken.line}: {broken}")

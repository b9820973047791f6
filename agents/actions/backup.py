"""One file that holds an installation: its database, its stores and its keys.

The database in it is always a SQLite file, which any later release can migrate.
"""

import json
import os
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, DatabaseError, connections

from agents.actions.retention import retention_lock
from agents.disk import (
    drafts_folder,
    file_lock,
    remove_abandoned_drafts,
    rename_flushed,
    replace_text,
)
from agents.engine.database.copying import copy_rows, one_moment, sqlite_file
from agents.engine.database.migrating import migrate
from agents.engine.database.wording import errors_explained
from agents.faults import Fault
from agents.refusals import Conflict

# The version of the archive's layout. The database and the stores have versions of their own.
FORMAT = 1

MANIFEST = "daedalus-backup.json"
DATABASE = "daedalus.sqlite3"
SETTINGS = (".env", "repos.yaml")
FILES = ("secret_key", *SETTINGS, "sample", "stores")


def write_backup(file: Path) -> None:
    """Write a backup, also while tasks run. It appears whole or not at all, for its owner only."""
    home = settings.DAEDALUS_HOME
    if os.path.lexists(file):
        raise Conflict(f"{file} exists: name a new file, or delete that one.")
    try:
        with file_lock(retention_lock()), _scratch_beside(file) as scratch:
            draft = Path(scratch, "backup")
            draft.touch(0o600)
            Path(scratch, MANIFEST).write_text(json.dumps({"format": FORMAT}))
            # The database first: stores only grow, so they will hold all that this copy names.
            _copy_database(Path(scratch, DATABASE))
            with tarfile.open(draft, "w:gz", compresslevel=1) as archive:
                for name in (MANIFEST, DATABASE):
                    _add(archive, Path(scratch, name), Path(name))
                for name in FILES:
                    for path in _refs_before_objects(home / name):
                        _add(archive, path, path.relative_to(home))
            rename_flushed(draft, file)
    except OSError as error:
        raise _cannot_write(file, error.strerror) from error
    except DatabaseError as error:
        raise _cannot_write(file, str(error)) from error


@contextmanager
def _scratch_beside(file: Path) -> Iterator[Path]:
    """A scratch folder beside the backup. What a killed backup left anywhere is removed first."""
    record = settings.DAEDALUS_HOME / "last-backup-folder"
    with suppress(OSError):  # A backup to another disk must work though the home's is full.
        if record.exists():
            remove_abandoned_drafts(Path(json.loads(record.read_text())))
        replace_text(record, json.dumps(str(file.parent.absolute())))
    with drafts_folder(file.parent) as scratch:
        yield scratch


def _cannot_write(file: Path, cause: str | None) -> Fault:
    return Fault(f"Cannot write {file} ({cause}): name a file in a folder that has room.")


def _copy_database(file: Path) -> None:
    own = connections[DEFAULT_DB_ALIAS]
    if own.vendor == "sqlite":
        with own.cursor() as cursor:
            cursor.execute("VACUUM INTO %s", [str(file)])
        return
    with sqlite_file(file) as copy:
        migrate(copy.alias)
        with errors_explained(own), one_moment(own):
            copy_rows(own, copy)


def _refs_before_objects(path: Path) -> Iterator[Path]:
    """Order a store's files with refs first, so that no copied ref names a missing object."""
    if path.suffix == ".lock" or not path.exists():
        return
    yield path
    if path.is_dir():
        with suppress(FileNotFoundError):
            for name in _names_in(path):
                # Neither drafts, nor the indexes of workspaces that are not in the backup.
                if path.name == "context" and name.startswith(("index-", "draft-")):
                    continue  # Large, and made anew from the repository.
                if name not in ("drafts", "workspaces"):
                    yield from _refs_before_objects(path / name)
                else:
                    yield path / name


def _names_in(folder: Path) -> Iterator[str]:
    """A folder's names, `objects` last.

    A damaged pack may be replaced before it is copied, so packs are listed until none is new.
    """
    seen: set[str] = set()
    while names := set(os.listdir(folder)) - seen:
        yield from sorted(names, key=lambda name: (name == "objects", name))
        if folder.name != "pack":
            return
        seen |= names


def _add(archive: tarfile.TarFile, path: Path, name: Path) -> None:
    with suppress(FileNotFoundError):  # A temporary file that a worker has renamed since.
        info = tarfile.TarInfo(str(name))
        if path.is_dir():
            info.type, info.mode = tarfile.DIRTYPE, 0o700
            archive.addfile(info)
            return
        with path.open("rb") as file:
            # Measured once it is open, so that a file replaced meanwhile is read as it was.
            status = os.fstat(file.fileno())
            info.size, info.mode, info.mtime = status.st_size, status.st_mode, int(status.st_mtime)
            archive.addfile(info, file)
        archive.members.clear()  # type: ignore[attr-defined]  # It would list every file.

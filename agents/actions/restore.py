"""Bringing a new home, and an empty database of either kind, up to the state of a backup."""

import io
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from django.apps import apps
from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models.functions import Now
from dotenv.parser import parse_stream

from agents.actions.backup import DATABASE, FILES, SETTINGS
from agents.actions.unpacking import require_readable, unpack
from agents.disk import remove, rename_flushed, replace_text
from agents.engine.database import formats
from agents.engine.database.copying import copy_rows, long_transaction, sqlite_file, used_tables
from agents.engine.database.migrating import migrate, migration_lock, refuse_newer_stores
from agents.engine.database.wording import errors_explained, title
from agents.faults import Fault
from agents.models import Repository, Step, Worker
from agents.refusals import Conflict
from agents.text.decoding import exact_text
from checkpoints.store.flushing import flush, flush_file_system

_SCRATCH = "restoring"
# This file names the database. If that is still empty, the stores are those of a killed restore.
_DESTINATION = "destination"
_OLD_SERVICES = ("DAEDALUS_DATABASE_URL", "DAEDALUS_REDIS_URL")


def restore_backup(file: Path) -> list[str]:
    """Restore a backup, and return remarks on settings.

    The database gets its rows last, so a restore that was cut off can be run again.
    """
    home, own = settings.DAEDALUS_HOME, connections[DEFAULT_DB_ALIAS]
    with errors_explained(own), migration_lock(own), _scratch(home, own) as scratch:
        unpack(file, scratch)
        refuse_newer_stores(scratch)
        with (
            sqlite_file(scratch / DATABASE) as unpacked,
            errors_explained(unpacked),
            ExitStack() as until_committed,
        ):
            found = formats.stored_format(unpacked) or 0
            require_readable(file, "database format", found, formats.FORMAT)
            migrate(unpacked.alias)
            _adopt(unpacked.alias)
            if own.vendor == "postgresql":
                until_committed.enter_context(long_transaction(own))
                copy_rows(unpacked, own)
            remarks = _settle_settings(scratch, home)
            for name in FILES:
                _move_in(scratch / name, home / name)
            for folder in {home, (home / "stores").resolve()}:  # The second may be a volume.
                if folder.exists():
                    flush_file_system(folder)
        if own.vendor == "sqlite":
            for left_by_a_former_one in (f"{DATABASE}-wal", f"{DATABASE}-shm"):
                remove(home / left_by_a_former_one)
            rename_flushed(scratch / DATABASE, home / DATABASE)
    return remarks


@contextmanager
def _scratch(home: Path, own: BaseDatabaseWrapper) -> Iterator[Path]:
    """A scratch folder for the restore. Refuses a home or a database that is in use."""
    scratch, stores = home / _SCRATCH, home / "stores"
    has_stores = any(part.suffix != ".lock" for part in stores.glob("*"))
    destination = scratch / _DESTINATION
    is_rerun = destination.is_file() and destination.read_text() == title(own)
    if (home / DATABASE).exists() or (has_stores and not is_rerun):
        raise Conflict(
            f"{home} already holds an installation: set DAEDALUS_HOME to a new folder, "
            "or move that one away."
        )
    if own.vendor == "postgresql":
        migrate()
        if used := used_tables(own):
            raise Conflict(
                f"{title(own)} already holds an installation ({used[0]} has rows): create an empty "
                "database, name that in DAEDALUS_DATABASE_URL, and restore before you start "
                "Daedalus on it."
            )
    try:
        _empty(stores)
        remove(scratch)
        scratch.mkdir(0o700)
        replace_text(destination, title(own))
        yield scratch
    except BaseException as error:
        _empty(stores)
        if isinstance(error, OSError):
            raise Fault(f"Cannot write to {home} ({error}): mend that and try again.") from error
        raise
    finally:
        remove(scratch)
        flush([home])


def _adopt(alias: str) -> None:
    """Forget the workers, the queue and the home of the installation that wrote the backup."""
    Worker.objects.using(alias).all().delete()
    apps.get_model("django_q", "OrmQ").objects.using(alias).all().delete()
    Step.objects.using(alias).filter(state=Step.State.RUNNING).update(lease_expires=Now())
    for sample in Repository.objects.using(alias).filter(is_sample=True):
        sample.path = str(settings.DAEDALUS_HOME / "sample" / Path(sample.path).name)
        sample.save(update_fields=["path"])


def _settle_settings(scratch: Path, home: Path) -> list[str]:
    """Restore the settings files, but not over existing ones, nor the old services' addresses."""
    remarks = []
    if (scratch / ".env").exists() and (names := _comment_out_services(scratch / ".env")):
        remarks.append(f"In the backup's .env, {' and '.join(names)} became a comment.")
    for name in SETTINGS:
        restored, present = scratch / name, home / name
        if restored.exists() and present.exists():
            if restored.read_bytes() != present.read_bytes():
                _move_in(restored, home / f"{name}.restored")
                remarks.append(f"{present} was kept. The backup's is beside it: {name}.restored.")
            remove(restored)
    return remarks


def _comment_out_services(file: Path) -> list[str]:
    names, kept = [], ""
    for binding in parse_stream(io.StringIO(exact_text(file.read_bytes()), newline=None)):
        text = binding.original.string
        if (name := (binding.key or "").upper()) in _OLD_SERVICES and binding.value:
            names.append(name)
            text = "".join(f"# {line}" if line.strip() else line for line in text.splitlines(True))
        kept += text
    if names:
        file.write_text(kept, encoding="utf-8")
    return names


def _move_in(unpacked: Path, place: Path) -> None:
    if unpacked.is_dir():
        place.mkdir(0o700, exist_ok=True)
        _empty(place)
        for part in unpacked.iterdir():
            shutil.move(part, place)
    elif unpacked.exists():
        unpacked.replace(place)


def _empty(folder: Path) -> None:
    """Empty a folder without removing it, since it may be a volume that other hosts share."""
    for part in folder.glob("*"):
        remove(part)

"""Bringing a database up to this release, one process at a time, and only if it is ours."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from django.core.management import call_command
from django.core.management.commands.migrate import Command as DjangoMigrate
from django.db import DEFAULT_DB_ALIAS, Error, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.migrations.executor import MigrationExecutor

from agents.disk import file_lock
from agents.engine.database.formats import refuse_newer, stamp, stored_format
from agents.engine.database.wording import errors_explained, title
from agents.faults import Fault
from checkpoints.store import StoreError, shadow

# Every release must use the same number, or two of them could migrate at once.
_ADVISORY_LOCK = int.from_bytes(b"migrate")


def migrate(alias: str = DEFAULT_DB_ALIAS) -> None:
    database = connections[alias]
    with errors_explained(database), migration_lock(database):
        is_behind = check_migratable(database)
        stamp(database)
        if is_behind:
            call_command(DjangoMigrate(), database=alias, verbosity=0, interactive=False)


@contextmanager
def migration_lock(database: BaseDatabaseWrapper) -> Iterator[None]:
    """Hold a lock that dies with its process. On PostgreSQL it spans hosts and is re-entrant."""
    if database.vendor == "sqlite":
        with file_lock(Path(database.settings_dict["NAME"]).with_name("migrate.lock")):
            yield
        return
    with database.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [_ADVISORY_LOCK])
    try:
        yield
    finally:
        with suppress(Error), database.cursor() as cursor:  # A lost connection holds no lock.
            cursor.execute("SELECT pg_advisory_unlock(%s)", [_ADVISORY_LOCK])


def check_migratable(database: BaseDatabaseWrapper) -> bool:
    """Refuse a foreign or newer database, and return whether any migration is still to apply."""
    refuse_newer(database)
    if stored_format(database) is None:
        _refuse_unless_fresh(database)
    executor = MigrationExecutor(database)
    if unknown := executor.loader.applied_migrations.keys() - executor.loader.graph.nodes.keys():
        raise Fault(
            f"{title(database)} was written by a newer version of Daedalus, which has the "
            f"migration {'.'.join(min(unknown))}: upgrade Daedalus."
        )
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def refuse_newer_stores(home: Path) -> None:
    try:
        for store in home.glob("stores/*/checkpoints"):
            shadow.refuse_newer(str(store))
    except StoreError as error:
        raise Fault(str(error)) from error


def _refuse_unless_fresh(database: BaseDatabaseWrapper) -> None:
    is_sqlite = database.vendor == "sqlite"
    if tables := database.introspection.table_names():
        fix = (
            "move it away, or set DAEDALUS_HOME to another folder"
            if is_sqlite
            else "create an empty database, and name that in DAEDALUS_DATABASE_URL"
        )
        raise Fault(
            f"{title(database)} has tables, such as {tables[0]}, and no format version of "
            f"Daedalus, so it may be another project's and was left alone: {fix}."
        )
    if not is_sqlite:
        with database.cursor() as cursor:
            cursor.execute("SHOW server_encoding")
            (encoding,) = cursor.fetchone()
        if encoding != "UTF8":
            raise Fault(
                f"{title(database)} has the encoding {encoding}, which cannot hold all text: "
                "create it anew with 'createdb --encoding UTF8 --template template0'."
            )

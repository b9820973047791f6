"""The format version, kept in a table whose name and shape never change.

That table is no model. It is made before the first migration, so it also tells a database whose
migration was cut off from the database of another project.
"""

from typing import Any

from django.db import DEFAULT_DB_ALIAS, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created

from agents.engine.database.wording import title
from agents.faults import Fault

# docs/contributing.md says when to raise it.
FORMAT = 2

_TABLE = "daedalus_format"


def stored_format(database: BaseDatabaseWrapper) -> int | None:
    if _TABLE not in database.introspection.table_names():
        return None
    with database.cursor() as cursor:
        cursor.execute(f"SELECT max(version) FROM {_TABLE}")
        return cursor.fetchone()[0]


def refuse_newer(database: BaseDatabaseWrapper) -> None:
    if (found := stored_format(database) or 0) > FORMAT:
        raise Fault(
            f"{title(database)} has format {found} and this version of Daedalus reads format "
            f"{FORMAT}: upgrade Daedalus, or restore a backup that this version wrote."
        )


def stamp(database: BaseDatabaseWrapper) -> None:
    """Store this release's format number, so that older releases refuse the database."""
    if stored_format(database) == FORMAT:
        return
    with transaction.atomic(database.alias), database.cursor() as cursor:
        cursor.execute(f"CREATE TABLE IF NOT EXISTS {_TABLE} (version integer PRIMARY KEY)")
        cursor.execute(f"DELETE FROM {_TABLE}")
        cursor.execute(f"INSERT INTO {_TABLE} VALUES (%s)", [FORMAT])


def check_first_connection(connection: BaseDatabaseWrapper, **signal: Any) -> None:
    """Refuse a newer database in commands that do not migrate first, such as Django's own."""
    if connection.alias != DEFAULT_DB_ALIAS:
        return
    try:
        refuse_newer(connection)
    except Fault:
        connection.close()  # Or a caller that carries on would find it open.
        raise
    connection_created.disconnect(check_first_connection)

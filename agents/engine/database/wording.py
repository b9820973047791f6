"""How messages name a database, and say what is wrong with it. Never with its password."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import DatabaseError
from django.db.backends.base.base import BaseDatabaseWrapper

from agents.faults import Fault

# By the server's words, since a refused connection comes with no error code.
_POSTGRESQL_FIXES = {
    ('fatal: database "',): "create it with 'createdb', or correct DAEDALUS_DATABASE_URL",
    ("pg_hba.conf",): "let this host in, in the server's pg_hba.conf",
    ("password", 'role "'): "correct the user and the password in DAEDALUS_DATABASE_URL",
    ("permission denied", "must be owner"): "make the user in DAEDALUS_DATABASE_URL its owner",
    ("too many", "connection slots"): "raise the server's max_connections",
    ("connection", "resolve"): "start the server, or correct its address in DAEDALUS_DATABASE_URL",
}


def place(database: BaseDatabaseWrapper) -> str:
    values = database.settings_dict
    if database.vendor == "sqlite":
        return f"database {values['NAME']}"
    server = f"{values['HOST'] or 'localhost'}:{values['PORT'] or 5432}"
    return f"PostgreSQL database '{values['NAME']}' at {server}"


def title(database: BaseDatabaseWrapper) -> str:
    return f"The {place(database)}"


@contextmanager
def errors_explained(database: BaseDatabaseWrapper) -> Iterator[None]:
    try:
        yield
    except DatabaseError as error:
        if error.__cause__ and _is_from_sqlite(error) != (database.vendor == "sqlite"):
            raise  # It comes from the other side of a copy.
        said = " ".join(str(error).partition("\n")[0].split())
        fix = "check its folder's permissions and free space, or restore a backup"
        if database.vendor == "postgresql":
            fix = _postgresql_fix(said.lower())
        cause = said.rpartition("failed: ")[2].removeprefix("FATAL: ")
        raise Fault(f"{title(database)} cannot be used ({cause}): {fix}.") from error


def _is_from_sqlite(error: DatabaseError) -> bool:
    return isinstance(error.__cause__, sqlite3.Error)


def _postgresql_fix(said: str) -> str:
    fitting = (fix for signs, fix in _POSTGRESQL_FIXES.items() if any(s in said for s in signs))
    return next(fitting, "see the server's log")

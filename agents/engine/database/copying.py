"""Copying every row between two databases that have the same migrations, of either kind."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

from django.db import connections, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.sqlite3.base import DatabaseWrapper as SQLite
from django.db.migrations.executor import MigrationExecutor
from django.db.models import AutoField, CharField, Field, Model, TextField

from agents.faults import Fault

Row = Sequence[Any]

_ROWS_AT_ONCE = 100  # One row may hold a whole diff.
_FILLED_BY_MIGRATING = ("contenttypes.ContentType", "auth.Permission")


@contextmanager
def sqlite_file(path: Path) -> Iterator[BaseDatabaseWrapper]:
    """A scratch database beside the installation's own, under an alias that the ORM accepts."""
    values = {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": path,
        # With no write-ahead log, the file is whole by itself.
        "OPTIONS": {"init_command": "PRAGMA journal_mode=DELETE; PRAGMA synchronous=OFF"},
    }
    alias = f"scratch {path}"
    completed = connections.configure_settings({"default": values})["default"]
    connections[alias] = database = SQLite(completed, alias)
    try:
        yield database
    finally:
        database.close()
        del connections[alias]


@cache
def _stored_models() -> list[type[Model]]:
    """One model for each table, including the tables of many-to-many fields.

    They come from the migrations, which still know the tables of a feature that is not installed.
    """
    apps = MigrationExecutor(None).loader.project_state().apps
    return [each for each in apps.get_models(include_auto_created=True) if not each._meta.proxy]


def used_tables(database: BaseDatabaseWrapper) -> list[str]:
    """The tables that hold rows which migrating did not put there."""
    return [
        model._meta.db_table
        for model in _stored_models()
        if model._meta.label not in _FILLED_BY_MIGRATING
        and model._base_manager.using(database.alias).exists()
    ]


@contextmanager
def long_transaction(database: BaseDatabaseWrapper) -> Iterator[None]:
    """A PostgreSQL transaction with no idle timeout, since copying may wait long for the disk."""
    with transaction.atomic(database.alias), database.cursor() as cursor:
        cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
        yield


@contextmanager
def one_moment(database: BaseDatabaseWrapper) -> Iterator[None]:
    """A read-only PostgreSQL transaction that sees one snapshot and holds up no writer."""
    with long_transaction(database), database.cursor() as cursor:
        cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        yield


def copy_rows(source: BaseDatabaseWrapper, target: BaseDatabaseWrapper) -> None:
    """Copy all rows in one transaction. The target must have no `used_tables`."""
    # Foreign keys are checked at the commit, so the order of tables does not matter.
    with transaction.atomic(target.alias), target.cursor() as cursor:
        for model in _stored_models():
            if model._meta.label in _FILLED_BY_MIGRATING:  # Its ids may differ from the source's.
                cursor.execute(f"DELETE FROM {target.ops.quote_name(model._meta.db_table)}")
            for rows in _batches(model, source):
                _refuse_nul(model, rows)
                _insert(model, rows, target)
            if isinstance(model._meta.pk, AutoField):
                _set_last_id(model, target, _last_id(model, source))


def _fields(model: type[Model]) -> list[Field]:
    """The model's own columns, with the primary key first."""
    return sorted(model._meta.local_concrete_fields, key=lambda field: not field.primary_key)


def _batches(model: type[Model], source: BaseDatabaseWrapper) -> Iterator[list[Row]]:
    columns = [field.attname for field in _fields(model)]
    rows = model._base_manager.using(source.alias).order_by(columns[0]).values_list(*columns)
    batch: list[Row] = list(rows[:_ROWS_AT_ONCE])
    while batch:
        yield batch
        batch = list(rows.filter(pk__gt=batch[-1][0])[:_ROWS_AT_ONCE])


def _insert(model: type[Model], rows: list[Row], target: BaseDatabaseWrapper) -> None:
    """Insert rows with plain SQL, since saving a model would renew its dates."""
    fields, quote = _fields(model), target.ops.quote_name
    columns = ", ".join(quote(str(field.column)) for field in fields)
    places = ", ".join(["%s"] * len(fields))
    prepared = [list(map(partial(_prepared, target), fields, row)) for row in rows]
    with target.cursor() as cursor:
        statement = f"INSERT INTO {quote(model._meta.db_table)} ({columns}) VALUES ({places})"
        cursor.executemany(statement, prepared)


def _prepared(target: BaseDatabaseWrapper, field: Field, value: Any) -> Any:
    if value is None and not field.null:  # Only a JSON field can hold such a null.
        return field.get_db_prep_value(None, target)
    return field.get_db_prep_save(value, target)


def _refuse_nul(model: type[Model], rows: list[Row]) -> None:
    """Refuse text with a NUL, which an edit by hand can store and inserting would alter."""
    for place, field in enumerate(_fields(model)):
        if isinstance(field, CharField | TextField):
            for row in rows:
                if "\0" in (row[place] or ""):
                    raise Fault(
                        f"{model._meta.db_table}.{field.column} holds a NUL character in row "
                        f"{row[0]}, which PostgreSQL cannot store, so nothing was restored: take "
                        "it out of the old database and back that up again, or restore into SQLite."
                    )


def _last_id(model: type[Model], database: BaseDatabaseWrapper) -> int:
    """The last id that a table gave out. The audit trail may name a row that is since deleted."""
    table, column = model._meta.db_table, _fields(model)[0].column
    with database.cursor() as cursor:
        if database.vendor == "sqlite":
            cursor.execute("SELECT max(seq) FROM sqlite_sequence WHERE name = %s", [table])
        else:
            last_value = "SELECT pg_sequence_last_value(pg_get_serial_sequence(%s, %s))"
            cursor.execute(last_value, [table, column])
        (counted,) = cursor.fetchone()
        cursor.execute(f"SELECT max({column}) FROM {database.ops.quote_name(table)}")
        return max(counted or 0, cursor.fetchone()[0] or 0)


def _set_last_id(model: type[Model], database: BaseDatabaseWrapper, last: int) -> None:
    table, column = model._meta.db_table, _fields(model)[0].column
    with database.cursor() as cursor:
        if database.vendor == "sqlite":
            cursor.execute("DELETE FROM sqlite_sequence WHERE name = %s", [table])
            cursor.execute("INSERT INTO sqlite_sequence VALUES (%s, %s)", [table, last])
        else:
            set_value = "SELECT setval(pg_get_serial_sequence(%s, %s), %s, %s)"
            cursor.execute(set_value, [table, column, max(last, 1), last > 0])

"""What makes both databases keep the same text and the same JSON."""

import json
import re
from collections.abc import Callable
from typing import Any

from django.db import models
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models.fields.json import KeyTransform
from django.db.models.lookups import IContains, IRegex

from agents.text.cleaning import storable


class JSONText(models.JSONField):
    """JSON that comes back as it was stored.

    PostgreSQL's own type reorders keys, which a model and its provider's cache would notice, and
    refuses NUL and the surrogates that stand for a file name's undecodable bytes.
    """

    def db_type(self, connection: BaseDatabaseWrapper) -> str:
        return "text"

    def get_db_prep_value(self, value: Any, connection: Any, prepared: bool = False) -> str:
        try:
            text = json.dumps(value, ensure_ascii=False, allow_nan=False)
        except ValueError:  # JSON has no NaN or infinity, so they become null.
            finite = json.loads(json.dumps(value), parse_constant=lambda name: None)
            text = json.dumps(finite, ensure_ascii=False)
        return storable(text)  # It writes a surrogate just as JSON escapes one.

    def get_transform(self, name: str) -> Any:
        return lambda column: KeyTransform(name, _Parsed(column))


class _Parsed(models.Func):
    """The stored text as jsonb, for looking up a key. What jsonb refuses reads as U+FFFD."""

    template = "%(expressions)s"
    output_field = models.JSONField()

    def as_postgresql(self, compiler: Any, connection: BaseDatabaseWrapper) -> Any:
        text, parameters = self.as_sql(compiler, connection)
        refused = [r"\\u(0000|d[89a-f]..)", r"\\ufffd"]
        return f"regexp_replace({text}, %s, %s, 'g')::jsonb", [*parameters, *refused]


@models.CharField.register_lookup
@models.TextField.register_lookup
class _IContains(IContains):
    """SQLite's LIKE ignores the case of ASCII letters only. Its REGEXP is Python's."""

    def as_sqlite(self, compiler: Any, connection: BaseDatabaseWrapper) -> Any:
        if isinstance(self.rhs, str) and not self.rhs.isascii():
            return IRegex(self.lhs, re.escape(storable(self.rhs))).as_sql(compiler, connection)
        return self.as_sql(compiler, connection)


def keep_text_storable(connection: BaseDatabaseWrapper, **signal: Any) -> None:
    """Clean the text parameters of every query, so that no stored or searched text fails one."""
    if _execute_storable not in connection.execute_wrappers:
        # Inserted first, since Django takes a temporary wrapper off the end.
        connection.execute_wrappers.insert(0, _execute_storable)


def _execute_storable(execute: Callable[..., Any], sql: str, parameters: Any, *rest: Any) -> Any:
    return execute(sql, _storable(parameters), *rest)


def _storable(value: Any) -> Any:
    if isinstance(value, str):
        return value if value.isascii() and "\0" not in value else storable(value)
    if type(value) in (list, tuple):
        return type(value)(map(_storable, value))
    return value

import logging
import os
from contextlib import suppress

from django.apps import apps
from django.core.exceptions import SynchronousOnlyOperation
from django.db import Error, connection

from agents.rules.masking import Secrets, secrets_in


class MaskingFormatter(logging.Formatter):
    """Masks known secrets in the whole record, its traceback included."""

    def format(self, record: logging.LogRecord) -> str:
        return _secrets().masked(super().format(record))


def _secrets() -> Secrets:
    if not apps.models_ready:
        return Secrets(secrets_in(os.environ))
    from agents.known_secrets import known_secrets  # Logging is set up before models are.

    # A log line must neither open a connection, which a fork would inherit, nor touch a
    # transaction. Keys entered in the browser are then those that this process last read.
    if connection.connection is not None and not connection.in_atomic_block:
        with suppress(Error, SynchronousOnlyOperation):
            return known_secrets()
    return known_secrets(ask_database=False)

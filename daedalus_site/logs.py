"""What a record of the log looks like."""

import logging
import os
import re
import socket
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

from django.apps import apps
from django.core.exceptions import SynchronousOnlyOperation
from django.db import Error, connection
from django.http import HttpRequest, HttpResponse

from agents.log_context import about_task, current_task_id
from agents.text.masking import Secrets, secrets_in

LONGEST_RECORD = 20_000
MOST_LINES = 400

# What a terminal obeys or a reader takes for a line's end, and what UTF-8 cannot hold.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class MaskingFormatter(logging.Formatter):
    """Masks known secrets in the whole record, its traceback included."""

    def format(self, record: logging.LogRecord) -> str:
        # Records of a lower level hold only our own words, and text that was masked when stored.
        secrets = _secrets(ask_database=record.levelno >= logging.WARNING)
        return secrets.masked(super().format(record))


class LineFormatter(MaskingFormatter):
    """Every line says when, where and for which task, so that grep finds whole records.

    The first has `:` after the logger's name and the others have `|`, so no text can pass for a
    record of its own.
    """

    def __init__(self, part: str) -> None:
        super().__init__()
        self._process = f"{part}@{socket.gethostname()}"

    def format(self, record: logging.LogRecord) -> str:
        if "lines" not in vars(record):  # Once for both handlers.
            record.lines = self._lines(record)
        return vars(record)["lines"]

    def _lines(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        # Django reports a failed request after the middleware has returned.
        task_id = current_task_id() or getattr(getattr(record, "request", None), "task_id", None)
        heading = (
            f"{time.removesuffix('+00:00')}Z {record.levelname} {self._process}[{record.process}] "
            f"task={task_id or '-'} {record.name}"
        )
        text = _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], super().format(record))
        return f"{heading}: " + f"\n{heading}| ".join(_shortened(text))


def task_id_middleware(
    get_response: Callable[[HttpRequest], HttpResponse],
) -> Callable[[HttpRequest], HttpResponse]:
    """Name in a request's log records the first task that it looks up or changes."""

    def handle(request: HttpRequest) -> HttpResponse:
        with about_task(None) as subject:
            response = get_response(request)
        vars(request)["task_id"] = subject.task_id
        return response

    return handle


def _shortened(text: str) -> list[str]:
    """Cut the middle out of a long record, since a traceback ends with its cause."""
    if len(text) > LONGEST_RECORD:
        text = f"{text[: LONGEST_RECORD // 2]}[...]{text[-LONGEST_RECORD // 2 :]}"
    lines = text.rstrip("\n").split("\n")
    if len(lines) > MOST_LINES:
        lines[MOST_LINES // 2 : -MOST_LINES // 2] = ["[...]"]
    return lines


def _secrets(*, ask_database: bool) -> Secrets:
    if not apps.models_ready:
        return Secrets(secrets_in(os.environ))
    from agents.known_secrets import known_secrets  # Logging is set up before models are.

    # A log line must neither open a connection, which a fork would inherit, nor touch a
    # transaction. Keys entered in the browser are then those that this process last read.
    if ask_database and connection.connection is not None and not connection.in_atomic_block:
        with suppress(Error, SynchronousOnlyOperation):
            return known_secrets()
    return known_secrets(ask_database=False)

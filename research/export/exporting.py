"""Writing an export. The command, the page and the API all come here."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import partial
from itertools import chain
from typing import IO

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import FileResponse

from agents.engine.history.audit import record_audit
from agents.faults import Fault
from agents.known_secrets import known_secrets
from agents.models import Task
from agents.refusals import NothingToExport
from research.attachments import attachment
from research.export import pairs, trajectories
from research.export.conversations import conversations_of
from research.export.formats import FORMATS
from research.export.rows import Row
from research.export.selection import chosen_tasks, families

KINDS = {
    "trajectories": (trajectories.COLUMNS, trajectories.trajectories),
    "pairs": (pairs.COLUMNS, pairs.pairs),
}


@dataclass(frozen=True)
class Export:
    kind: str
    format: str
    repo: str = ""
    since: date | None = None

    @property
    def file_name(self) -> str:
        return f"{self.kind}.{self.format}"


def write_export(user: User | None, export: Export, file: IO[bytes]) -> int:
    """Write an export, and return its number of rows. No user means the server's operator.

    Raises NothingToExport before anything is written.
    """
    tasks = chosen_tasks(user, export.repo, export.since)
    rows = _rows(export.kind, tasks)
    if (first := next(rows, None)) is None:
        raise NothingToExport(_why_no_rows(export, has_tasks=tasks.exists()))
    written = 0

    def counted() -> Iterator[Row]:
        nonlocal written
        for row in chain([first], rows):
            written += 1
            yield row

    try:
        FORMATS[export.format](file, KINDS[export.kind][0], counted())
        file.flush()
    except OSError as error:
        cause = error.strerror or error
        raise Fault(f"The export cannot be written ({cause}): mend that and try again.") from error
    facts = {"Rows": written, "Repository": export.repo or "all", "Since": export.since or "ever"}
    detail = "\n".join(f"{name}: {value}" for name, value in facts.items())
    record_audit(user, "Exported", export.file_name, detail=detail)
    return written


def download(user: User, export: Export) -> FileResponse:
    return attachment(export.file_name, partial(write_export, user, export))


def _why_no_rows(export: Export, *, has_tasks: bool) -> str:
    if has_tasks and export.kind == "pairs":
        return (
            "no change of these tasks was sent back and then approved. "
            "Choose more tasks, or export trajectories."
        )
    if has_tasks:
        return "no agent has worked on these tasks yet. Try again once one has."
    if export.repo or export.since:
        return "no task fits. Choose another repository or an earlier day."
    return "you see no task yet, and the demo is left out. Run a task first."


def _rows(kind: str, tasks: QuerySet[Task]) -> Iterator[Row]:
    secrets = known_secrets()  # Some may have become secrets after the text was stored.
    for family in families(tasks):
        seen = set()
        for conversation in conversations_of(family):
            for row in KINDS[kind][1](conversation, secrets):
                if row["id"] not in seen:
                    seen.add(row["id"])
                    yield row

import logging
from functools import partial

from django.db import transaction

from agents.known_secrets import without_secrets
from agents.log_context import about_task
from agents.models import Event, Task
from agents.text.cleaning import headline

logger = logging.getLogger(__name__)

_Kind = Event.Kind
_DETAIL = (_Kind.AGENT, _Kind.TOOL, _Kind.COMMAND, _Kind.REVIEW, _Kind.CHECKPOINT)
_LOG_LEVELS: dict[str, int] = {
    _Kind.ERROR: logging.WARNING,
    **dict.fromkeys(_DETAIL, logging.DEBUG),
}


def record_event(
    task: Task,
    kind: Event.Kind,
    message: str,
    *,
    actor: str = "",
    level: Event.Level = Event.Level.INFO,
) -> None:
    """Add a line to the timeline. `task` must be locked, which keeps the numbers free of gaps."""
    task.last_seq += 1
    message = without_secrets(message).strip()
    event = Event.objects.create(
        task=task, seq=task.last_seq, kind=kind, level=level, actor=actor, message=message
    )
    # After the commit, so that the log shows nothing that was rolled back, and holds up no lock.
    transaction.on_commit(partial(_log, event))


def _log(event: Event) -> None:
    level = _LOG_LEVELS.get(event.kind, logging.INFO)
    if logger.isEnabledFor(level):
        label = f"{event.kind} ({event.actor})" if event.actor else event.kind
        with about_task(event.task_id):
            logger.log(level, "%s: %s", label, headline(event.message, 200))

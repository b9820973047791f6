import logging

from agents.known_secrets import without_secrets
from agents.models import Event, Task
from agents.rules.text import headline

logger = logging.getLogger(__name__)


def record_event(
    task: Task,
    kind: Event.Kind,
    message: str,
    *,
    actor: str = "",
    level: Event.Level = Event.Level.INFO,
) -> None:
    """`task` must be locked, which is what keeps the sequence free of gaps."""
    task.last_seq += 1
    message = without_secrets(message).strip()
    Event.objects.create(
        task=task, seq=task.last_seq, kind=kind, level=level, actor=actor, message=message
    )
    logger.debug("task %s: %s: %s", task.pk, actor or kind, headline(message, 200))

"""The files of tasks. Whoever may see a task may see its files."""

from collections.abc import Collection

from django.conf import settings
from django.contrib.auth.models import User
from django.db.models import QuerySet

from agents.adapters.attachments.store import AttachmentStore
from agents.models import Attachment, Task
from agents.queries.access import get_task
from agents.refusals import NotFound
from agents.text.attachment_references import with_references

FROM_PEOPLE = (Attachment.Origin.REQUEST, Attachment.Origin.MESSAGE)


def attachment_store() -> AttachmentStore:
    return AttachmentStore(settings.DAEDALUS_HOME)


def attached_by_people(task: Task) -> QuerySet[Attachment]:
    return task.attachments.filter(origin__in=FROM_PEOPLE)


def request_attachments(task: Task) -> QuerySet[Attachment]:
    return task.attachments.filter(origin=Attachment.Origin.REQUEST)


def request_with_references(task: Task) -> str:
    return with_references(task.text, request_attachments(task))


def attachments_named(task: Task, keys: Collection[str]) -> dict[str, Attachment]:
    """The files with these keys, in their order. A fork or a follow-up names other tasks' too.

    Rights go by repository, so no key reaches beyond this task's.
    """
    rows = Attachment.objects.filter(key__in=keys, task__repository=task.repository_id)
    found = {row.key: row for row in sorted(rows, key=lambda row: row.task_id == task.pk)}
    return {key: found[key] for key in keys if key in found}


def read_attachment(user: User, task_id: int, key: str) -> tuple[Attachment, bytes]:
    task = get_task(user, task_id)
    if not (attachment := attachments_named(task, [key]).get(key)):
        raise NotFound(f"Task #{task.pk} has no such file: pick one from its page.")
    if (data := attachment_store().read(key)) is None:
        raise NotFound(
            f"{attachment.name} is not kept any more: "
            f"files are freed {settings.RETENTION_DAYS} days after their task is complete."
        )
    return attachment, data

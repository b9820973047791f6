"""Taking the files that come with a request or a message, and freeing them in the end."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from agents.actions.validation import validated_text
from agents.adapters.attachments.files import (
    LARGEST_TOGETHER,
    MOST_FILES,
    CheckedFile,
    UnfitFile,
    checked_file,
    plain_name,
    require_size,
)
from agents.flow.table import Phase
from agents.known_secrets import without_secrets
from agents.models import Attachment, Task
from agents.queries.attachments import attached_by_people, attachment_store
from agents.refusals import Refusal
from agents.text.attachment_references import with_references

MOST_FILES_OF_A_TASK = 100

Files = Sequence[CheckedFile | Attachment]  # New ones, or those that are stored already.


def checked_files(files: Sequence[tuple[str, bytes]]) -> list[CheckedFile]:
    """Files, given by name and content, as they will be stored. Slow: call it under no lock."""
    require_within_limits([(name, len(data)) for name, data in files])
    with _as_refusal():
        checked = [checked_file(name, data, without_secrets) for name, data in files]
    return list({file.key: file for file in checked}.values())


def require_within_limits(sizes: Sequence[tuple[str, int]]) -> None:
    """Refuse files by their names and sizes, before any is read."""
    if len(sizes) > MOST_FILES:
        raise Refusal(f"That is {len(sizes)} files: attach {MOST_FILES} at most at once.")
    with _as_refusal():
        for name, size in sizes:
            require_size(plain_name(name, without_secrets), size)
    if (total := sum(size for _, size in sizes)) > LARGEST_TOGETHER:
        raise Refusal(
            f"The files have {total:,} bytes together: "
            f"attach {LARGEST_TOGETHER // 10**6} MB at most at once."
        )


def validated_message(text: str, files: Files, *, may_be_empty: bool = False) -> str:
    """A message's words. Files may stand in their place."""
    if_empty = "" if files or may_be_empty else "write what the agent should know"
    return validated_text(text, what="message", if_empty=if_empty)


def store_files(files: Files) -> None:
    """Put the bytes on the disk. Call it before `attach`, and before its transaction."""
    for file in files:
        if isinstance(file, CheckedFile):
            attachment_store().save(file)


def facts_of(file: CheckedFile | Attachment) -> dict[str, Any]:
    """The columns of an Attachment that describe the file."""
    names = ("key", "name", "media_type", "size", "width", "height", "lines")
    return {name: getattr(file, name) for name in names}


def stored_files(facts: Iterable[dict[str, Any]]) -> list[Attachment]:
    """Files that were stored for a request which had to wait, by their `facts_of`."""
    files = [Attachment(**each) for each in facts]
    if gone := [file.name for file in files if not attachment_store().has(file.key)]:
        raise Refusal(f"{gone[0]} is not kept any more: send the request again.")
    return files


def attach(task: Task, files: Files, origin: Attachment.Origin) -> list[Attachment]:
    """Make stored files the task's. `task` must be locked, or new."""
    return [task.attachments.get_or_create(origin=origin, **facts_of(file))[0] for file in files]


def words_with_files(task: Task, text: str, files: Files) -> str:
    """A message as it is stored, once its files are the task's. `task` must be locked."""
    attach(task, files, Attachment.Origin.MESSAGE)
    if files and attached_by_people(task).count() > MOST_FILES_OF_A_TASK:
        raise Refusal(
            f"Task #{task.pk} would have over {MOST_FILES_OF_A_TASK} files: "
            "send the message without them, or start a new task."
        )
    return with_references(text, files)


def free_attachments(cutoff: datetime) -> None:
    """Free the files of tasks that were complete by then, unless another task goes on from them."""
    tasks = Task.objects.order_by().values_list("pk", "follow_up_of", "forked_from")
    thread_of = {pk: first or pk for pk, first, _ in tasks}
    forks = [(pk, source) for pk, _, source in tasks if source]
    open_ids = Task.objects.exclude(phase=Phase.COMPLETE, updated__lt=cutoff).values_list("pk")
    threads = {thread_of.get(pk, pk) for (pk,) in open_ids}
    for fork, source in sorted(forks, reverse=True):  # A fork is younger than its source.
        if thread_of[fork] in threads:
            threads.add(thread_of[source])
    rows = Attachment.objects.order_by().values_list("task", "key")
    kept = {key for task, key in rows if task not in thread_of or thread_of[task] in threads}
    attachment_store().free_all_but(kept, older_than=cutoff.timestamp())


@contextmanager
def _as_refusal() -> Iterator[None]:
    try:
        yield
    except UnfitFile as problem:
        raise Refusal(str(problem)) from None

"""lessons.md. It is made on request and never stored, so no commit can hold it."""

from collections.abc import Iterable

from django.utils import timezone

from agents.features.memories.models import Memory
from agents.features.memories.queries import accepted_memories, learnt_on
from agents.features.memories.wording import Kind
from agents.models import Repository, Task
from agents.queries.documents import bullet
from agents.queries.history import path_to

_HEADINGS = {
    Kind.LESSON: "Lessons",
    Kind.ARCHITECTURE: "Architecture decisions",
    Kind.STYLE: "Coding style",
    Kind.INSIGHT: "Insights",
}


def task_lessons_markdown(task: Task) -> str:
    learnt = learnt_on(path_to(task.head_id), task.repository_id)
    title = f"Learnt in task #{task.pk}: {task.title}"
    return _lessons(title, learnt, "Nothing yet.")


def repository_lessons_markdown(repository: Repository) -> str:
    title = f"Learnt about {repository.name}"
    return _lessons(title, accepted_memories(repository.pk), "Nothing has been accepted yet.")


def _lessons(title: str, memories: Iterable[Memory], if_none: str) -> str:
    oldest_first = sorted(memories, key=lambda memory: memory.pk)
    sections = [
        f"## {heading}\n\n" + "\n".join(entries)
        for kind, heading in _HEADINGS.items()
        if (entries := [_memory(memory) for memory in oldest_first if memory.kind == kind])
    ]
    return "\n\n".join([f"# {title}", *(sections or [if_none])]) + "\n"


def _memory(memory: Memory) -> str:
    day = timezone.localdate(memory.created).isoformat()
    is_lesson = memory.kind == Kind.LESSON
    details = {
        "Mistake": memory.mistake,
        "Rule": memory.text if is_lesson else "",
        "Enforcement": memory.enforcement,
        "Files": ", ".join(memory.paths.splitlines()),
        "State": "not accepted yet" if memory.state == Memory.State.PROPOSED else "",
    }
    return bullet(day if is_lesson else f"{day}: {memory.text}", details)

"""todo.md and lessons.md. They are made on request and never stored, so no commit can hold them."""

from collections.abc import Iterable

from django.utils import timezone

from agents.features.memories.models import Memory
from agents.features.memories.queries import accepted_memories, learnt_on
from agents.features.memories.wording import Kind
from agents.models import Repository, Task, TodoItem
from agents.queries.history import path_to
from agents.queries.status import todo_items

_HEADINGS = {
    Kind.LESSON: "Lessons",
    Kind.ARCHITECTURE: "Architecture decisions",
    Kind.STYLE: "Coding style",
    Kind.INSIGHT: "Insights",
}


def todo_markdown(task: Task) -> str:
    items = "\n".join(map(_item, todo_items(task))) or "There is no plan yet."
    return f"# Plan of task #{task.pk}: {task.title}\n\n{items}\n"


def task_lessons_markdown(task: Task) -> str:
    learnt = learnt_on(path_to(task.head_id), task.repository_id)
    title = f"Learnt in task #{task.pk}: {task.title}"
    return _lessons(title, learnt, "Nothing yet.")


def repository_lessons_markdown(repository: Repository) -> str:
    title = f"Learnt about {repository.name}"
    return _lessons(title, accepted_memories(repository.pk), "Nothing has been accepted yet.")


def _item(item: TodoItem) -> str:
    box = "x" if item.status == TodoItem.Status.DONE else " "
    details = {
        "Done when": item.acceptance,
        "Verified by": item.verify and f"\n{item.fenced_verify}",
        "Status": "in progress" if item.status == TodoItem.Status.IN_PROGRESS else "",
        "Commit": item.commit,
    }
    return _entry(f"[{box}] {item.description}", details)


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
    return _entry(day if is_lesson else f"{day}: {memory.text}", details)


def _entry(text: str, details: dict[str, str]) -> str:
    """A bullet, with one below it for each detail that is not empty."""
    lines = [text]
    for label, detail in details.items():
        if detail:
            lines.append(f"- {label}: {detail}".replace(": \n", ":\n", 1).replace("\n", "\n  "))
    return "- " + "\n".join(lines).replace("\n", "\n  ")

"""todo.md. It is made on request and never stored, so no commit can hold it."""

from agents.models import Task, TodoItem
from agents.queries.status import todo_items


def todo_markdown(task: Task) -> str:
    items = "\n".join(map(_item, todo_items(task))) or "There is no plan yet."
    return f"# Plan of task #{task.pk}: {task.title}\n\n{items}\n"


def _item(item: TodoItem) -> str:
    box = "x" if item.status == TodoItem.Status.DONE else " "
    details = {
        "Done when": item.acceptance,
        "Verified by": item.verify and f"\n{item.fenced_verify}",
        "Status": "in progress" if item.status == TodoItem.Status.IN_PROGRESS else "",
        "Commit": item.commit,
    }
    return bullet(f"[{box}] {item.description}", details)


def bullet(text: str, details: dict[str, str]) -> str:
    """A Markdown bullet, with a nested one for each detail that is not empty."""
    lines = [text]
    for label, detail in details.items():
        if detail:
            lines.append(f"- {label}: {detail}".replace(": \n", ":\n", 1).replace("\n", "\n  "))
    return "- " + "\n".join(lines).replace("\n", "\n  ")

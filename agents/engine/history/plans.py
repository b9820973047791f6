from collections.abc import Mapping, Sequence
from typing import Any

from agents.models import Plan, Task, TodoItem


def add_plan_version(
    task: Task, done: Sequence[TodoItem], remaining: Sequence[Mapping[str, str]], **fields: Any
) -> tuple[Plan, list[TodoItem]]:
    """Store a new version of the plan, and return it with its open items.

    `task` must be locked, and the caller moves its cursor to the new plan.
    """
    plan = Plan.objects.create(task=task, version=task.plans.count() + 1, **fields)
    contents = [*(item.content for item in done), *remaining]
    items = [plan.items.create(index=index, **content) for index, content in enumerate(contents)]
    return plan, items[len(done) :]

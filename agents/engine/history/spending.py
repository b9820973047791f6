"""Recording what calls to models cost. Every function here needs the task locked."""

from typing import Any

from agents.engine.history.counters import count_call
from agents.models import Task
from agents.models.usage import OpenCall


def record_call(task: Task, **fields: Any) -> None:
    call = task.calls.create(**fields)
    count_call(call)
    task.model_calls += 1
    task.prompt_tokens += call.prompt_tokens
    task.cached_tokens += call.cached_tokens
    task.completion_tokens += call.completion_tokens
    task.priced_usd += call.cost_usd or 0
    if call.cost_usd is None:
        task.unpriced_calls += 1
        task.unpriced_tokens += call.prompt_tokens + call.completion_tokens


def record_lost_call(task: Task) -> None:
    """Count the call that a killed worker left open, which the provider may have charged for."""
    for left in OpenCall.objects.filter(task=task):
        if left.if_lost:
            record_call(task, **left.if_lost)
        left.delete()

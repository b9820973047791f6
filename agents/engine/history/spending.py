"""Recording what calls to models cost. Every function here needs the task locked."""

from collections.abc import Container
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


def record_lost_calls(task: Task, in_flight: Container[int] = ()) -> list[int]:
    """Count the calls that a killed worker left open, which the provider may have charged for.

    Returns the ids of the others, which are among the caller's own `in_flight`.
    """
    still_open = []
    for call in OpenCall.objects.filter(task=task):
        if call.pk in in_flight:
            still_open.append(call.pk)
            continue
        if call.if_lost:
            record_call(task, **call.if_lost)
        call.delete()
    return still_open

"""Claiming room in the budgets for a call, or pausing the task before the call is made."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from django.db.models import Max

from agents.adapters.providers.traits import LONGEST_REPLY_OF_ANY_MODEL, Price
from agents.engine.history.spending import record_lost_calls
from agents.engine.locks import lock_submitter
from agents.flow.questions import Choice, ChoiceId, choice
from agents.harness.step_context import NeedsPerson, StepContext
from agents.models import ModelCall, Task
from agents.models.budgets import TASK_SETTINGS, Budget, Unit
from agents.models.usage import OpenCall
from agents.queries.usage import daily_budgets, daily_limits, shared_budgets
from agents.retrying import retry

_WAIT_SECONDS = 0.2
_SHORTEST_EXPECTED_REPLY = 512
_ROOM_FOR_ERROR = 1.25  # A prompt is only estimated, and pausing early is the lesser harm.
_ROOM_FOR_AN_ANSWER = 1.1  # The words with which a person resumes make the prompt longer.
_PRICES = "An admin can enter its price under Model profiles in the admin"
_CHECK_AGAIN = choice(ChoiceId.CHECK_AGAIN, "Check again")


@dataclass(frozen=True)
class Allowance:
    call: OpenCall
    models: list[str]  # The models that the budgets have room for.
    reply_limit: float


def claim_room(
    step: StepContext,
    prices: Mapping[str, Price | None],
    prompt_tokens: int,
    if_lost: dict[str, Any],
    longest_reply: int | None = None,
) -> Allowance:
    """`prices` are those of the model to be called, and then of its fallback.

    `if_lost` is recorded for the call if its worker dies before it can say what it cost.
    A call goes beside others of its step only if the budgets have room for the longest reply to
    each. Otherwise it waits for them.
    """
    longest_reply = longest_reply or LONGEST_REPLY_OF_ANY_MODEL
    claim = partial(_claim, step, prices, prompt_tokens, if_lost, longest_reply)
    return retry(claim, _NoRoomYet, lambda *_: _WAIT_SECONDS, step.cancelled)


class _NoRoomYet(Exception):
    """The step's other calls may need what is left of a budget."""


def _claim(
    step: StepContext,
    prices: Mapping[str, Price | None],
    prompt_tokens: int,
    if_lost: dict[str, Any],
    longest_reply: int,
) -> Allowance:
    prompt_tokens = math.ceil(prompt_tokens * _ROOM_FOR_ERROR)
    model, price = next(iter(prices.items()))
    with step.lease.write() as task:
        open_calls = dict(step.open_calls)
        beside = [open_calls[pk] for pk in record_lost_calls(task, open_calls)]
        common: list[Budget] = []
        if task.shared_budget_id or daily_limits(task.submitter_id):
            lock_submitter(task)  # One person's tasks share a daily budget.
            common = shared_budgets(task) if task.shared_budget_id else daily_budgets(task)
        calls = ModelCall.objects.filter(task=task)
        longest = calls.aggregate(longest=Max("completion_tokens", default=0))["longest"]
        reply_tokens = min(max(longest, _SHORTEST_EXPECTED_REPLY), LONGEST_REPLY_OF_ANY_MODEL)

        def budgets_at(price: Price | None) -> list[Budget]:
            waived = task.unpriced_allowed
            return common + [each for each in task.budgets if each.binds(price, waived=waived)]

        def room_at(price: Price | None) -> float:
            rooms = (each.longest_reply(prompt_tokens, price) for each in budgets_at(price))
            return min(rooms, default=math.inf)

        at_most = {
            Unit.TOKENS: prompt_tokens + longest_reply,
            Unit.USD: price.of(prompt_tokens, longest_reply) if price else 0,
        }
        for budget in budgets_at(price) if beside else ():
            if budget.spent + sum(each[budget.unit] for each in (*beside, at_most)) > budget.limit:
                raise _NoRoomYet
        short = [
            b for b in budgets_at(price) if b.longest_reply(prompt_tokens, price) < reply_tokens
        ]
        if not short:
            call = OpenCall.objects.create(
                task=task,
                step=step.lease.step,
                attempt=step.lease.step.attempt,
                tokens=prompt_tokens + reply_tokens,
                usd=price.of(prompt_tokens, reply_tokens) if price else 0,
                if_lost=if_lost,
            )
            step.open_calls[call.pk] = at_most
            rooms = {name: room_at(each) for name, each in prices.items()}
            fitting = {name: room for name, room in rooms.items() if room >= reply_tokens}
            return Allowance(call, list(fitting), min(fitting.values()))
        budget = short[0]
        needed = budget.charge(prompt_tokens, reply_tokens, price)
        if task.shared_budget_id:
            question, grant = _in_an_evaluation(budget, needed, model)
        else:
            priced = budget.counts(price)
            question, grant = (
                _too_little(task, budget, needed) if priced else _unpriced(budget, model)
            )
    pause = NeedsPerson(question := step.clean(question), _choices(budget, grant))
    pause.budget_request = {"question": question, **grant}
    raise pause


def _choices(budget: Budget, grant: Mapping[str, float]) -> list[Choice]:
    if budget.unit in grant:
        return [choice(ChoiceId.GRANT, f"Grant another {budget.in_words(grant[budget.unit])}")]
    if "unpriced" in grant:
        return [choice(ChoiceId.GRANT, "Go on, even without a price"), _CHECK_AGAIN]
    return [_CHECK_AGAIN]


def _no_room(budget: Budget, needed: float) -> str:
    return (
        f"budget of {budget} has no room for the next model call: "
        f"{budget.in_words(budget.spent)} used, and the call may need {budget.in_words(needed)}."
    )


def _in_an_evaluation(budget: Budget, needed: float, model: str) -> tuple[str, dict[str, float]]:
    """The reason to halt an evaluation's task. Only its own budget spares the rest of the run."""
    if needed == math.inf:
        cause = f"The price of {model} is unknown, so a budget of {budget} cannot be kept."
        return f"{cause} {_PRICES}, or give the budget in tokens.", {"pauses_run": True}
    if budget.shared:
        counted = "Calls in flight count as used."
        return f"The run's {_no_room(budget, needed)} {counted}", {"pauses_run": True}
    return f"The instance's {_no_room(budget, needed)}", {"pauses_run": False}


def _too_little(task: Task, budget: Budget, needed: float) -> tuple[str, dict[str, float]]:
    """The question to ask when a budget has no room, and what an answer to it grants."""
    words, facts = budget.in_words, _no_room(budget, needed)
    if budget.shared:
        return (
            f"{task.submitter.username}'s daily {facts} Resume the task after midnight UTC, or "
            "once an admin has raised that budget on the user's page."
        ), {}
    shortfall = budget.spent + needed * _ROOM_FOR_AN_ANSWER - budget.limit
    more = max(task.first_limits[budget.unit], shortfall)
    more = math.ceil(more) if budget.unit == Unit.TOKENS else more
    question = f"The task's {facts} Grant another {words(more)} to go on."
    if budget.is_default:
        question += f" An admin can change this default with {TASK_SETTINGS[budget.unit]}."
    return question, {budget.unit: more}


def _unpriced(budget: Budget, model: str) -> tuple[str, dict[str, float]]:
    whose = "daily" if budget.shared else "task's"
    cause = (
        f"The price of {model} is unknown, so the {whose} budget of "
        f"{budget} cannot be kept. {_PRICES}."
    )
    if budget.shared:
        return f"{cause} Then resume the task.", {}
    return f"{cause} If you resume without one, its calls will not count.", {"unpriced": True}

"""One request to a model: within the budgets, shown as it is written, and paid for on record."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from django.db import Error as DatabaseError
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.functional import cached_property

from agents import llm
from agents.harness.budgets import claim_room
from agents.harness.drafts import DraftWriter
from agents.harness.run import Run
from agents.journal import wake
from agents.journal.locks import locked_task
from agents.journal.spending import record_call
from agents.models import Event, ModelCall, Task
from agents.models.compiled import instances, rows
from agents.models.model_profiles import ModelProfile
from agents.models.usage import OpenCall
from agents.rules.model_traits import (
    Price,
    Traits,
    chosen_effort,
    corrected_estimate,
    estimate_tokens,
)
from agents.rules.replies import Reply, Usage


@dataclass(frozen=True)
class Request:
    model_role: str
    purpose: str
    messages: list[dict[str, Any]]
    tools: list[dict[str, Any]] = field(default_factory=list)
    actor: str = ""  # Under whose name people watch the reply. Without one, nobody does.

    @cached_property
    def estimate(self) -> int:
        return estimate_tokens(self.messages, self.tools)

    def as_call(self, model: str, usage: Usage, *, unfinished: bool = False) -> dict[str, Any]:
        """The fields of its ModelCall."""
        asked = {"role": self.model_role, "purpose": self.purpose, "model": model}
        return asked | asdict(usage) | {"estimated_tokens": self.estimate, "unfinished": unfinished}


def traits_of(run: Run, model: str) -> Traits:
    listed = run.known_traits.get(model) or llm.known_traits(model, run.environment)
    if listed.window:
        run.known_traits[model] = listed
    profiles = instances(_profile, model)
    return profiles[0].applied_to(listed) if profiles else listed


def _profile(model: str) -> QuerySet[ModelProfile]:
    return ModelProfile.objects.filter(name=model)


def expected_tokens(run: Run, request: Request) -> int:
    # A fork goes on with its source's conversations. Other tasks' counts say nothing of these.
    model = run.config.models[request.model_role]
    for task_id in filter(None, [run.task.pk, run.task.forked_from_id]):
        for estimate, count, *_ in rows(_last_call, task_id, model):
            return corrected_estimate(request.estimate, last_estimate=estimate, last_count=count)
    return request.estimate


def _last_call(task_id: int, model: str) -> QuerySet[ModelCall, tuple[int, int, int, float | None]]:
    calls = ModelCall.objects.filter(task=task_id, model=model, unfinished=False).order_by("-pk")
    fields = ("estimated_tokens", "prompt_tokens", "completion_tokens", "cost_usd")
    return calls.values_list(*fields)[:1]


@contextmanager
def paid_reply(run: Run, request: Request) -> Iterator[Reply]:
    """Yields inside the transaction that records the cost, so that the reply is stored with it."""
    run.before_call()
    call = _MeteredCall(run, request)
    unstored, run.unstored_reply = run.unstored_reply, None
    reply = unstored[1] if unstored and unstored[0] == request else None
    try:
        reply = reply or call.ask()
        with run.lease.write() as task:
            call.settle(task, reply.model, reply.usage)
            yield reply
    except Exception as error:
        if reply and not isinstance(error, DatabaseError):  # Such as a stop that came just then.
            call.count_unfinished(reply.model, reply.usage)
        # The row tells whether a commit that seemed to fail went through.
        elif call.close() and reply:
            run.unstored_reply = request, reply
        raise
    finally:
        wake.wake(wake.DRAFTS, run.task.pk)


class _MeteredCall:
    """Holds room in the budgets for each attempt. Whoever deletes that row records the cost."""

    def __init__(self, run: Run, request: Request) -> None:
        self._run = run
        self._request = request
        self._prompt_tokens = expected_tokens(run, request)
        models = filter(None, [run.config.models[request.model_role], run.config.fallback_model])
        self._traits = {model: self._traits_for_request(model) for model in models}
        self._claim(list(self._traits))

    def ask(self) -> Reply:
        run, request = self._run, self._request
        model, *fallback = self._allowance.models
        names = [tool["function"]["name"] for tool in request.tools]
        drafts = DraftWriter(run, request.actor, names)

        def on_retry(sentence: str) -> None:
            drafts.clear()
            run.log(Event.Kind.RETRY, sentence, actor=request.actor, level=Event.Level.WARNING)

        try:
            return llm.complete(
                model,
                request.messages,
                request.tools,
                environment=run.environment,
                cancelled=run.cancelled,
                on_retry=on_retry,
                on_draft=drafts.show if request.actor else lambda draft: None,
                on_tools_refused=self._remember_refused_tools,
                on_unfinished=self.count_unfinished,
                renew_limit=self._renew_limit,
                fallback_model=fallback[0] if fallback else "",
                traits=self._traits,
                reply_limit=self._reply_limit(model),
                expected_tokens=self._prompt_tokens,
            )
        except llm.ContextOverflow as overflow:
            if size := overflow.window:
                _remember(overflow.model, refused_length=timezone.now(), stated_context_tokens=size)
            raise

    def settle(self, task: Task, model: str, usage: Usage, *, unfinished: bool = False) -> None:
        if self.close():
            record_call(task, **self._request.as_call(model, usage, unfinished=unfinished))

    def close(self) -> bool:
        return bool(OpenCall.objects.filter(pk=self._allowance.call.pk).delete()[0])

    def count_unfinished(self, model: str, usage: Usage) -> None:
        # Not through the lease, which a stop has already voided.
        with locked_task(self._run.task.pk, quietly=True) as task:
            self.settle(task, model, usage, unfinished=True)
        self._has_room = False

    def _claim(self, models: list[str]) -> None:
        prices = {model: self._traits[model].price for model in models}
        price, prompt = prices[models[0]], self._prompt_tokens
        usage = Usage(prompt, 0, price.of(prompt, 0) if price else None)
        if_lost = self._request.as_call(models[0], usage, unfinished=True)
        self._allowance = claim_room(self._run, prices, prompt, if_lost)
        self._has_room = True

    def _renew_limit(self, model: str) -> int | None:
        if not self._has_room:
            self._claim([model])
        return self._reply_limit(model)

    def _reply_limit(self, model: str) -> int | None:
        # A limit that the context has no room for would be refused, and cannot be reached anyway.
        window, limit = self._traits[model].window, self._allowance.reply_limit
        room = window - self._prompt_tokens if window else float("inf")
        return int(limit) if limit < room else None

    def _traits_for_request(self, model: str) -> Traits:
        run = self._run
        traits = llm.priced_for(model, traits_of(run, model), self._prompt_tokens)
        effort = chosen_effort(self._request.model_role, run.environment, traits.effort)
        return replace(traits, effort=effort, price=traits.price or self._price_charged(model))

    def _price_charged(self, model: str) -> Price | None:
        """For an unlisted model whose provider reports costs: what a token last cost on average."""
        for _, prompt, completion, cost in rows(_last_call, self._run.task.pk, model):
            if cost is not None and prompt + completion:
                return Price(*[cost / (prompt + completion)] * 2)
        return None

    def _remember_refused_tools(self, model: str) -> None:
        _remember(model, refused_tools=timezone.now())
        told = f"{model} has no tool calling, so it will write its calls as text."
        self._run.log(Event.Kind.INFO, told)


def _remember(model: str, **learnt: Any) -> None:
    ModelProfile.objects.update_or_create(name=model, defaults=learnt)

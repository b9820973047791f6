"""One request to a model: within the budgets, shown as it is written, and paid for on record."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from django.db import Error as DatabaseError
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.functional import cached_property

from agents.adapters import llm
from agents.adapters.chat.replies import Reply, Usage
from agents.adapters.llm.request import Question
from agents.adapters.providers.traits import (
    Price,
    Traits,
    chosen_effort,
    corrected_estimate,
    estimate_tokens,
)
from agents.engine.history.spending import record_call
from agents.engine.locks import locked_task
from agents.engine.messaging import wake
from agents.harness.budgets import claim_room
from agents.harness.drafts import DraftWriter
from agents.harness.step_context import StepContext
from agents.models import Event, ModelCall, Task
from agents.models.model_profiles import ModelProfile
from agents.models.usage import OpenCall
from agents.queries.attachments import attachment_store


@dataclass(frozen=True)
class Request:
    model_role: str
    purpose: str
    messages: list[dict[str, Any]]
    tools: list[dict[str, Any]] = field(default_factory=list)
    actor: str = ""  # The name under which the reply is shown live. If empty, it is not shown.
    # For a request that an outside agent wrote in another form than `messages`.
    known_estimate: int = 0
    reply_limit: int | None = None

    @cached_property
    def estimate(self) -> int:
        return self.known_estimate or estimate_tokens(self.messages, self.tools)

    def as_call(self, model: str, usage: Usage, *, unfinished: bool = False) -> dict[str, Any]:
        """The fields of the ModelCall that records this request."""
        asked = {"role": self.model_role, "purpose": self.purpose, "model": model}
        return asked | asdict(usage) | {"estimated_tokens": self.estimate, "unfinished": unfinished}


def traits_of(step: StepContext, model: str) -> Traits:
    listed = step.known_traits.get(model) or llm.known_traits(model, step.environment)
    if listed.window:
        step.known_traits[model] = listed
    profile = ModelProfile.objects.filter(name=model).first()
    return profile.applied_to(listed) if profile else listed


def expected_tokens(step: StepContext, request: Request) -> int:
    # A fork goes on with its source's conversations. Other tasks' counts say nothing of these.
    model = step.config.models[request.model_role]
    for task_id in filter(None, [step.task.pk, step.task.forked_from_id]):
        for estimate, count, *_ in _last_call(task_id, model):
            return corrected_estimate(request.estimate, last_estimate=estimate, last_count=count)
    return request.estimate


def _last_call(task_id: int, model: str) -> QuerySet[ModelCall, tuple[int, int, int, float | None]]:
    calls = ModelCall.objects.filter(task=task_id, model=model, unfinished=False).order_by("-pk")
    fields = ("estimated_tokens", "prompt_tokens", "completion_tokens", "cost_usd")
    return calls.values_list(*fields)[:1]


@contextmanager
def paid_reply(
    step: StepContext, request: Request, cancelled: Callable[[], bool] | None = None
) -> Iterator[Reply]:
    """Yields inside the transaction that records the cost, so that the reply is stored with it."""
    step.before_call()
    call = MeteredCall(step, request)
    reply = _take_unstored_reply(step, request)
    try:
        reply = reply or call.ask(cancelled or step.cancelled)
        with step.lease.write() as task:
            call.settle(task, reply.model, reply.usage)
            yield reply
    except Exception as error:
        if reply and not isinstance(error, DatabaseError):  # Such as a stop that came just then.
            call.count(reply.model, reply.usage)
        # The row tells whether a commit that seemed to fail went through.
        elif call.close() and reply:
            step.unstored_replies.append((request, reply))
        raise
    finally:
        wake.wake(wake.DRAFTS, step.task.pk)


def _take_unstored_reply(step: StepContext, request: Request) -> Reply | None:
    for asked, reply in list(step.unstored_replies):
        if asked == request:
            step.unstored_replies.remove((asked, reply))
            return reply
    return None


class MeteredCall:
    """Holds room in the budgets for each attempt. Whoever deletes that row records the cost."""

    def __init__(self, step: StepContext, request: Request) -> None:
        self._step = step
        self._request = request
        self._prompt_tokens = expected_tokens(step, request)
        models = filter(None, [step.config.models[request.model_role], step.config.fallback_model])
        self._traits = {model: self._traits_for_request(model) for model in models}
        self._claim(list(self._traits))

    def ask(self, cancelled: Callable[[], bool]) -> Reply:
        step, request = self._step, self._request
        model, *fallback = self._allowance.models
        names = [tool["function"]["name"] for tool in request.tools]
        drafts = DraftWriter(step, request.actor, names, lambda: self._allowance.call.pk)

        def on_retry(sentence: str) -> None:
            drafts.clear()
            step.log(Event.Kind.RETRY, sentence, actor=request.actor, level=Event.Level.WARNING)

        try:
            return llm.complete(
                model,
                request.messages,
                request.tools,
                environment=step.environment,
                cancelled=cancelled,
                on_retry=on_retry,
                on_draft=drafts.show if request.actor else lambda draft: None,
                on_tools_refused=self._remember_refused_tools,
                on_images_unseen=self._report_unseen_images,
                read_image=attachment_store().read,
                on_unfinished=self.count,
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

    def question(self) -> Question:
        """The model and the limits, for a caller that makes the request itself."""
        model = self._allowance.models[0]
        limit = self._reply_limit(model)
        return Question(model, [], [], self._traits[model], limit, self._prompt_tokens)

    def settle(self, task: Task, model: str, usage: Usage, *, unfinished: bool = False) -> None:
        if self.close():
            record_call(task, **self._request.as_call(model, usage, unfinished=unfinished))

    def close(self) -> bool:
        try:
            return bool(OpenCall.objects.filter(pk=self._allowance.call.pk).delete()[0])
        finally:
            self._step.open_calls.pop(self._allowance.call.pk, None)

    def count(self, model: str, usage: Usage, *, unfinished: bool = True) -> None:
        # Not through the lease, which a stop has already voided.
        with locked_task(self._step.task.pk, quietly=True) as task:
            self.settle(task, model, usage, unfinished=unfinished)
        self._has_room = False

    def _claim(self, models: list[str]) -> None:
        prices = {model: self._traits[model].price for model in models}
        price, prompt = prices[models[0]], self._prompt_tokens
        usage = Usage(prompt, 0, price.of(prompt, 0) if price else None)
        if_lost = self._request.as_call(models[0], usage, unfinished=True)
        self._allowance = claim_room(self._step, prices, prompt, if_lost, self._request.reply_limit)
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
        step = self._step
        traits = llm.priced_for(model, traits_of(step, model), self._prompt_tokens)
        effort = chosen_effort(self._request.model_role, step.environment, traits.effort)
        return replace(traits, effort=effort, price=traits.price or self._price_charged(model))

    def _price_charged(self, model: str) -> Price | None:
        """For an unlisted model whose provider reports costs: what a token last cost on average."""
        for _, prompt, completion, cost in _last_call(self._step.task.pk, model):
            if cost is not None and prompt + completion:
                return Price(*[cost / (prompt + completion)] * 2)
        return None

    def _remember_refused_tools(self, model: str) -> None:
        _remember(model, refused_tools=timezone.now())
        told = f"{model} has no tool calling, so it will write its calls as text."
        self._step.log(Event.Kind.INFO, told)

    def _report_unseen_images(self, model: str, refusal: llm.ImagesRefused | None) -> None:
        why = f"{model} cannot see images"
        if refusal and refusal.is_blind:
            _remember(model, refused_images=timezone.now())
        elif refusal:
            why = refusal.cause
        warn_of_unseen_images(self._step, why)


def warn_of_unseen_images(step: StepContext, why: str) -> None:
    """Tell the task's people, once."""
    told = step.clean(
        f"{why}, so it is told only their names. Describe what matters in a message, "
        "or fork the task with a model that can see."
    )
    if not step.task.events.filter(level=Event.Level.WARNING, message=told).exists():
        step.warn(told)


def _remember(model: str, **learnt: Any) -> None:
    ModelProfile.objects.update_or_create(name=model, defaults=learnt)

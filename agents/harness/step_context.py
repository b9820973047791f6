"""One step being run: what it knows of its task, and the ways in which it can end."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict

from django.db.models import QuerySet
from django.utils.functional import cached_property

from agents.adapters.chat.replies import Reply
from agents.adapters.providers.traits import Traits
from agents.engine.history import lifecycle
from agents.engine.history.entries import append_checkpoint, append_transition
from agents.engine.history.events import record_event
from agents.engine.leases import Lease
from agents.faults import Cancelled
from agents.flow.config import TaskConfig
from agents.flow.cursor import Cursor
from agents.flow.questions import TRY_AGAIN, Choice
from agents.known_secrets import known_secrets
from agents.models import Event, Note, Task
from agents.queries.configuration import current_environment, resolve_config
from agents.queries.history import Link, path_to
from agents.text.cleaning import storable
from agents.text.masking import Secrets


class NeedsPerson(Exception):
    """Ends the step with a question. Once it is answered, the step runs on from where it was.

    Only an agent's own question has no `choices`.
    """

    def __init__(self, question: str, choices: Sequence[Choice], actor: str = "") -> None:
        super().__init__(question)
        self.choices = choices
        self.actor = actor


class StepContext:
    def __init__(
        self,
        lease: Lease,
        cancelled: Callable[[], bool],
        resources: ExitStack,
        drains: Callable[[], bool] = lambda: False,
    ) -> None:
        self.lease = lease
        self.cancelled = cancelled
        self.drains = drains
        # Paid for, with what was asked, by an earlier run that lost the database as it stored it.
        self.unstored_reply: tuple[object, Reply] | None = None
        self.known_traits: dict[str, Traits] = {}  # By model. Ollama is asked over the network.
        self.resources = resources  # Released when the step ends.
        # As the step found it. Changes go through `lease.write`.
        self.task = Task.objects.select_related("repository").get(pk=lease.step.task_id)
        self.cursor = self.task.cursor

    @cached_property
    def path(self) -> list[Link]:
        """The history that led to this step."""
        return path_to(self.task.head_id)

    def catch_up(self) -> None:
        """For a step that reads on from what it has itself added to the history."""
        self.task.refresh_from_db(fields=["head"])
        vars(self).pop("path", None)

    @cached_property
    def config(self) -> TaskConfig:
        if self.task.config:
            return TaskConfig(**self.task.config)
        config = resolve_config(self.task)
        with self.lease.write() as task:
            task.config = asdict(config)
        return config

    @cached_property
    def environment(self) -> dict[str, str]:
        return current_environment()

    @cached_property
    def secrets(self) -> Secrets:
        return known_secrets()

    def clean(self, text: str) -> str:
        """Outside text, fit to be stored and to be shown to people and models."""
        return self.secrets.masked(storable(text))

    def log(
        self,
        kind: Event.Kind,
        message: str,
        *,
        actor: str = "",
        level: Event.Level = Event.Level.INFO,
    ) -> None:
        with self.lease.write() as task:
            record_event(task, kind, message, actor=actor, level=level)

    def warn(self, message: str) -> None:
        self.log(Event.Kind.INFO, message, level=Event.Level.WARNING)

    def before_call(self) -> None:
        """A worker that drains hands the step back here, where nothing is lost by it."""
        if self.cancelled() or self.drains():
            raise Cancelled

    def has_waiting_notes(self) -> bool:
        return self.task.notes.filter(waiting=True).exists()

    def answers_to(self, question: str) -> QuerySet[Note]:
        """Those that no agent has heard yet."""
        return self.task.notes.filter(waiting=True, question=self.clean(question))

    def advance(self, cursor: Cursor, *, checkpoint: str = "", question: str = "") -> None:
        """End the step. The next is queued with it or, given a question, with the instructions."""
        with self.lease.finish() as task:
            append_transition(task, cursor)
            if checkpoint:
                append_checkpoint(task, checkpoint)
            if question:
                lifecycle.ask(task, self.clean(question), [TRY_AGAIN])
            else:
                lifecycle.proceed(task)

    def complete(self, answer: str) -> None:
        with self.lease.finish() as task:
            lifecycle.complete(task, self.clean(answer))

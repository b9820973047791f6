"""One step being run: what it knows of its task, and how it writes to it."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import asdict

from django.db.models import QuerySet
from django.utils.functional import cached_property

from agents.adapters.chat.replies import Reply
from agents.adapters.providers.traits import Traits
from agents.engine.history.decisions import due_outcome
from agents.engine.history.events import record_event
from agents.engine.leases import Lease
from agents.faults import Cancelled, CoderFault, GivesWay
from agents.flow.config import TaskConfig
from agents.flow.questions import Choice
from agents.known_secrets import known_secrets
from agents.models import Entry, Event, Note, Task
from agents.models.budgets import Unit
from agents.queries.coders import coder_problems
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
        self.budget_request: dict[str, object] = {}  # For a budget's: what an answer would grant.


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
        # Requests and paid replies, from an earlier run that lost the database while storing them.
        self.unstored_replies: list[tuple[object, Reply]] = []
        self.delivered_notes: list[Entry] = []  # People's messages that its agents have taken.
        self.known_traits: dict[str, Traits] = {}  # By model. Ollama is asked over the network.
        # The most that each of its calls in flight can cost, by the id of its OpenCall.
        self.open_calls: dict[int, dict[Unit, float]] = {}
        self.resources = resources  # Released when the step ends.
        self.final_writes = ExitStack()  # The runner closes it once the outcome is stored.
        # The task as the step found it. Changes go through `lease.write`.
        self.task = Task.objects.select_related("repository").get(pk=lease.step.task_id)
        self.cursor = self.task.cursor  # What the step adds to it is stored with its outcome.
        self.shows_output = True  # Whether pages show its commands' output as it comes.
        self.slot_name = str(self.task.pk)  # Names its container, if the sandbox is Docker.

    @cached_property
    def path(self) -> list[Link]:
        """The history that led to this step."""
        return path_to(self.task.head_id)

    def catch_up(self) -> None:
        """Read `path` anew, so that it holds what this step has added to the history."""
        self.task.refresh_from_db(fields=["head"])
        vars(self).pop("path", None)

    @cached_property
    def config(self) -> TaskConfig:
        if self.task.config:
            return TaskConfig(**self.task.config)
        config = resolve_config(self.task)
        if problems := coder_problems(config.agents, config.models):
            raise CoderFault(next(iter(problems.values())))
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
        """Called before each model call, tool call and command, where a step can end at no loss."""
        if self.cancelled() or self.drains():
            raise Cancelled
        self.give_way_to_decisions()

    def give_way_to_decisions(self) -> None:
        if self.cursor.below and due_outcome(self.task):
            raise GivesWay

    def has_waiting_notes(self) -> bool:
        return self.task.notes.filter(waiting=True).exists()

    def answers_to(self, question: str) -> QuerySet[Note]:
        """The answers to `question` that no agent has been given yet."""
        return self.task.notes.filter(waiting=True, question=self.clean(question))

    def final_transaction(self, *within: AbstractContextManager[object]) -> Task:
        """Begin the transaction in which the runner will store the step's outcome.

        What the step writes from here on is stored with that outcome, or not at all. The task
        stays locked, so nothing slow may follow. `within` is entered first, and left last.
        """
        for context in within:
            self.final_writes.enter_context(context)
        return self.final_writes.enter_context(self.lease.write())

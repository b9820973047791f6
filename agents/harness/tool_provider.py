"""The interface of a tool provider, and the session through which it stores its results.

The core's providers are in `builtin_providers.py`. A feature adds one to `hooks.tool_providers`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agents.engine.history.entries import append_checkpoint
from agents.harness.conversation import Conversation
from agents.harness.environment import TaskEnvironment
from agents.harness.manifest_changes import before_command
from agents.harness.roles import Agent
from agents.harness.step_context import StepContext
from agents.harness.stuck import act_of, outcome_of
from agents.harness.tools.tool import Arguments, Tool
from agents.models import Entry, Event
from agents.text.cleaning import clipped, headline

LOGGED_CHARACTERS = 2000


@dataclass(frozen=True)
class ToolCall:
    """One call of a tool. Its arguments were valid when its reply was stored."""

    tool: Tool
    raw: dict[str, Any]  # As it stands in the reply's `tool_calls`.
    reply: Entry

    @property
    def arguments(self) -> Arguments:
        return self.tool.arguments_in(self.raw)

    @property
    def model(self) -> str:
        return self.reply.details["model"]

    def __str__(self) -> str:
        return self.tool.describe_call(self.arguments)


@dataclass(frozen=True)
class ToolSession:
    """One agent at work in one conversation. Its methods write to the task's history."""

    step: StepContext
    env: TaskEnvironment
    agent: Agent
    conversation: Conversation
    export: Callable[[], Path] | None  # Gives a throw-away copy to use instead of the workspace.

    def checkpoint_before(self, call: ToolCall, *, runs_code: bool) -> str:
        """Take a checkpoint. Returns a notice that must open the call's result, or "".

        Before a call that `runs_code`, dependencies that the agent has changed are installed.
        """
        notice = before_command(self.step, self.env) if runs_code else ""
        with self.step.lease.write() as task:
            label = f"Before {self.step.clean(str(call))}"
            # After a crash in the call, its checkpoint is there already.
            head = Entry.objects.filter(pk=task.head_id or 0)
            if not head.filter(checkpoint__label=headline(label, 200)).exists():
                append_checkpoint(task, label)
        return notice

    def store_result(
        self, call: ToolCall, text: str, *, failed: bool = False, **details: Any
    ) -> None:
        """Answer a call that has run. `details` are kept with the result, unseen by the model."""
        tool, arguments = call.tool, call.arguments
        with self.step.lease.write() as task:
            self.conversation.answer(
                call.raw,
                text,
                failed=failed,
                act=act_of(tool.name, arguments, text, task.snapshot_tree),
                outcome=outcome_of(tool.location_of(arguments), text, task.snapshot_tree),
                **details,
            )
            if failed or not tool.is_logged_as_command:
                shown = clipped(self.step.clean(text), LOGGED_CHARACTERS)
                self._log(f"{call}\n{shown}", failed=failed)

    def refuse(self, raw_call: dict[str, Any], why: str) -> None:
        """Answer a call that will not run."""
        with self.step.lease.write():
            self.conversation.answer(raw_call, f"Error: {why}", failed=True)
            self._log(f"{raw_call['function']['name']} was refused: {why}", failed=True)

    def _log(self, message: str, *, failed: bool) -> None:
        level = Event.Level.WARNING if failed else Event.Level.INFO
        self.step.log(Event.Kind.TOOL, message, actor=self.agent.name, level=level)


class ToolProvider(ABC):
    """A source of tools. One is made for each session, and anew when a step resumes."""

    def __init__(self, session: ToolSession) -> None:
        self.session = session

    def equip(self, agent: Agent) -> Agent:
        """The agent with this provider's tools added for its next request.

        Keep their order from request to request, or the model's prompt cache is lost.
        """
        return agent

    @abstractmethod
    def get(self, name: str) -> Tool | None:
        """The tool of this name, if it is this provider's and may still be called."""

    @abstractmethod
    def execute(self, call: ToolCall) -> None:
        """Run the call and store one answer, or raise NeedsPerson to wait for a person.

        A call with no stored answer is executed again when its step resumes, also after a crash.
        """

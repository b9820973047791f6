"""Running the tool calls of a stored reply. Each result is stored before the next call runs."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agents.adapters.files.problem import FileProblem
from agents.engine.history.entries import append_checkpoint
from agents.features.fabrications import running
from agents.features.fabrications.definitions import checked_definition
from agents.features.fabrications.records import record_use
from agents.features.fabrications.toolbox import Toolbox
from agents.features.fabrications.tools import FABRICATE_TOOL, FIND_TOOLS, Fabricated
from agents.harness.conversation import Conversation, take_notes
from agents.harness.environment import TaskEnvironment
from agents.harness.manifest_changes import before_command
from agents.harness.objections import objections_to_files
from agents.harness.roles import Agent
from agents.harness.step_context import NeedsPerson, StepContext
from agents.harness.stuck import act_of, outcome_of
from agents.harness.tool_context import tool_context
from agents.harness.tools.closing import ASK_HUMAN
from agents.harness.tools.commands import RUN_COMMAND
from agents.harness.tools.tool import Arguments, Tool, ToolContext, ToolProblem, arguments_of
from agents.models import Entry, Event
from agents.refusals import Refusal
from agents.text.cleaning import clipped, headline

_LOGGED_CHARACTERS = 2000
_IGNORED = "\n[git ignores this path, so it will be neither tested nor committed.]"


@dataclass(frozen=True)
class _Result:
    text: str
    failed: bool = False


@dataclass(frozen=True)
class ToolRunner:
    step: StepContext
    env: TaskEnvironment
    agent: Agent
    conversation: Conversation
    toolbox: Toolbox
    export: Callable[[], Path] | None  # Gives a throw-away directory to work in instead.

    def answer_calls(self, reply: Entry, calls: list[dict[str, Any]]) -> None:
        # The closing call goes last, since it vouches for the others.
        for call in sorted(calls, key=lambda c: c["function"]["name"] == self.agent.closing.name):
            self.step.before_call()
            name = call["function"]["name"]
            if call["id"] in reply.details["problems"]:
                self._refuse(call, reply.details["problems"][call["id"]])
            elif (tool := self.toolbox.get(name)) is None:
                self._refuse(call, f"{name} has just been retired or suspended. Go on without it.")
            elif tool is self.agent.closing:
                self._close(reply, call)
            elif tool is ASK_HUMAN:
                self._ask(call)
            elif tool is FABRICATE_TOOL:
                self._fabricate(call, reply.details["model"])
            elif tool is FIND_TOOLS:
                self._find(call)
            elif isinstance(tool, Fabricated):
                self._use_fabricated(tool, call)
            elif tool.changes_files and self.export is None:
                self._use_with_checkpoint(tool, call)
            else:
                self._store(tool, call, self._use(tool, tool.arguments_in(call)))

    def _refuse(self, call: dict[str, Any], why: str) -> None:
        with self.step.lease.write():
            self.conversation.answer(call, f"Error: {why}", failed=True)
            self._log(f"{call['function']['name']} was refused: {why}", failed=True)

    def _close(self, reply: Entry, call: dict[str, Any]) -> None:
        beside = (entry for entry in self.conversation.entries if entry.pk > reply.pk)
        if any(entry.details.get("failed") or entry.kind == Entry.Kind.ANSWER for entry in beside):
            self._refuse(call, "Another call in this reply has a result that you must read first.")
        elif self.agent.hears_people and self.step.has_waiting_notes():
            self._refuse(call, "A person has written meanwhile. Act on that, then call this again.")
        else:
            details = {"closing": arguments_of(call), "model": reply.details["model"]}
            self.conversation.answer(call, "Received.", **details)

    def _ask(self, call: dict[str, Any]) -> None:
        question = arguments_of(call)["question"]
        answers = self.step.answers_to(question)
        if not answers.exists():
            raise NeedsPerson(question, choices=(), actor=self.agent.name)
        with self.step.lease.write():
            words = take_notes(answers)
            self.conversation.answer(call, words, words=f'Asked "{question}": {words}')

    def _fabricate(self, call: dict[str, Any], model: str) -> None:
        step, arguments, notice = self.step, arguments_of(call), ""
        try:
            definition = checked_definition(arguments, step.secrets)
            running.require_not_withdrawn(step, definition)
            notice = self._prepare(FABRICATE_TOOL, arguments, runs_code=True)
            proof = running.prove(step, self.env, definition, self.agent.name)
        except Refusal as refusal:
            self._store(FABRICATE_TOOL, call, _Result(f"{notice}Error: {refusal}", failed=True))
            return
        told = (
            f"{notice}{definition.name} is proved, and you can call it now. "
            "Other tasks get it once a maintainer approves it, which this one does not wait for."
        )
        with step.lease.write():
            forged = running.keep(step, definition, proof, model)
            self._store(FABRICATE_TOOL, call, _Result(told), forged=forged)

    def _find(self, call: dict[str, Any]) -> None:
        found = self.toolbox.find(arguments_of(call)["query"])
        listing = "\n".join(f"- {tool.name}: {tool.description}" for tool in found)
        told = f"You now have:\n{listing}" if found else "No tool has any of those words."
        self._store(FIND_TOOLS, call, _Result(told), found=[tool.name for tool in found])

    def _use_fabricated(self, tool: Fabricated, call: dict[str, Any]) -> None:
        step, arguments = self.step, tool.arguments_in(call)
        if problem := tool.problem_with(arguments):  # It may be a new version by now.
            self._refuse(call, problem)
            return
        notice = self._prepare(tool, arguments, runs_code=True)
        with self.env.changing_files():
            outcome = running.call(step, self.env, tool, arguments, self.agent.name)
            told = f"{notice}{'Error: ' if outcome.failed else ''}{outcome.text}"
            with self.env.saving_files(), step.lease.write() as task:
                self._store(tool, call, _Result(told, outcome.failed))
                if outcome.is_use and tool.version_id and not step.task.repository.is_throwaway:
                    failure = outcome.text if outcome.failed else ""
                    failure = clipped(step.clean(failure), _LOGGED_CHARACTERS)
                    record_use(task, tool.version_id, failure, objected=outcome.objected)

    def _prepare(self, tool: Tool, arguments: Arguments, *, runs_code: bool) -> str:
        """Takes the checkpoint before a call. Returns what the agent should know first."""
        notice = before_command(self.step, self.env) if runs_code else ""
        with self.step.lease.write() as task:
            label = f"Before {self.step.clean(tool.describe_call(arguments))}"
            # After a crash in the call, its checkpoint is there already.
            head = Entry.objects.filter(pk=task.head_id or 0)
            if not head.filter(checkpoint__label=headline(label, 200)).exists():
                append_checkpoint(task, label)
        return notice

    def _use_with_checkpoint(self, tool: Tool, call: dict[str, Any]) -> None:
        arguments = tool.arguments_in(call)
        notice = self._prepare(tool, arguments, runs_code=tool is RUN_COMMAND)
        with self.env.changing_files():
            result = self._use(tool, arguments)
            objections = self._objections() if tool is RUN_COMMAND else ""
            result = _Result(notice + result.text + objections, result.failed)
            targets = self._targets(arguments)
            wrote = not result.failed and tool.name != "delete_file"
            if wrote and any(map(self.env.workspace.is_ignored, targets)):
                result = _Result(result.text + _IGNORED)
                self.step.warn(f"{targets[0]} is ignored by git, so it will not be committed.")
            with self.env.saving_files(targets):
                self._store(tool, call, result)

    def _objections(self) -> str:
        """A command can write what the file tools refuse to."""
        objections = objections_to_files(self.step, self.env)
        return objections and f"\n[{objections}]"

    def _targets(self, arguments: Arguments) -> list[str]:
        with suppress(FileProblem, KeyError):
            return [self._context().files.relative(arguments["path"])]
        return []

    def _context(self) -> ToolContext:
        return tool_context(
            self.step, self.env, self.agent.name, self.export() if self.export else None
        )

    def _use(self, tool: Tool, arguments: Arguments) -> _Result:
        assert tool.use
        try:
            return _Result(tool.use(self._context(), **arguments))
        except (FileProblem, ToolProblem) as problem:
            return _Result(f"Error: {problem}", failed=True)

    def _store(self, tool: Tool, call: dict[str, Any], result: _Result, **details: Any) -> None:
        arguments = tool.arguments_in(call)
        # A fabrication's arguments mean what it likes, so all of them say where it looked.
        is_fabricated = isinstance(tool, Fabricated)
        place = {"path": tool.describe_call(arguments)} if is_fabricated else arguments
        with self.step.lease.write() as task:
            self.conversation.answer(
                call,
                result.text,
                failed=result.failed,
                act=act_of(tool.name, arguments, result.text, task.snapshot_tree),
                outcome=outcome_of(place, result.text, task.snapshot_tree),
                **details,
            )
            # The workbench has logged a command already, with its directory and exit code.
            if result.failed or not (is_fabricated or arguments.keys() & {"command", "args"}):
                shown = clipped(self.step.clean(result.text), _LOGGED_CHARACTERS)
                self._log(f"{tool.describe_call(arguments)}\n{shown}", failed=result.failed)

    def _log(self, message: str, *, failed: bool) -> None:
        level = Event.Level.WARNING if failed else Event.Level.INFO
        self.step.log(Event.Kind.TOOL, message, actor=self.agent.name, level=level)

"""Running the tool calls of a stored reply. Each result is stored before the next call runs."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agents.files import FileProblem
from agents.harness.bench import bench_for
from agents.harness.conversation import Conversation
from agents.harness.manifest_changes import before_command
from agents.harness.model_calls import arguments_of
from agents.harness.roles import Agent
from agents.harness.run import NeedsPerson, Run
from agents.harness.workbench import Workbench
from agents.journal.entries import append_checkpoint
from agents.models import Entry, Event
from agents.rules.stuck import act_of, outcome_of
from agents.rules.text import clipped
from agents.tools.closing import ASK_HUMAN
from agents.tools.commands import RUN_COMMAND
from agents.tools.tool import Arguments, Bench, Tool, ToolProblem

_LOGGED_CHARACTERS = 2000
_IGNORED = "\n[git ignores this path, so it will be neither tested nor committed.]"


@dataclass(frozen=True)
class _Result:
    text: str
    failed: bool = False


@dataclass(frozen=True)
class ToolRunner:
    run: Run
    workbench: Workbench
    agent: Agent
    conversation: Conversation
    export: Path | None  # A throw-away directory to work in, instead of the workspace.

    def answer_calls(self, reply: Entry, calls: list[dict[str, Any]]) -> None:
        # The closing call goes last, since it vouches for the others.
        for call in sorted(calls, key=lambda c: c["function"]["name"] == self.agent.closing.name):
            tool = self.agent.tools.get(call["function"]["name"])
            if tool is None or call["id"] in reply.details["problems"]:
                self._refuse(call, reply.details["problems"][call["id"]])
            elif tool is self.agent.closing:
                self._close(reply, call)
            elif tool is ASK_HUMAN:
                self._ask(call)
            elif tool.changes_files and self.export is None:
                self._use_with_checkpoint(tool, call)
            else:
                self._store(tool, call, self._use(tool, arguments_of(call)))

    def _refuse(self, call: dict[str, Any], why: str) -> None:
        with self.run.lease.write():
            self.conversation.answer(call, f"Error: {why}", failed=True)
            self._log(f"{call['function']['name']} was refused: {why}", failed=True)

    def _close(self, reply: Entry, call: dict[str, Any]) -> None:
        beside = (entry for entry in self.conversation.entries if entry.pk > reply.pk)
        if any(entry.details.get("failed") or entry.kind == Entry.Kind.ANSWER for entry in beside):
            self._refuse(call, "Another call in this reply has a result that you must read first.")
        elif self.agent.hears_people and self.run.has_waiting_notes():
            self._refuse(call, "A person has written meanwhile. Act on that, then call this again.")
        else:
            details = {"closing": arguments_of(call), "model": reply.details["model"]}
            self.conversation.answer(call, "Received.", **details)

    def _ask(self, call: dict[str, Any]) -> None:
        question = arguments_of(call)["question"]
        if not self.run.has_waiting_notes():
            raise NeedsPerson(question, self.agent.name)
        with self.run.lease.write():
            words = self.conversation.take_notes()
            self.conversation.answer(call, words, words=f'Asked "{question}": {words}')

    def _use_with_checkpoint(self, tool: Tool, call: dict[str, Any]) -> None:
        arguments = arguments_of(call)
        notice = before_command(self.run, self.workbench) if tool is RUN_COMMAND else ""
        with self.run.lease.write() as task:
            label = f"Before {self.run.clean(tool.describe_call(arguments))}"
            # After a crash in the call, its checkpoint is there already.
            if not Entry.objects.filter(pk=task.head_id or 0, checkpoint__label=label).exists():
                append_checkpoint(task, label)
        with self.workbench.changing_files():
            result = self._use(tool, arguments)
            result = _Result(notice + result.text, result.failed)
            targets = self._targets(arguments)
            wrote = not result.failed and tool.name != "delete_file"
            if wrote and any(map(self.workbench.workspace.is_ignored, targets)):
                result = _Result(result.text + _IGNORED)
                self.run.warn(f"{targets[0]} is ignored by git, so it will not be committed.")
            with self.workbench.saving_files(targets):
                self._store(tool, call, result)

    def _targets(self, arguments: Arguments) -> list[str]:
        with suppress(FileProblem, KeyError):
            return [self._bench().files.relative(arguments["path"])]
        return []

    def _bench(self) -> Bench:
        return bench_for(self.run, self.workbench, self.agent.name, self.export)

    def _use(self, tool: Tool, arguments: Arguments) -> _Result:
        assert tool.use
        try:
            return _Result(tool.use(self._bench(), **arguments))
        except (FileProblem, ToolProblem) as problem:
            return _Result(f"Error: {problem}", failed=True)

    def _store(self, tool: Tool, call: dict[str, Any], result: _Result) -> None:
        arguments = arguments_of(call)
        with self.run.lease.write() as task:
            self.conversation.answer(
                call,
                result.text,
                failed=result.failed,
                act=act_of(tool.name, arguments, result.text, task.snapshot_tree),
                outcome=outcome_of(arguments, result.text, task.snapshot_tree),
            )
            # The workbench has logged a command already, with its directory and exit code.
            if result.failed or not arguments.keys() & {"command", "args"}:
                shown = clipped(self.run.clean(result.text), _LOGGED_CHARACTERS)
                self._log(f"{tool.describe_call(arguments)}\n{shown}", failed=result.failed)

    def _log(self, message: str, *, failed: bool) -> None:
        level = Event.Level.WARNING if failed else Event.Level.INFO
        self.run.log(Event.Kind.TOOL, message, actor=self.agent.name, level=level)

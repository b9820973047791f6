"""The core's tool providers: the closing tool, `ask_human`, and the other tools of a role."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from django.conf import settings

from agents.adapters.files.operations import Files
from agents.adapters.files.outputs import SavedOutputs
from agents.adapters.files.problem import FileProblem
from agents.adapters.sandbox import CommandResult
from agents.adapters.workspace.grep import files_holding
from agents.harness.conversation import take_notes
from agents.harness.objections import objections_to_files
from agents.harness.outputs import run_keeping_output
from agents.harness.step_context import NeedsPerson
from agents.harness.tool_provider import ToolCall, ToolProvider
from agents.harness.tools.attached import AttachedFiles
from agents.harness.tools.closing import ASK_HUMAN
from agents.harness.tools.commands import START_SECONDS
from agents.harness.tools.tool import Tool, ToolContext, ToolProblem
from agents.models import Entry, Event

_IGNORED = "\n[git ignores this path, so it will be neither tested nor committed.]"


class ClosingProvider(ToolProvider):
    """The tool that ends the agent's turn, unless the agent has something left to read."""

    def get(self, name: str) -> Tool | None:
        closing = self.session.agent.closing
        return closing if name == closing.name else None

    def execute(self, call: ToolCall) -> None:
        session, conversation = self.session, self.session.conversation
        beside = (entry for entry in conversation.entries if entry.pk > call.reply.pk)
        if any(entry.details.get("failed") or entry.kind == Entry.Kind.ANSWER for entry in beside):
            why = "Another call in this reply has a result that you must read first."
            session.refuse(call.raw, why)
        elif session.agent.hears_people and conversation.has_unread_notes():
            why = "A person has written meanwhile. Act on that, then call this again."
            session.refuse(call.raw, why)
        else:
            conversation.answer(call.raw, "Received.", closing=call.arguments, model=call.model)


class QuestionProvider(ToolProvider):
    """`ask_human`. Its first execution pauses the task, and its second finds the answer."""

    def get(self, name: str) -> Tool | None:
        return ASK_HUMAN if self.session.agent.tools.get(name) is ASK_HUMAN else None

    def execute(self, call: ToolCall) -> None:
        step, question = self.session.step, call.arguments["question"]
        answers = step.answers_to(question)
        if not answers.exists():
            raise NeedsPerson(question, choices=(), actor=self.session.agent.name)
        with step.lease.write():
            words = take_notes(answers)
            self.session.conversation.answer(call.raw, words, words=f'Asked "{question}": {words}')


class WorkspaceProvider(ToolProvider):
    """Every tool of the agent's role that has a `use` function."""

    def get(self, name: str) -> Tool | None:
        tool = self.session.agent.tools.get(name)
        return tool if tool and tool.use else None

    def execute(self, call: ToolCall) -> None:
        if call.tool.changes_files and self.session.export is None:
            self._use_with_checkpoint(call)
        else:
            context = self._context()
            text, failed = self._use(call, context)
            with self.session.step.lease.write() as task:
                images = context.attached.record_images(task)
                self.session.store_result(call, text, failed=failed, images=images)

    def _use_with_checkpoint(self, call: ToolCall) -> None:
        session, tool = self.session, call.tool
        step, env = session.step, session.env
        notice = session.checkpoint_before(call, runs_code=tool.runs_code)
        with env.changing_files():
            text, failed = self._use(call, self._context())
            # A command can write what the file tools refuse to.
            if tool.runs_code and (objections := objections_to_files(step, env)):
                text += f"\n[{objections}]"
            targets = self._paths_named_in(call)
            wrote = not failed and tool.name != "delete_file"
            if wrote and any(map(env.workspace.is_ignored, targets)):
                text += _IGNORED
                step.warn(f"{targets[0]} is ignored by git, so it will not be committed.")
            with env.saving_files(targets):
                session.store_result(call, notice + text, failed=failed)

    def _use(self, call: ToolCall, context: ToolContext) -> tuple[str, bool]:
        """The result's text, and whether the call failed."""
        assert call.tool.use
        try:
            return call.tool.use(context, **call.arguments), False
        except (FileProblem, ToolProblem) as problem:
            return f"Error: {problem}", True

    def _paths_named_in(self, call: ToolCall) -> list[str]:
        with suppress(FileProblem, KeyError):
            return [self._context().files.relative(call.arguments["path"])]
        return []

    def _context(self) -> ToolContext:
        step, env, actor = self.session.step, self.session.env, self.session.agent.name
        export = self.session.export() if self.session.export else None

        def run_command(command: str | Sequence[str], timeout: float | None) -> CommandResult:
            limit = min(timeout or settings.SHELL_TIMEOUT_SECONDS, env.longest_command_seconds)
            return run_keeping_output(step, env, command, limit, actor=actor, directory=export)

        def start(command: str, timeout: float | None) -> CommandResult:
            limit = min(timeout or START_SECONDS, env.longest_command_seconds)
            return env.run_command(command, limit, actor=actor, directory=export, background=True)

        def stop(command: str) -> bool:
            if stopped := bool(env.turn and env.turn.stop_in_background(command)):
                step.log(Event.Kind.TOOL, step.clean(f"Stopped {command}"), actor=actor)
            return stopped

        root = export or env.workspace.files
        attributes = env.workspace.attributes
        # git's search would skip a file in UTF-16 that has no byte order mark.
        shortlist = None if attributes.has_encodings else partial(files_holding, env.clone, root)
        files = Files(root, shortlist, env.workspace.attributes_of_path)
        outputs = SavedOutputs(step.task.repository.store_directory)
        attached = AttachedFiles(step.task, step.clean)
        return ToolContext(files, run_command, outputs, start, stop, attached)

"""The definition of a tool. To add one: define it with a `use`, and list it in `roles.py`."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from jsonschema import Draft202012Validator

from agents.adapters.chat.tool_arguments import first_problem, unknown_argument
from agents.adapters.files.operations import Files
from agents.adapters.files.outputs import SavedOutputs
from agents.adapters.sandbox import CommandResult
from agents.harness.tools.attached import AttachedFiles

Arguments = dict[str, Any]


def arguments_of(call: dict[str, Any]) -> Arguments:
    """A call's arguments without nulls. Models send null for options that they leave out."""
    return json.loads(
        call["function"]["arguments"],
        object_hook=lambda found: {key: value for key, value in found.items() if value is not None},
    )


class ToolProblem(Exception):
    """The call did nothing. The message tells the model what to do instead."""


@dataclass(frozen=True)
class ToolContext:
    """All that a tool can reach."""

    files: Files
    run: Callable[[str | Sequence[str], float | None], CommandResult]
    outputs: SavedOutputs
    start_in_background: Callable[[str, float | None], CommandResult]
    stop_in_background: Callable[[str], bool]
    attached: AttachedFiles


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    required: dict[str, Any]
    optional: dict[str, Any] = field(default_factory=dict)
    # Called with a ToolContext and the arguments. None if the tool has a provider of its own.
    use: Callable[..., str] | None = None
    changes_files: bool = False  # A checkpoint is taken before each call.
    runs_code: bool = False  # It needs the dependencies installed, and may write any file.
    is_logged_as_command: bool = False  # The timeline shows its command, so not its result too.
    check: Callable[[Arguments], str | None] | None = None  # Finds faults that pass the schema.

    @property
    def parameters(self) -> dict[str, Any]:
        properties = self.required | self.optional
        return {"type": "object", "properties": properties, "required": list(self.required)}

    def schema(self) -> dict[str, Any]:
        function = {"name": self.name, "description": self.description}
        return {"type": "function", "function": function | {"parameters": self.parameters}}

    def arguments_in(self, call: dict[str, Any]) -> Arguments:
        return arguments_of(call)

    def problem_with(self, arguments: Arguments) -> str | None:
        known = self.parameters["properties"]
        # A misspelt option would change what a tool does. Beside a verdict, extras are harmless.
        if self.use and (problem := unknown_argument(self.name, known, arguments)):
            return problem
        if problem := first_problem(self.name, Draft202012Validator(self.parameters), arguments):
            return problem
        return self.check(arguments) if self.check else None

    def describe_call(self, arguments: Arguments) -> str:
        """The tool's name, and the path, command or URL that it is given."""
        subjects = (arguments.get(name) for name in ("command", "args", "pattern", "path", "url"))
        subject = next(filter(None, subjects), "")
        return f"{self.name} {' '.join(subject) if isinstance(subject, list) else subject}".strip()

    def location_of(self, arguments: Arguments) -> Arguments:
        """The arguments that say where a call looked, for noticing an agent that is stuck."""
        return arguments


def text(description: str = "", **more: Any) -> dict[str, Any]:
    """Every request pays for a description, so give none where the name says it all."""
    return {"type": "string", **({"description": description} if description else {}), **more}


def whole_number(description: str, minimum: int = 1) -> dict[str, Any]:
    return {"type": "integer", "description": description, "minimum": minimum}

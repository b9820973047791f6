from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from jsonschema import Draft202012Validator

from agents.files import Files
from agents.files.outputs import SavedOutputs
from agents.sandbox import CommandResult

Arguments = dict[str, Any]


class ToolProblem(Exception):
    """The call did nothing. The message tells the model what to do instead."""


@dataclass(frozen=True)
class Bench:
    """All that a tool can reach."""

    files: Files
    run: Callable[[str | Sequence[str], float | None], CommandResult]
    outputs: SavedOutputs


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    required: dict[str, Any]
    optional: dict[str, Any] = field(default_factory=dict)
    use: Callable[..., str] | None = None  # None for those that the harness itself answers.
    changes_files: bool = False
    check: Callable[[Arguments], str | None] | None = None  # What a schema cannot say.

    @property
    def parameters(self) -> dict[str, Any]:
        properties = self.required | self.optional
        return {"type": "object", "properties": properties, "required": list(self.required)}

    def schema(self) -> dict[str, Any]:
        function = {"name": self.name, "description": self.description}
        return {"type": "function", "function": function | {"parameters": self.parameters}}

    def problem_with(self, arguments: Arguments) -> str | None:
        known = self.parameters["properties"]
        # A misspelt option would change what a tool does. Beside a verdict, extras are harmless.
        if self.use and (unknown := sorted(arguments.keys() - known.keys())):
            return f"{self.name} has no argument {unknown[0]!r}. It takes: {', '.join(known)}."
        for error in Draft202012Validator(self.parameters).iter_errors(arguments):
            place = error.json_path.removeprefix("$").removeprefix(".") or "arguments"
            return f"Bad {place} for {self.name}: {error.message[-300:]}."
        return self.check(arguments) if self.check else None

    def describe_call(self, arguments: Arguments) -> str:
        """The tool's name, and the path or command that it is given."""
        subjects = (arguments.get(name) for name in ("command", "args", "pattern", "path"))
        subject = next(filter(None, subjects), "")
        return f"{self.name} {' '.join(subject) if isinstance(subject, list) else subject}".strip()


def text(description: str, **more: Any) -> dict[str, Any]:
    return {"type": "string", "description": description, **more}


def whole_number(description: str, minimum: int = 1) -> dict[str, Any]:
    return {"type": "integer", "description": description, "minimum": minimum}

"""The tools that build and find fabrications, the toolsmith, and a fabrication as a tool."""

import json
from dataclasses import dataclass, field
from typing import Any

from agents.adapters.chat.tool_arguments import problem_with_arguments
from agents.features.fabrications.schemas import Schema
from agents.harness.roles import Agent
from agents.harness.tools.closing import ASK_HUMAN
from agents.harness.tools.commands import RUN_COMMAND
from agents.harness.tools.files import READ
from agents.harness.tools.tool import Arguments, Tool, text


class _Fabricate(Tool):
    def problem_with(self, arguments: Arguments) -> str | None:
        # The schema is checked with the rest of the tool. It may come as JSON text, or not at all.
        return super().problem_with(arguments | {"parameters": {}})

    def describe_call(self, arguments: Arguments) -> str:
        return f"{self.name} {arguments['name']}"


FABRICATE_TOOL = _Fabricate(
    "fabricate_tool",
    "Turn a script that other tasks here will need into a tool, outside the repository. You get "
    "it at once if its tests pass, and fail when `run` does nothing. Reuse a name to revise it.",
    {
        "name": text("Such as list_routes."),
        "description": text("What it returns and when to use it."),
        "parameters": {"type": "object", "description": "JSON Schema."},
        "source": text(
            "Python with `run(**arguments) -> str`, run as commands are. "
            "Raise ValueError for bad arguments."
        ),
        "tests": text("A script of asserts that does `from tool import run`."),
    },
)

FIND_TOOLS = Tool(
    "find_tools",
    "The team has more tools than you were given. Look here before you write a script: "
    "those that are found are yours from your next reply on.",
    {"query": text("A few words for what the tool should do, or its name.", minLength=1)},
)

_FINISH_WITH_TOOL = Tool(
    "finish",
    "Hand in the tool that you have forged. This ends your turn.",
    {"summary": text("What it does, for the person who asked for it. Markdown.")},
)

# The agent that builds a tool when a person asks for one.
TOOLSMITH = Agent(
    "toolsmith",
    "Toolsmith",
    "coder_1",
    (*READ, RUN_COMMAND, ASK_HUMAN),
    _FINISH_WITH_TOOL,
    takes_extra_tools=True,
)


@dataclass(frozen=True)
class Fabricated(Tool):
    """A fabrication as a tool. Its source stays in the database until it is called."""

    is_logged_as_command: bool = True
    schema_given: Schema = field(default_factory=dict)
    version_id: int | None = None
    source: str = ""  # Only of one that an evaluation's task built, which has no version.

    @property
    def parameters(self) -> dict[str, Any]:
        return self.schema_given

    def arguments_in(self, call: dict[str, Any]) -> Arguments:
        """Null leaves out an option, as for any tool. Anywhere else it is data."""
        given = json.loads(call["function"]["arguments"])
        required = self.parameters.get("required", ())
        return {key: value for key, value in given.items() if value is not None or key in required}

    def problem_with(self, arguments: Arguments) -> str | None:
        return problem_with_arguments(self.name, self.parameters, arguments)

    def describe_call(self, arguments: Arguments) -> str:
        given = json.dumps(arguments, ensure_ascii=False) if arguments else ""
        return f"{self.name} {given}".strip()

    def location_of(self, arguments: Arguments) -> Arguments:
        """A fabrication's arguments can mean anything, so all of them count as its location."""
        return {"path": self.describe_call(arguments)}

"""A tool call in one form for all agents, with the tool names that rules use."""

from __future__ import annotations

from checkpoints.ddl.errors import DdlError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Payload = dict[str, Any]


class ToolCall:
    def __init__(self, tool: str, command: str = "", paths: tuple[str, ...] = ()) -> None:
        self.tool = tool  # As rules name it: Edit, Write, Bash and so on.
        self.command = command
        self.paths = tuple(path for path in paths if path and "\0" not in path)


def text(payload: Payload, *names: str) -> str:
    """The value of the first named field that holds text, or ""."""
    for name in names:
        if isinstance(value := payload.get(name), str) and value:
            return value
    return ""


def tool_of(payload: Payload) -> tuple[str, Payload]:
    """The tool's name and arguments, which all supported agents send in the same two fields."""
    name, arguments = text(payload, "tool_name"), payload.get("tool_input")
    if not name:
        raise DdlError('The hook\'s input has no "tool_name": register it as a before-tool hook.')
    return name, arguments if isinstance(arguments, dict) else {}

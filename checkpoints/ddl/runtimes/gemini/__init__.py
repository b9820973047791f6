"""Gemini CLI's BeforeTool hook."""

from __future__ import annotations

from checkpoints.ddl.calls import ToolCall, text, tool_of
from checkpoints.ddl.handover import HOOK_TIMEOUT_SECONDS
from checkpoints.ddl.rules import MCP
from checkpoints.ddl.runtimes import session_with_transcript, working_folders

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from checkpoints.ddl.calls import Payload

ALLOW: dict[str, str] = {}
SETTINGS_FILE = ".gemini/settings.json"
EDITORS = {"replace": "Edit", "write_file": "Write"}
SHELL = "run_shell_command"
NAME = "ddl"  # The name of the hook and of its extension.


def read_call(payload: Payload) -> ToolCall | None:
    name, arguments = tool_of(payload)
    if name in EDITORS:
        return ToolCall(EDITORS[name], paths=(text(arguments, "file_path"),))
    if name == SHELL:
        return ToolCall("Bash", text(arguments, "command"))
    # Gemini names an MCP tool `mcp_server_tool`, and both parts may hold underscores.
    context = payload.get("mcp_context")
    if isinstance(context, dict):
        return ToolCall(f"{MCP}{text(context, 'server_name')}__{text(context, 'tool_name')}")
    return None


def folders(payload: Payload) -> list[str]:
    return working_folders(payload, "dir_path")


def read_session(payload: Payload) -> tuple[dict[str, str], dict[str, str]]:
    return session_with_transcript(payload)


def settings(command: str) -> dict[str, Any]:
    milliseconds = HOOK_TIMEOUT_SECONDS * 1000
    hook = {"name": NAME, "type": "command", "command": command, "timeout": milliseconds}
    matcher = "|".join([*EDITORS, SHELL, "mcp_.*"])
    return {"hooks": {"BeforeTool": [{"matcher": matcher, "hooks": [hook]}]}}

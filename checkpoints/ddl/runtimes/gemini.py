"""Gemini CLI's BeforeTool hook."""

from __future__ import annotations

import os
import sys

from checkpoints.ddl.calls import ToolCall, text, tool_of
from checkpoints.ddl.rules import MCP
from checkpoints.ddl.runtimes import HOOK_TIMEOUT_SECONDS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from checkpoints.ddl.calls import Payload
    from checkpoints.ddl.runs import Launch

ALLOW: dict[str, str] = {}  # No opinion: the agent's own permission checks still apply.
SETTINGS_FILE = ".gemini/settings.json"
EDITORS = {"replace": "Edit", "write_file": "Write"}
SHELL = "run_shell_command"
DEFAULTS_VARIABLE = "GEMINI_CLI_SYSTEM_DEFAULTS_PATH"
SYSTEM_FOLDER = (
    "/Library/Application Support/GeminiCli" if sys.platform == "darwin" else "/etc/gemini-cli"
)


def read_call(payload: Payload) -> ToolCall | None:
    name, arguments = tool_of(payload)
    if name in EDITORS:
        return ToolCall(EDITORS[name], paths=(text(arguments, "file_path"),))
    if name == SHELL:
        return ToolCall("Bash", text(arguments, "command"))
    return ToolCall(name) if name.startswith(MCP) else None


def folders(payload: Payload) -> list[str]:
    return list(filter(None, [text(payload, "cwd")]))


def read_session(payload: Payload) -> tuple[dict[str, str], dict[str, str]]:
    return {"session": text(payload, "session_id")}, {}


def settings(command: str) -> dict[str, Any]:
    milliseconds = HOOK_TIMEOUT_SECONDS * 1000
    hook = {"name": "ddl", "type": "command", "command": command, "timeout": milliseconds}
    matcher = "|".join([*EDITORS, SHELL, f"{MCP}.*"])
    return {"hooks": {"BeforeTool": [{"matcher": matcher, "hooks": [hook]}]}}


def prepare(launch: Launch) -> None:
    """Gemini takes no settings as arguments, but joins the hooks of all its settings files."""
    from pathlib import Path

    from checkpoints.ddl.runs import merge_settings, read_settings

    file = Path(os.environ.get(DEFAULTS_VARIABLE) or f"{SYSTEM_FOLDER}/system-defaults.json")
    defaults = read_settings(file) if file.exists() else {}
    merged = merge_settings(defaults, settings(launch.hook_command("gemini")))
    launch.environment[DEFAULTS_VARIABLE] = launch.write_json("settings.json", merged)

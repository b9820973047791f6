"""Codex's PreToolUse hook."""

from __future__ import annotations

from checkpoints.ddl.calls import ToolCall, text, tool_of
from checkpoints.ddl.rules import MCP
from checkpoints.ddl.runtimes import HOOK_TIMEOUT_SECONDS, patched_paths, session_with_transcript

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from checkpoints.ddl.calls import Payload
    from checkpoints.ddl.runs import Launch

ALLOW: dict[str, str] = {}
SETTINGS_FILE = ".codex/hooks.json"
MATCHER = f"Bash|apply_patch|{MCP}.*"


def read_call(payload: Payload) -> ToolCall | None:
    name, arguments = tool_of(payload)
    command = text(arguments, "command")
    if name == "apply_patch":
        return ToolCall("Edit", paths=patched_paths(command))
    if name == "Bash":
        return ToolCall("Bash", command)
    return ToolCall(name) if name.startswith(MCP) else None


def folders(payload: Payload) -> list[str]:
    return list(filter(None, [text(payload, "cwd")]))


def read_session(payload: Payload) -> tuple[dict[str, str], dict[str, str]]:
    return session_with_transcript(payload)


def settings(command: str) -> dict[str, Any]:
    hook = {"type": "command", "command": command, "timeout": HOOK_TIMEOUT_SECONDS}
    return {"hooks": {"PreToolUse": [{"matcher": MATCHER, "hooks": [hook]}]}}


def prepare(launch: Launch) -> str:
    from checkpoints.ddl.runtimes.codex_launch import add_hook

    return add_hook(launch)

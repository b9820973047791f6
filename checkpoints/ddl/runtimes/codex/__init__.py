"""Codex's PreToolUse hook."""

from __future__ import annotations

import os

from checkpoints.ddl.calls import ToolCall, text, tool_of
from checkpoints.ddl.handover import HOOK_TIMEOUT_SECONDS
from checkpoints.ddl.rules import MCP
from checkpoints.ddl.runtimes import patched_paths, session_with_transcript

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from checkpoints.ddl.calls import Payload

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
    session, transcript = text(payload, "session_id"), text(payload, "transcript_path")
    if transcript and session not in os.path.basename(transcript):
        # A subagent's own session cannot be resumed, so the one that started it is kept.
        payload = payload | {"transcript_path": _main_transcript(transcript, session)}
    return session_with_transcript(payload)


def _main_transcript(other: str, session: str) -> str:
    from glob import escape, glob

    sessions = other.rsplit("/", 4)[0]  # They lie in a folder for each year, month and day.
    found = glob(f"{escape(sessions)}/*/*/*/*{escape(session)}*.jsonl")
    return max(found, key=os.path.getmtime, default="")


def settings(command: str) -> dict[str, Any]:
    hook = {"type": "command", "command": command, "timeout": HOOK_TIMEOUT_SECONDS}
    return {"hooks": {"PreToolUse": [{"matcher": MATCHER, "hooks": [hook]}]}}

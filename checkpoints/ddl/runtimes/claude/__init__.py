"""Claude Code's PreToolUse hook."""

from __future__ import annotations

import os

from checkpoints.ddl.calls import ToolCall, text, tool_of
from checkpoints.ddl.handover import HOOK_TIMEOUT_SECONDS
from checkpoints.ddl.rules import MCP
from checkpoints.ddl.runtimes import session_with_transcript

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from checkpoints.ddl.calls import Payload

ALLOW: dict[str, str] = {}
SETTINGS_FILE = ".claude/settings.local.json"
EDITORS = ("Edit", "MultiEdit", "Write", "NotebookEdit")
SHELLS = ("Bash", "Monitor", "PowerShell")
FILE_HISTORY = "file-history"


def read_call(payload: Payload) -> ToolCall | None:
    name, arguments = tool_of(payload)
    if name in EDITORS:
        return ToolCall(name, paths=(text(arguments, "file_path", "notebook_path"),))
    if name in SHELLS:
        return ToolCall("Bash", text(arguments, "command"))
    return ToolCall(name) if name.startswith(MCP) else None


def folders(payload: Payload) -> list[str]:
    return list(filter(None, [text(payload, "cwd"), os.environ.get("CLAUDE_PROJECT_DIR")]))


def read_session(payload: Payload) -> tuple[dict[str, str], dict[str, str]]:
    details, attach = session_with_transcript(payload)
    if attach:
        attach[FILE_HISTORY] = history_directory(details["transcript"], details["session"])
    return details, attach


def history_directory(transcript: str, session: str) -> str:
    """The session's file history. It lies beside `projects`, which holds the transcripts."""
    projects = os.path.dirname(os.path.dirname(transcript))
    home = os.path.dirname(projects) if projects.endswith("/projects") else config_directory()
    return f"{home}/file-history/{session}"


def config_directory() -> str:
    return os.environ.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~/.claude")


def settings(command: str) -> dict[str, Any]:
    hook = {"type": "command", "command": command, "timeout": HOOK_TIMEOUT_SECONDS}
    matcher = "|".join([*EDITORS, *SHELLS, f"{MCP}.*"])
    return {"hooks": {"PreToolUse": [{"matcher": matcher, "hooks": [hook]}]}}

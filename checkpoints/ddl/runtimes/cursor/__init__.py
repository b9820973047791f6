"""Cursor's preToolUse hook."""

from __future__ import annotations

from checkpoints.ddl.calls import ToolCall, text, tool_of
from checkpoints.ddl.handover import HOOK_TIMEOUT_SECONDS
from checkpoints.ddl.runtimes import working_folders

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from checkpoints.ddl.calls import Payload

ALLOW = {"permission": "allow"}  # Cursor blocks the call on a reply that lacks this field.
SETTINGS_FILE = ".cursor/hooks.json"


def read_call(payload: Payload) -> ToolCall | None:
    name, arguments = tool_of(payload)
    if name in ("Write", "Delete"):
        return ToolCall("Write", paths=(text(arguments, "file_path", "path"),))
    return ToolCall("Bash", text(arguments, "command")) if name == "Shell" else None


def folders(payload: Payload) -> list[str]:
    roots = payload.get("workspace_roots")
    found = working_folders(payload, "working_directory") + (
        roots if isinstance(roots, list) else []
    )
    return [folder for folder in found if folder and isinstance(folder, str)]


def read_session(payload: Payload) -> tuple[dict[str, str], dict[str, str]]:
    return {"session": text(payload, "conversation_id")}, {}


def settings(command: str) -> dict[str, Any]:
    hook = {"command": command, "matcher": "Shell|Write|Delete", "timeout": HOOK_TIMEOUT_SECONDS}
    return {"version": 1, "hooks": {"preToolUse": [hook]}}

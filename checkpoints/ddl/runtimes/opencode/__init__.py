"""opencode's before-tool hook, which opencode_plugin.js calls."""

from __future__ import annotations

from checkpoints.ddl.calls import ToolCall, text, tool_of
from checkpoints.ddl.rules import MCP
from checkpoints.ddl.runtimes import patched_paths, session_with_transcript, working_folders

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from checkpoints.ddl.calls import Payload

ALLOW: dict[str, str] = {}
SETTINGS_FILE = "opencode.json"
EDITORS = {"edit": "Edit", "write": "Write"}


def read_call(payload: Payload) -> ToolCall | None:
    name, arguments = tool_of(payload)
    if name in EDITORS:
        return ToolCall(EDITORS[name], paths=(text(arguments, "filePath"),))
    if name == "apply_patch":
        return ToolCall("Edit", paths=patched_paths(text(arguments, "patchText")))
    if name == "bash":
        return ToolCall("Bash", text(arguments, "command"))
    return ToolCall(name) if name.startswith(MCP) else None


def folders(payload: Payload) -> list[str]:
    return working_folders(payload, "workdir")


def read_session(payload: Payload) -> tuple[dict[str, str], dict[str, str]]:
    return session_with_transcript(payload)


def settings(command: str, **options: str) -> dict[str, Any]:
    from pathlib import Path

    # The plugin must not move: a permanent hook in a user's settings names its path.
    plugin = (Path(__file__).parents[1] / "opencode_plugin.js").as_uri()
    return {"plugin": [[plugin, {"command": command, **options}]]}

"""Codex's PreToolUse hook."""

from __future__ import annotations

from checkpoints.ddl.calls import ToolCall, text, tool_of
from checkpoints.ddl.rules import MCP
from checkpoints.ddl.runtimes import HOOK_TIMEOUT_SECONDS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from checkpoints.ddl.calls import Payload
    from checkpoints.ddl.runs import Launch

ALLOW: dict[str, str] = {}  # No opinion: the agent's own permission checks still apply.
SETTINGS_FILE = ".codex/hooks.json"
MATCHER = f"Bash|apply_patch|{MCP}.*"
PATCH_HEADERS = ("*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:")


def read_call(payload: Payload) -> ToolCall | None:
    name, arguments = tool_of(payload)
    command = text(arguments, "command")
    if name == "apply_patch":
        headers = [line.strip() for line in command.split("\n")]
        paths = (h.partition(":")[2].strip() for h in headers if h.startswith(PATCH_HEADERS))
        return ToolCall("Edit", paths=tuple(paths))
    if name == "Bash":
        return ToolCall("Bash", command)
    return ToolCall(name) if name.startswith(MCP) else None


def folders(payload: Payload) -> list[str]:
    return list(filter(None, [text(payload, "cwd")]))


def read_session(payload: Payload) -> tuple[dict[str, str], dict[str, str]]:
    return {"session": text(payload, "session_id")}, {}


def settings(command: str) -> dict[str, Any]:
    hook = {"type": "command", "command": command, "timeout": HOOK_TIMEOUT_SECONDS}
    return {"hooks": {"PreToolUse": [{"matcher": MATCHER, "hooks": [hook]}]}}


def prepare(launch: Launch) -> None:
    import json

    # Codex ties its trust to the command's text, so that must be the same in every run.
    command = json.dumps(launch.hook_command("codex", name_run=False), ensure_ascii=False)
    hook = f'{{type="command",command={command},timeout={HOOK_TIMEOUT_SECONDS}}}'
    override = f'hooks.PreToolUse=[{{matcher="{MATCHER}",hooks=[{hook}]}}]'
    launch.arguments = ["-c", override, *launch.arguments]
    launch.warnings.append(
        "Codex skips a hook until you trust it in /hooks. Until then, checkpoints only follow "
        "changes."
    )

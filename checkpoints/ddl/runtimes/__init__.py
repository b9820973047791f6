"""The agents that ddl can hook. To add one, add its package and its name in NAMES.

An agent's package is a `Runtime`, which is all that a hook loads. Its `launch` module has
`add_hook`, for `ddl run`. Its `session` module, if it can be rewound, has a `Session` class.
"""

from __future__ import annotations

import os
import sys

from checkpoints.ddl.calls import text
from checkpoints.ddl.errors import DdlError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Protocol

    from checkpoints.ddl.calls import Payload, ToolCall
    from checkpoints.ddl.runs import Launch

    class Runtime(Protocol):
        SETTINGS_FILE: str
        # The hook's reply when the call may go ahead. Empty leaves it to the agent's own checks.
        ALLOW: dict[str, str]

        def read_call(self, payload: Payload) -> ToolCall | None:
            """The tool call in a hook's input, or None for a tool that no rule can name."""

        def folders(self, payload: Payload) -> list[str]:
            """The agent's working directory, then other places where its project may be."""

        def read_session(self, payload: Payload) -> tuple[dict[str, str], dict[str, str]]:
            """A checkpoint's details, and the outside files to attach to it."""

        def settings(self, command: str) -> dict[str, Any]:
            """What SETTINGS_FILE must hold for the agent to call this hook command."""


NAMES = ("claude", "codex", "cursor", "gemini", "opencode")
PROGRAMS = {name: name for name in NAMES} | {"cursor-agent": "cursor"}
TRANSCRIPT = "transcript"  # The attachment that holds the conversation.
PATCH_HEADERS = ("*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:")


def load(name: str) -> Runtime:
    if name not in NAMES:
        raise DdlError(f"There is no hook for {name!r}: choose one of {', '.join(NAMES)}.")
    return module(name)


def module(name: str) -> Any:
    """A module below this package, such as `claude.launch`, loaded on first use."""
    __import__(f"{__name__}.{name}")  # `importlib` is slow to import.
    return sys.modules[f"{__name__}.{name}"]


def add_hook(launch: Launch) -> str:
    """Add the hook for one run. Returns why it will not be called, or "" if it will."""
    return module(f"{launch.agent}.launch").add_hook(launch)


def name_for(program: str) -> str:
    """The name of the agent that this program starts, or "" if ddl has no hook for it."""
    return PROGRAMS.get(os.path.basename(program), "")


def session_with_transcript(payload: Payload) -> tuple[dict[str, str], dict[str, str]]:
    """`read_session` for an agent that names the file which holds its conversation."""
    session, transcript = text(payload, "session_id"), text(payload, "transcript_path")
    if not transcript or not session.replace("-", "").replace("_", "").isalnum():
        return {"session": session}, {}
    transcript = os.path.abspath(os.path.expanduser(transcript))
    details = {"session": session, "transcript": transcript, "call": text(payload, "tool_use_id")}
    if os.path.isfile(transcript):
        details["conversation"] = "stored"
    return details, {TRANSCRIPT: transcript}


def working_folders(payload: Payload, argument: str) -> list[str]:
    """`folders` for an agent whose shell tool has an argument that names where it runs."""
    cwd, arguments = text(payload, "cwd"), payload.get("tool_input")
    chosen = text(arguments, argument) if isinstance(arguments, dict) else ""
    return list(filter(None, [os.path.join(cwd, chosen) if chosen else "", cwd]))


def patched_paths(patch: str) -> tuple[str, ...]:
    """The files that an `apply_patch` call names."""
    lines = (line.strip() for line in patch.split("\n"))
    return tuple(line.partition(":")[2].strip() for line in lines if line.startswith(PATCH_HEADERS))

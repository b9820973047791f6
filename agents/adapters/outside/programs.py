"""The programs that can be a coder in place of the built-in one."""

import shlex
from dataclasses import dataclass

BUILT_IN = "builtin"
_ANY_PROGRAM = "acp:"


@dataclass(frozen=True)
class Program:
    name: str  # As a setting gives it.
    title: str
    command: tuple[str, ...]  # Starts it as a server of the Agent Client Protocol.
    install: str  # The command that installs it, or "".
    node: int = 0  # The oldest Node.js that it runs on, if it needs one.

    def needs_node(self, place: str) -> str:
        return f"{self.title} needs Node.js {self.node} or later: make that the `node` {place}"


PROGRAMS = {
    program.name: program
    for program in (
        Program(
            "claude",
            "Claude Code",
            ("claude-agent-acp",),
            "npm install -g @agentclientprotocol/claude-agent-acp",
            node=22,
        ),
        Program(
            "codex",
            "Codex",
            ("codex-acp",),
            "npm install -g @agentclientprotocol/codex-acp",
            node=22,
        ),
        Program(
            "gemini",
            "Gemini CLI",
            ("gemini", "--acp"),
            "npm install -g @google/gemini-cli",
            node=20,
        ),
        Program(
            "opencode",
            "opencode",
            ("opencode", "acp"),
            "npm install -g opencode-ai",
        ),
    )
}


def program_named(name: str) -> Program | None:
    """The program that a setting names, or None for the built-in coder. Raises ValueError."""
    name = name.strip()
    if name in ("", BUILT_IN):
        return None
    if name in PROGRAMS:
        return PROGRAMS[name]
    if not name.startswith(_ANY_PROGRAM):
        raise ValueError(
            f"There is no agent {name!r}: choose {', '.join([BUILT_IN, *PROGRAMS])} or acp:COMMAND."
        )
    try:
        command = tuple(shlex.split(name.removeprefix(_ANY_PROGRAM)))
    except ValueError:
        raise ValueError(f"The command in {name!r} has an open quote: close it.") from None
    if not command or not command[0]:
        raise ValueError("acp: needs the command that starts the agent, as in acp:goose acp.")
    return Program(name, command[0].rpartition("/")[2], command, "")

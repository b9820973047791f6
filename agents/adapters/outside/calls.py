"""A tool call of an outside agent, as the program's updates describe it bit by bit."""

import json
import re
import shlex
from dataclasses import dataclass, field
from typing import Any

from acp import schema

from agents.adapters.files.places import WORKSPACE_IN_SANDBOX

_SUBJECTS = ("command", "cmd", "pattern", "file_path", "filePath", "path")
_ENDED = ("completed", "failed")
_NAME = re.compile(r"[A-Za-z][\w-]{0,63}", re.ASCII)
_FENCED = re.compile(r"(`{3,})\w*\n(.*)\n\1\s*", re.DOTALL)


@dataclass
class Call:
    id: str
    fields: dict[str, Any] = field(default_factory=dict)  # The latest value of each.
    printed: list[str] = field(default_factory=list)  # Codex sends a command's output in pieces.

    def take(self, update: schema.ToolCallStart | schema.ToolCallProgress) -> None:
        if not self.fields and not update.name:
            # Gemini CLI puts the tool's name in the id, and opencode in the first title.
            named = self.id.partition("__")[0] if "__" in self.id else update.title
            self.fields["name"] = named or ""
        if update.status in _ENDED and update.content == []:
            self.fields.pop("content", None)
        self.fields |= {name: value for name, value in update if value}
        piece = (update.field_meta or {}).get("terminal_output_delta")
        if isinstance(piece, dict):
            self.printed.append(str(piece.get("data", "")))

    @property
    def name(self) -> str:
        """The tool's name where the program gives it, or else its kind."""
        given = self.fields.get("name") or ""
        return given if _NAME.fullmatch(given) else self.fields.get("kind", "tool")

    @property
    def arguments(self) -> dict[str, Any]:
        given = self.fields.get("raw_input")
        return given if isinstance(given, dict) else {"subject": self.subject}

    @property
    def subject(self) -> str:
        """Its command or path, or else its title."""
        subject = self._stated_subject or self.fields.get("title", "")
        return subject.removeprefix(f"{WORKSPACE_IN_SANDBOX}/")

    @property
    def is_known(self) -> bool:
        """Whether the program has said what the call does. It may name the tool long before."""
        return bool(self._stated_subject) or not self.is_pending

    @property
    def is_pending(self) -> bool:
        return self.fields.get("status", "pending") == "pending"

    @property
    def has_ended(self) -> bool:
        return self.fields.get("status") in _ENDED

    @property
    def failed(self) -> bool:
        return self.fields.get("status") == "failed"

    @property
    def is_command(self) -> bool:
        return self.fields.get("kind") == "execute"

    @property
    def result(self) -> str:
        raw = self.fields.get("raw_output")
        stated = raw.get("output") if isinstance(raw, dict) else raw
        if text := "".join(self.printed) or (stated if isinstance(stated, str) else ""):
            return text
        shown = "\n".join(filter(None, map(_text_of, self.fields.get("content", ()))))
        if fenced := _FENCED.fullmatch(shown):
            return fenced[2]
        return shown or (json.dumps(raw, ensure_ascii=False) if raw else "")

    def goes_to(self, server: str) -> bool:
        """Whether it calls a tool of that MCP server. Each program has its own way to say so."""
        is_named = re.match(rf"(mcp_+)?{server}_", self.fields.get("name", ""))
        return bool(is_named) or self.arguments.get("server") == server

    def __str__(self) -> str:
        return self.name if self.subject == self.name else f"{self.name} {self.subject}".strip()

    @property
    def _stated_subject(self) -> str:
        given = self.fields.get("raw_input")
        stated = [given.get(name) for name in _SUBJECTS] if isinstance(given, dict) else []
        stated += [] if self.is_command else [at.path for at in self.fields.get("locations", ())]
        stated += [getattr(each, "path", "") for each in self.fields.get("content", ())]
        if isinstance(given, dict) and not self.is_command:
            stated.append(given.get("description"))  # Of a subagent's task.
        subject = next(filter(None, stated), "")
        return shlex.join(map(str, subject)) if isinstance(subject, list) else str(subject)


def _text_of(content: object) -> str:
    if isinstance(content, schema.FileEditToolCallContent):
        return f"Changed {content.path}."
    if isinstance(content, schema.ContentToolCallContent):
        return getattr(content.content, "text", "")
    return ""

"""Turns a checkpoint's conversation into a new opencode session, through `opencode import`."""

import contextlib
import json
import os
import tempfile

from checkpoints.ddl.errors import DdlError
from checkpoints.ddl.runtimes import command_line, queries
from checkpoints.ddl.runtimes.opencode import launch
from checkpoints.ddl.runtimes.sessions import (
    Conversation,
    Record,
    parse_lines,
    render_lines,
    write_private,
)

FINISHED = ("completed", "error")
ID_FIELDS = ("id", "sessionID", "messageID", "parentID", "tail_start_id")


class Session(Conversation):
    _imported = False

    def fork(self) -> None:
        records = parse_lines(self.stored())
        messages = cut(records[1:])
        if not messages:
            raise self.nothing_saved()
        _renew_ids([records[0], *(r for m in messages for r in [m["info"], *m["parts"]])])
        self.session = records[0]["id"]
        self._export = {"info": records[0], "messages": messages}

    def resume_arguments(self, extra: list[str], headless: bool) -> list[str]:
        mode = self.run.headless if headless else []
        if extra[:1] == ["run"]:
            mode, extra = self.run.headless or ["run"], extra[1:]
        if not mode and extra and not extra[0].startswith("-"):
            extra = ["--prompt", *extra]  # A bare word would be taken for the project's folder.
        single = launch.REPEATED | launch.HEADLESS
        options = command_line.unless_given([*mode, *self.run.repeated], extra, single)
        return [*options, "--session", self.session, *extra]

    def present(self) -> tuple[dict[str, str], dict[str, str]]:
        """Export the session from opencode's database, so that a checkpoint can attach it."""
        with contextlib.suppress(DdlError, ValueError):  # Then only the files can be brought back.
            session = self.snapshot.details["session"]
            export = json.loads(queries.output(self.run, ["export", "--pure", session]))
            self.transcript = self.own_file("exported.jsonl")
            write_private(self.transcript, render_lines([export["info"], *export["messages"]]))
        return super().present()

    def write(self) -> None:
        if self._imported:
            return
        with tempfile.NamedTemporaryFile(suffix=".json") as file:
            file.write(render_lines([self._export]))
            file.flush()
            os.makedirs(self.run.state.root, exist_ok=True)  # The agent may have deleted it.
            try:
                queries.output(self.run, ["import", "--pure", file.name])
            except queries.NoAnswer as error:
                raise DdlError(
                    f"Not rewound, because {error}: "
                    f"`ddl restore {self.snapshot.id}` brings back the files alone."
                ) from error
        self._imported = True

    def discard(self) -> None:
        with contextlib.suppress(DdlError):
            queries.output(self.run, ["session", "delete", "--pure", self.session])


def cut(messages: list[Record]) -> list[Record]:
    """The messages, with an unfinished reply reduced to its finished calls."""
    kept = []
    for message in messages:
        info, parts = message["info"], message["parts"]
        if info["role"] == "assistant" and "completed" not in info["time"]:
            parts = [part for part in parts if part.get("state", {}).get("status") in FINISHED]
            if not parts:
                continue
            time = info["time"] | {"completed": info["time"]["created"]}
            info = info | {"time": time, "finish": "tool-calls"}
        kept.append({"info": info, "parts": parts})
    return kept


def _renew_ids(records: list[Record]) -> None:
    """Give the records new ids, since an import skips known ones. Their order is kept."""
    renewed = {record["id"]: record["id"][:-10] + os.urandom(5).hex() for record in records}
    for record in records:
        record.update(
            {name: renewed[record[name]] for name in ID_FIELDS if record.get(name) in renewed}
        )

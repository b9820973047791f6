"""Turns a checkpoint's conversation into a new Codex session.

Codex's own fork cuts only between turns, and one turn is often a whole task. So the new session is
a copy of the first part of its session file.
"""

import json
import uuid

from checkpoints.ddl.runtimes import command_line
from checkpoints.ddl.runtimes.codex import launch
from checkpoints.ddl.runtimes.sessions import Conversation, Record, parse_lines, render_lines

TURN_ENDS = ("task_complete", "turn_aborted")
ID_FIELDS = ("id", "session_id", "thread_id")


class Session(Conversation):
    def fork(self) -> None:
        records = cut(parse_lines(self.stored()), self.snapshot.details.get("call", ""))
        if not records:
            raise self.nothing_saved()
        old, self.session = records[0]["payload"]["id"], str(uuid.uuid4())
        for payload in map(_payload, records):
            payload.update({name: self.session for name in ID_FIELDS if payload.get(name) == old})
        stem = self.transcript.name.partition(old)[0]
        self.files = {
            self.transcript.with_name(f"{stem}{self.session}.jsonl"): render_lines(records)
        }

    def resume_arguments(self, extra: list[str], headless: bool) -> list[str]:
        mode = self.run.headless if headless else []
        if extra[:1] == ["exec"]:
            mode, extra = self.run.headless or ["exec"], extra[1:]
        single = launch.REPEATED | launch.INTERACTIVE | launch.HEADLESS
        options = [*mode, *command_line.unless_given(self.run.repeated, extra, single)]
        if not mode:
            return ["resume", *options, self.session, *extra]
        options = command_line.unless_given(options, extra, launch.HEADLESS)
        options = command_line.unless_given(options, options, launch.INTERACTIVE)
        # `exec` takes these, and its `resume` does not.
        shared = launch.REPEATED | {"--add-dir": 1}
        options += command_line.only(extra, shared)
        return [*options, "resume", self.session, *command_line.unless_given(extra, extra, shared)]


def cut(records: list[Record], call_id: str) -> list[Record]:
    """The records up to the last prompt or result before the call that leaves no call open.

    Whatever follows that goes, so a record of unknown kind cannot carry the call over.
    """
    end = 0
    open_calls: set[str] = set()
    for at, record in enumerate(records):
        if call_id and call_id in json.dumps(record):
            break
        payload = _payload(record)
        kind = str(payload.get("type"))
        if _is_prompt(payload) or kind in TURN_ENDS or record.get("type") == "compacted":
            open_calls.clear()  # Codex itself closes the calls of a turn that was cut short.
        elif record.get("type") != "response_item" or not payload.get("call_id"):
            continue
        elif kind.endswith("_output"):
            open_calls.discard(payload["call_id"])
        else:
            open_calls.add(payload["call_id"])
        if not open_calls:
            end = at + 1
    return records[:end]


def _payload(record: Record) -> Record:
    payload = record.get("payload")
    return payload if isinstance(payload, dict) else {}


def _is_prompt(payload: Record) -> bool:
    """Whether a record is a user's message, as sent to the model or as shown on the screen."""
    item = payload.get("item")
    shown = isinstance(item, dict) and item.get("type") == "UserMessage"
    return shown or payload.get("role") == "user"

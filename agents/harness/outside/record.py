"""The record of what an outside agent does: its timeline, its checkpoints and its conversation.

The timeline hears of a call at once. The conversation gets it only together with a snapshot of
the files, so that after a crash it never names work that the files have lost.
"""

import json
import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from functools import partial
from typing import Any

from acp import schema

from agents.adapters.outside.calls import Call
from agents.adapters.outside.connection import Misbehaved, Update
from agents.adapters.sandbox.terminal import as_shown
from agents.engine.history.entries import append_checkpoint
from agents.harness.outside.prompt import SavedSession
from agents.harness.tool_provider import LOGGED_CHARACTERS, ToolSession
from agents.harness.tool_server import ToolServer, cleaned
from agents.models import Entry, Event
from agents.text.cleaning import clipped, headline
from checkpoints.models import Checkpoint
from checkpoints.store import Snapshot

MOST_REPORTS = 500  # Calls and plans between two model calls.
_STORED_CHARACTERS = 20_000
_LONGEST_ARGUMENTS = 100_000
_LONGEST_PATHS = 1500
_UNNAMED = "an unnamed call"
_HAND_OVER = re.compile(r"^[ *_`]*Hand over to the planner[ *_`.]*$", re.IGNORECASE | re.MULTILINE)
_COMMIT_MESSAGE = re.compile(r"[ *_`]*Commit message:[*_]{0,2}(.+)", re.IGNORECASE)
_TICKS = {"pending": "[ ]", "in_progress": "[>]", "completed": "[x]"}


def split_last_words(words: str) -> tuple[str, str]:
    """The summary, and the commit message that the last line may give."""
    before, _, last = words.rpartition("\n")
    found = _COMMIT_MESSAGE.fullmatch(last)
    return (before.strip(), found[1].strip(" `")) if found else (words, "")


class Record:
    def __init__(self, session: ToolSession) -> None:
        self._step, self._env, self._actor = session.step, session.env, session.agent.name
        self._conversation = session.conversation
        self._model = session.step.config.models[session.agent.model_role]
        self.program = ""  # With its version, as an approval names it.
        self._calls: dict[str, Call] = {}  # Those that are not yet stored, by id.
        self._stored: set[str] = set()
        self._labelled: set[str] = set()
        self._outlasting: set[str] = set()  # Still open at the last save, as a subagent's is.
        self._chunks: list[str] = []
        self._said: list[str] = []
        self._plan = ""
        self._reports = 0
        self._checkpoint: Checkpoint | None = None  # Of the files that were saved last.

    @property
    def ended_calls(self) -> list[Call]:
        return [call for call in self._calls.values() if call.has_ended]

    @property
    def open_calls(self) -> list[Call]:
        return [call for call in self._calls.values() if not call.has_ended]

    @property
    def is_up_to_date(self) -> bool:
        """Whether the program seems to have reported all that it did since the last save."""
        has_news = bool(self._reports or self._outlasting)
        return has_news and all(call.id in self._outlasting for call in self.open_calls)

    def take(self, update: Update) -> bool:
        """Returns whether it shows progress, which words alone do not."""
        if isinstance(update, schema.AgentMessageChunk):
            self._chunks.append(getattr(update.content, "text", ""))
            return False
        if isinstance(update, schema.AgentPlanUpdate):
            self._take_plan(update)
            return False
        if update.tool_call_id in self._stored:
            return False
        if is_new := update.tool_call_id not in self._calls:
            self._report()
        call = self._calls.setdefault(update.tool_call_id, Call(update.tool_call_id))
        had_ended = call.has_ended
        call.take(update)
        # One that is only announced may yet ask permission, and so get a checkpoint of its own.
        if call.is_known and not (call.is_pending and self.ended_calls):
            self._label(call)
        if has_just_ended := call.has_ended and not had_ended:
            self._log_call(call)
        return is_new or has_just_ended

    def save(
        self,
        snapshot: Snapshot,
        session: SavedSession | None,
        *,
        changed: Sequence[str],
        hands_in: bool = False,
    ) -> None:
        """Store the snapshot, with the calls that have ended. `session` must hold them all."""
        calls = list(self._calls.values()) if hands_in else self.ended_calls
        mark = {"session": asdict(session)} if session else {}
        own = [call for call in calls if not call.goes_to(ToolServer.NAME)]  # It stores its own.
        with self._keeping(snapshot, has_changed=bool(changed)):
            self._store(own, mark)
            if hands_in:
                self._store_last_words(mark)
            elif changed and not own:
                self._store_unreported(changed)
        self._stored |= {self._calls.pop(call.id).id for call in calls}
        self._outlasting = set(self._calls)
        self._checkpoint, self._reports = None, 0
        for call in self._calls.values():
            if call.is_known:
                self._label(call)

    @contextmanager
    def _keeping(self, snapshot: Snapshot, *, has_changed: bool) -> Iterator[None]:
        with self._step.lease.write():
            if has_changed and not self._checkpoint:  # By a call that the program did not report.
                self._name_checkpoint(str(next(iter(self._calls.values()), _UNNAMED)))
            with self._env.keeping(snapshot):
                yield

    def _store(self, calls: list[Call], mark: dict[str, Any]) -> None:
        if not calls:
            return
        written = [self._as_written(call) for call in calls]
        self._reply("\n\n".join(self._said), {"tool_calls": written})
        for call, raw in zip(calls, written, strict=True):
            text = self._result_of(call) if call.has_ended else "[It outlasted the turn.]"
            details = mark if call is calls[-1] else {}
            self._conversation.answer(
                raw, text or "[No output was reported.]", failed=call.failed, **details
            )

    def _store_unreported(self, changed: Sequence[str]) -> None:
        """Some programs report none of a subagent's calls, and would redo them if restarted."""
        under_way = (call for call in self.open_calls if not call.goes_to(ToolServer.NAME))
        call = next(under_way, Call("", {"title": _UNNAMED}))
        paths = self._clean("\n".join(changed), _LONGEST_PATHS)
        written = self._as_written(call)
        self._reply("\n\n".join(self._said), {"tool_calls": [written]})
        self._conversation.answer(written, f"[No result yet. So far it has changed:]\n{paths}")
        self._log(Event.Kind.TOOL, f"Files changed during {call}\n{paths}")

    def _store_last_words(self, mark: dict[str, Any]) -> None:
        words = self._words() or "\n\n".join(self._said)
        kept, hand_overs = _HAND_OVER.subn("", words)
        summary, message = split_last_words(kept)
        closing: dict[str, Any] = {"summary": summary, "commit_message": message}
        closing |= {"hand_over": True} if hand_overs else {}
        self._reply(words or "[It ended its turn without a word.]", {}, closing=closing, **mark)

    def _reply(self, words: str, more: dict[str, Any], **details: Any) -> None:
        self._conversation.append(
            Entry.Kind.REPLY,
            {"role": "assistant", "content": clipped(words, _STORED_CHARACTERS), **more},
            problems={},
            malformed=False,
            model=self._model,
            program=self.program,
            **details,
        )
        self._said = []

    def _as_written(self, call: Call) -> dict[str, Any]:
        """In the shape of the built-in coder's calls, with an id that every provider accepts."""
        clean, arguments = partial(self._clean, limit=_STORED_CHARACTERS), ""
        with suppress(RecursionError):
            arguments = json.dumps(cleaned(call.arguments, clean))
        if not 0 < len(arguments) <= _LONGEST_ARGUMENTS:
            arguments = json.dumps({"subject": clean(call.subject)})
        function = {"name": self._step.clean(call.name), "arguments": arguments}
        return {"id": uuid.uuid4().hex[:24], "type": "function", "function": function}

    def _label(self, call: Call) -> None:
        if call.id not in self._labelled and not call.goes_to(ToolServer.NAME):
            self._labelled.add(call.id)
            self._name_checkpoint(str(call))

    def _name_checkpoint(self, call: str) -> None:
        """The calls of one reply share a checkpoint."""
        named = headline(self._step.clean(call), 200)
        with self._step.lease.write() as task:
            if checkpoint := self._checkpoint:
                checkpoint.label = headline(f"{checkpoint.label}; {named}", 200)
                checkpoint.save(update_fields=["label"])
            else:
                self._checkpoint = append_checkpoint(task, f"Before {named}")

    def _take_plan(self, update: schema.AgentPlanUpdate) -> None:
        self._report()
        plan = "\n".join(f"{_TICKS[each.status]} {each.content}" for each in update.entries)
        if plan and plan != self._plan:
            self._plan = plan
            done = sum(each.status == "completed" for each in update.entries)
            self._log(Event.Kind.TOOL, f"Its plan: {done} of {len(update.entries)} done\n{plan}")

    def _report(self) -> None:
        """A call or a plan begins, so the words before it are whole, and can be masked."""
        self._reports += 1
        if self._reports > MOST_REPORTS:
            raise Misbehaved(
                f"flooded its output, with over {MOST_REPORTS} calls between two model calls"
            )
        if words := self._words():
            self._said.append(words)
            self._log(Event.Kind.AGENT, words, limit=_STORED_CHARACTERS)

    def _words(self) -> str:
        chunks, self._chunks = self._chunks, []
        return self._clean("".join(chunks), _STORED_CHARACTERS).strip()

    def _log_call(self, call: Call) -> None:
        if call.goes_to(ToolServer.NAME):
            return
        if call.is_command:
            kind, text = Event.Kind.COMMAND, f"$ {call.subject}\n{self._result_of(call)}"
            self._log(kind, text, failed=call.failed, limit=_STORED_CHARACTERS)
        else:
            self._log(Event.Kind.TOOL, f"{call}\n{self._result_of(call)}", failed=call.failed)

    def _result_of(self, call: Call) -> str:
        """Masked again without its colours, which may have stood within a secret."""
        return self._step.clean(as_shown(self._clean(call.result, _STORED_CHARACTERS)))

    def _log(
        self, kind: Event.Kind, text: str, *, failed: bool = False, limit: int = LOGGED_CHARACTERS
    ) -> None:
        level = Event.Level.WARNING if failed else Event.Level.INFO
        self._step.log(kind, self._clean(text, limit), actor=self._actor, level=level)

    def _clean(self, text: str, limit: int) -> str:
        return clipped(self._step.clean(text), limit)

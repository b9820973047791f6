"""One agent's conversation, kept in step with the task's history."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from django.db.models import QuerySet

from agents.adapters.chat.compaction import Part
from agents.adapters.chat.images import Image
from agents.engine.history.entries import append_entry
from agents.harness.step_context import StepContext
from agents.harness.stuck import Turn
from agents.models import Entry, Note
from agents.queries.history import (
    conversation_entries,
    load_entries,
    parts_of,
    unanswered_calls,
    words_of_people,
)

_FROM_PEOPLE = (Entry.Kind.NOTE, Entry.Kind.ANSWER)
_SAYS = "The person who directs this task says:"
_SAID_EARLIER = (
    "The person who directs this task said this before they saw the question, "
    "so it is no answer to that:"
)


class Conversation:
    """One that `overhears` runs beside others, and also gets the messages that they have taken."""

    def __init__(self, step: StepContext, key: str, *, overhears: bool = False) -> None:
        self._overhears = overhears
        self._step = step
        self._key = key
        self._path = step.path
        self.entries = conversation_entries(self._path, key)
        transitions = (link.id for link in self._path if link.kind == Entry.Kind.TRANSITION)
        self._step_began = max(transitions, default=0)
        # Those that an earlier run of this step gave to any of its agents.
        notes = (link for link in self._path if overhears and link.kind == Entry.Kind.NOTE)
        loaded = load_entries(
            link for link in notes if link.id > self._step_began and link.conversation
        )
        self._earlier_notes = [note for note in loaded if "copy_of" not in note.details]

    @property
    def parts(self) -> list[Part]:
        return parts_of(self.entries)

    @property
    def messages(self) -> list[dict[str, Any]]:
        return [part.message for part in self.parts]

    @property
    def of_this_step(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.pk > self._step_began]

    @property
    def has_heard_people(self) -> bool:
        return any(entry.kind in _FROM_PEOPLE for entry in self.of_this_step)

    @property
    def turns(self) -> list[Turn]:
        """The agent's replies with their results, since the step began or a person spoke."""
        turns: list[Turn] = []
        for entry in self.of_this_step:
            if entry.kind in _FROM_PEOPLE:
                turns = []
            elif entry.kind == Entry.Kind.REPLY:
                turns.append(Turn(entry.details["malformed"]))
            elif turns and "act" in entry.details:
                turns[-1].acts.add(entry.details["act"])
                if not entry.details["failed"]:
                    turns[-1].outcomes.add(entry.details["outcome"])
        return turns

    @property
    def replies_since_answer(self) -> int:
        """Count the replies since the step began, the agent finished, or a person answered."""
        count = 0
        for entry in self.of_this_step:
            is_answer = entry.kind == Entry.Kind.ANSWER or entry.details.get("is_answer")
            if is_answer or "closing" in entry.details:
                count = 0
            count += entry.kind == Entry.Kind.REPLY
        return count

    def words_said_elsewhere(self) -> list[str]:
        links = [link for link in self._path if link.conversation != self._key]
        overheard = {note.pk for note in self._earlier_notes}
        return words_of_people([link for link in links if link.id not in overheard])

    def has_unread_notes(self) -> bool:
        # In this order, since a note may pass from the first to the second.
        return self._step.has_waiting_notes() or bool(self._taken_by_others())

    def replies_so_far(self, prefix: str) -> int:
        """Count the replies here, and in earlier conversations whose key begins with `prefix`."""
        earlier = (
            link
            for link in self._path
            if link.conversation.startswith(prefix) and link.conversation != self._key
        )
        kinds = [link.kind for link in earlier] + [entry.kind for entry in self.entries]
        return kinds.count(Entry.Kind.REPLY)

    def unanswered_calls(self) -> tuple[Entry | None, list[dict[str, Any]]]:
        return unanswered_calls(self.entries)

    def append(self, kind: Entry.Kind, message: dict[str, Any], **details: Any) -> None:
        with self._step.lease.write() as task:
            entry = append_entry(
                task, kind, conversation=self._key, message=message, details=details
            )
        self.entries.append(entry)

    def tell(
        self, text: str, role: str = "user", images: Sequence[Image] = (), **details: Any
    ) -> None:
        self.append(Entry.Kind.PROMPT, self._message(role, text, images), **details)

    def replace_with(self, parts: list[Part]) -> None:
        """Replace what the model is sent from here on. The history keeps all that went before."""
        self.append(Entry.Kind.COMPACTION, {}, parts=[asdict(part) for part in parts])

    def answer(
        self, call: dict[str, Any], text: str, images: Sequence[Image] = (), **details: Any
    ) -> None:
        kind = Entry.Kind.ANSWER if "words" in details else Entry.Kind.RESULT
        self.append(kind, self._message("tool", text, images, tool_call_id=call["id"]), **details)

    def _message(
        self, role: str, text: str, images: Sequence[Image], **more: str
    ) -> dict[str, Any]:
        message: dict[str, Any] = {"role": role, **more, "content": self._step.clean(text)}
        return message | {"images": list(images)} if images else message

    def deliver_notes(self) -> None:
        """Append the messages that people have sent to the task since the last request."""
        if not self.has_unread_notes():
            return
        with self._step.lease.write() as task:
            for note in self._taken_by_others():
                is_answer = note.details.get("is_answer", False)
                self.append(
                    Entry.Kind.NOTE, note.message, words="", is_answer=is_answer, copy_of=note.pk
                )
            waiting = task.notes.filter(waiting=True)
            # An answer overtakes older words, whose "yes" must not then pass for a change of mind.
            if answer := task.notes.filter(waiting=False).exclude(question="").last():
                self._deliver(waiting.filter(pk__lt=answer.pk), _SAID_EARLIER)
            self._deliver(waiting, _SAYS)

    def _taken_by_others(self) -> list[Entry]:
        if not self._overhears:
            return []
        known = {entry.details.get("copy_of", entry.pk) for entry in self.entries}
        taken = {note.pk: note for note in (*self._earlier_notes, *self._step.delivered_notes)}
        return [note for note in taken.values() if note.pk not in known]

    def _deliver(self, notes: QuerySet[Note], opening: str) -> None:
        is_answer = notes.exclude(question="").exists()
        if words := take_notes(notes):
            message = {"role": "user", "content": self._step.clean(f"{opening}\n\n{words}")}
            self.append(Entry.Kind.NOTE, message, words=words, is_answer=is_answer)
            self._step.delivered_notes.append(self.entries[-1])


def take_notes(notes: QuerySet[Note]) -> str:
    """Mark notes as delivered, and return their text. Call in the transaction that stores it."""
    words = "\n\n".join(notes.values_list("text", flat=True))
    notes.update(waiting=False)
    return words

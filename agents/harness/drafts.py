"""Showing a reply while it is being written."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from django.db import OperationalError

from agents.adapters.chat.replies import Draft
from agents.engine.messaging import wake
from agents.harness.step_context import StepContext
from agents.models.usage import OpenCall
from agents.text.masking import secrets_in

_SECONDS_BETWEEN = 0.25
_SHOWN_CHARACTERS = 4000
_WORD_CHARACTERS = "".join(map(chr, range(ord("!"), ord("~") + 1)))


class DraftWriter:
    """Keeps the latest draft in the call's own row, so that there is nothing to clear away."""

    def __init__(
        self, step: StepContext, actor: str, tools: list[str], call_id: Callable[[], int]
    ) -> None:
        self._call_id = call_id  # A retry may have a new row.
        self._step = step
        self._actor = actor
        self._tools = tools
        self._shown = Draft()
        self._due = 0.0

    def show(self, draft: Draft) -> None:
        if draft != self._shown and time.monotonic() >= self._due:
            self._write(draft)

    def clear(self) -> None:
        if self._shown != Draft():
            self._write(Draft())

    def _write(self, draft: Draft) -> None:
        text = settled(self._step.clean(draft.text), secrets_in(self._step.environment))
        fields = {
            "actor": self._actor,
            "text": text[-_SHOWN_CHARACTERS:],
            "tool": draft.tool if draft.tool in self._tools else "",
            "thinking": draft.thinking,
        }
        with suppress(OperationalError):  # A busy database is no reason to lose the call.
            row = OpenCall.objects.filter(pk=self._call_id())
            row.update(draft=None if draft == Draft() else fields)
            wake.wake(wake.DRAFTS, self._step.task.pk)
        self._shown, self._due = draft, time.monotonic() + _SECONDS_BETWEEN


def settled(masked: str, secrets: Iterable[str]) -> str:
    """The text without its end, which could be half a secret: only a whole one gets masked."""
    begun = (
        length
        for secret in secrets
        for length in range(1, len(secret))
        if masked.endswith(secret[:length])
    )
    return masked[: len(masked) - max(begun, default=0)].rstrip(_WORD_CHARACTERS)

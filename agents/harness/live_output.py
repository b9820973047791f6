"""Showing a command's output while it runs."""

import shlex
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

from django.db import OperationalError, connection
from django.utils import timezone

from agents.adapters.sandbox.terminal import as_shown
from agents.engine.messaging import wake
from agents.harness.drafts import settled
from agents.harness.step_context import StepContext
from agents.log_context import for_current_task
from agents.models.steps import RunningCommand
from agents.text.cleaning import headline
from agents.text.masking import secrets_in

SHOWN_CHARACTERS = 4000
_KEPT_CHARACTERS = 4 * SHOWN_CHARACTERS
_CUT_CHARACTERS = 100  # Where the kept text begins, the end of a secret may be too short to mask.
_SECONDS_BETWEEN = 0.5


class LiveOutput:
    """A context manager around a command, which gives the `on_output` to run the command with.

    A thread does the writing, so the last words before a silence show too, a busy database never
    holds up the command, and one that ends quickly writes nothing.
    """

    def __init__(
        self,
        step: StepContext,
        command: str | Sequence[str],
        actor: str,
        also: Callable[[str], None] | None = None,
    ) -> None:
        self._step = step
        self._also = also
        self._secrets = secrets_in(step.environment)
        words = command if isinstance(command, str) else shlex.join(command)
        self._lease = {"step": step.lease.step, "attempt": step.lease.step.attempt}
        self._heading = {
            "actor": actor,
            "command": headline(step.clean(words), 200),
            "started": timezone.now(),
        }
        self._kept = ""
        self._written: str | None = None
        self._ended = threading.Event()
        self._writer = threading.Thread(
            target=for_current_task(self._keep_writing), name="live-output", daemon=True
        )

    def __enter__(self) -> Callable[[str], None]:
        self._writer.start()
        return self._hear

    def __exit__(self, *error: object) -> None:
        self._ended.set()
        self._writer.join()
        if self._written is not None:
            with suppress(OperationalError):  # The row is hidden anyway once the step ends.
                RunningCommand.objects.filter(**self._lease).delete()
            wake.wake(wake.DRAFTS, self._step.task.pk)

    def _hear(self, text: str) -> None:
        self._kept = (self._kept + text)[-_KEPT_CHARACTERS:]
        if self._also:
            self._also(text)

    def _keep_writing(self) -> None:
        try:
            while not self._ended.wait(_SECONDS_BETWEEN):
                if (kept := self._kept) != self._written:
                    with suppress(OperationalError):
                        self._write(kept)
        finally:
            connection.close()

    def _write(self, kept: str) -> None:
        if self._step.shows_output and self._step.lease.is_held():
            fields = {**self._lease, **self._heading, "text": self._fit_to_show(kept)}
            RunningCommand.objects.update_or_create(task=self._step.task, defaults=fields)
            self._written = kept
            wake.wake(wake.DRAFTS, self._step.task.pk)

    def _fit_to_show(self, kept: str) -> str:
        masked = self._step.clean(kept)[_CUT_CHARACTERS if len(kept) == _KEPT_CHARACTERS else 0 :]
        text = settled(masked, self._secrets)
        if not masked[len(text) :].strip("."):  # A test runner's dots are no half of a secret.
            text = masked
        return self._step.clean(as_shown(text))[-SHOWN_CHARACTERS:]

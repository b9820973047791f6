"""The thread of `ddl run` that watches the files and takes the checkpoints that hooks ask for.

For a program that calls no hook, it also checkpoints after each burst of changes.
"""

import contextlib
import os
import select
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Self

from checkpoints.ddl import handover, retention
from checkpoints.ddl.config import Config
from checkpoints.ddl.errors import CommandHeld, DdlError
from checkpoints.ddl.hook_call import Answer, HookCall
from checkpoints.ddl.state import State
from checkpoints.ddl.text import note
from checkpoints.store import Store, StoreError
from checkpoints.store.watch import Watch

QUIET_SECONDS = 0.2  # A burst is over after this long without a change.
LONGEST_BURST = 15  # Seconds. A log that never stops growing must not put checkpoints off.
BUSY_SHARE = 0.1  # Of one core. A larger workspace is looked at less often.
GATHER_SECONDS = 0.05  # Between two readings of the events, in which the kernel merges repeats.
REQUEST_SECONDS = 5


class Watcher:
    """The watching thread, which runs for the length of a `with` block."""

    def __init__(self, state: State) -> None:
        self._state = State(state.root, state.directory)
        self._watch = self._state.watch = Watch(state.root)
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._stack = contextlib.ExitStack()
        self._listeners: list[socket.socket] = []
        self._label = ""
        self._details: dict[str, str] = {}
        self._is_needed: Callable[[], bool] = lambda: False
        self._is_ending = False
        self._burst_start: float | None = None
        self._last_change = 0.0
        self._next_check = 0.0
        self._activity: int | None = None
        self._last_error = ""

    def __enter__(self) -> Self:
        self._wakeup_reader, self._wakeup_writer = map(
            self._stack.enter_context, socket.socketpair()
        )
        if sys.platform == "linux":
            with contextlib.suppress(OSError):  # Then each hook does its own work.
                self._listeners.append(self._stack.enter_context(self._listening()))
        self._thread.start()
        return self

    def follow(self, label: str, details: dict[str, str], is_needed: Callable[[], bool]) -> None:
        """From now on, checkpoint after each burst of changes, for as long as `is_needed`."""
        self._label, self._details, self._is_needed = label, details, is_needed
        self._wakeup_writer.send(b".")

    def __exit__(self, kind: object, *exception: object) -> None:
        with self._stack:
            self._is_ending = True
            self._wakeup_writer.send(b".")
            if kind:  # Ctrl-C must not wait for a long first checkpoint.
                return
            self._thread.join()
        self._watch.close()  # So that the last scan checks every file.
        with self._reporting_errors(), contextlib.closing(self._watch):
            self._checkpoint_changes()

    @contextlib.contextmanager
    def _listening(self) -> Iterator[socket.socket]:
        watchers = f"{self._state.directory}/{handover.WATCHERS}"
        os.makedirs(watchers, 0o700, exist_ok=True)
        directory = os.open(watchers, os.O_RDONLY)
        self._stack.callback(os.close, directory)
        name = os.urandom(6).hex()
        draft, path = (handover.address(directory, each) for each in (f".{name}", name))
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(draft)
            listener.listen()
            os.rename(draft, path)  # Only now: a hook removes a socket that refuses it.
            try:
                yield listener
            finally:
                with contextlib.suppress(OSError):
                    os.unlink(path)

    def _run(self) -> None:
        next_reading = 0.0
        while not self._is_ending:
            sources = [self._wakeup_reader.fileno(), *(each.fileno() for each in self._listeners)]
            events, is_gathering = self._watch.fileno(), time.monotonic() < next_reading
            if events is not None and not is_gathering:
                sources.append(events)
            is_busy = is_gathering or self._burst_start is not None
            pause = (
                GATHER_SECONDS if is_busy else None if self._watch.is_complete else QUIET_SECONDS
            )
            ready = select.select(sources, [], [], pause)[0]
            if self._wakeup_reader.fileno() in ready:
                self._wakeup_reader.recv(100)
            if events in ready:
                next_reading = time.monotonic() + GATHER_SECONDS
                if self._watch.read_events():
                    self._note_change()
            for listener in self._listeners:
                if listener.fileno() in ready:
                    self._serve(listener)
            if time.monotonic() >= self._next_check and not self._is_ending:
                self._check_for_changes()

    def _serve(self, listener: socket.socket) -> None:
        # A hook that gets no reply takes the checkpoint itself, and reports any error.
        with contextlib.suppress(Exception), listener.accept()[0] as connection:
            connection.settimeout(REQUEST_SECONDS)
            connection.sendall(handover.PROTOCOL_VERSION)
            job, request = handover.receive(connection)
            if job == "snapshot":
                handover.send(connection, vars(self._store().snapshot(**request)))
            elif request.pop("environment") == handover.environment():
                handover.send(connection, self._answer(HookCall(**request)))

    def _answer(self, call: HookCall) -> Answer | None:
        call.read()
        try:
            return call.answer(self._state) if call.is_for(self._state) else None
        except CommandHeld as error:
            return call.fail(error)

    def _note_change(self) -> None:
        self._last_change = time.monotonic()
        self._burst_start = self._burst_start or self._last_change

    def _check_for_changes(self) -> None:
        started = time.monotonic()
        is_polling = not self._watch.is_complete  # Some changes raise no event.
        with self._reporting_errors():
            if is_polling and self._is_needed():
                earlier, self._activity = self._activity, self._store().activity()
                if self._activity != earlier:
                    self._note_change()
            is_quiet = started - self._last_change >= QUIET_SECONDS
            if self._burst_start and (is_quiet or started - self._burst_start > LONGEST_BURST):
                self._burst_start = None
                self._checkpoint_changes()
        pause = min((time.monotonic() - started) / BUSY_SHARE, LONGEST_BURST)
        self._next_check = started + max(pause, QUIET_SECONDS if is_polling else 0)

    def _checkpoint_changes(self) -> None:
        if not self._is_needed():
            return
        store = self._store()
        with contextlib.suppress(IndexError, StoreError):  # No checkpoint to compare with.
            if not store.is_behind(store.snapshots()[0].id):
                return
        store.snapshot(self._label, details=self._details)
        retention.start_if_due(self._state)

    def _store(self) -> Store:
        return self._state.store(Config(self._state.config_file).exclusions)

    @contextlib.contextmanager
    def _reporting_errors(self) -> Iterator[None]:
        try:
            yield
        except (DdlError, StoreError) as error:  # Nothing can be blocked, so say it once and go on.
            if str(error) != self._last_error:
                note(f"Changes are not being checkpointed. {error}")
            self._last_error = str(error)

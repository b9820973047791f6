"""Answers one call of the hook, in the hook's own process or in `ddl run`."""

from __future__ import annotations

import os

from checkpoints.ddl import calls, config, runtimes
from checkpoints.ddl.errors import DdlError, why_not_run
from checkpoints.ddl.guard import checkpoint_before
from checkpoints.ddl.state import State, working_directory
from checkpoints.ddl.text import printable
from checkpoints.store import StoreError, quickjson

BLOCK = 2

Answer = tuple[int, str, str]  # The exit code, standard output and standard error.


class HookCall:
    def __init__(self, arguments: list[str], data: bytes | None) -> None:
        """`data` is the hook's input, or None if that is a terminal."""
        self._arguments = arguments
        self._data = data
        self._allow: dict[str, str] = {}
        self._state: State | None = None

    def read(self) -> None:
        self._agent, self._options = _read_arguments(self._arguments)
        self._runtime = runtimes.load(self._agent)
        self._allow = self._runtime.ALLOW
        if "--state" in self._options:
            self._state = State.at(self._options["--state"])
        self._payload = _read_payload(self._data)
        self._call = self._runtime.read_call(self._payload)
        if self._call:
            self._folders = self._runtime.folders(self._payload) or [working_directory()]
            self._state = self._state or State.find(*self._folders)

    def is_for(self, watched: State) -> bool:
        """Whether the `ddl run` of this state would answer just as the hook's process would."""
        cwd = calls.text(self._payload, "cwd")
        transcript = calls.text(self._payload, "transcript_path") or "/"
        is_same = not self._state or self._state.directory == watched.directory
        return is_same and os.path.isabs(cwd) and os.path.isabs(transcript)

    def answer(self, watched: State | None = None) -> Answer:
        """Take the checkpoint that the call needs. Call `read` first."""
        if self._call and self._state:
            details, attach = self._runtime.read_session(self._payload)
            run = self._options.get("--run", "")
            details |= {"trigger": "hook", "agent": self._agent, "run": run}
            checkpoint_before(self._call, watched or self._state, self._folders[0], details, attach)
        return 0, quickjson.dumps(self._allow), ""

    def fail(self, error: BaseException) -> Answer:
        import contextlib

        cause = str(error) if isinstance(error, DdlError | StoreError) else f"Unexpected {error!r}."
        with contextlib.suppress(Exception):  # To learn the agent and the state, if possible.
            self.read()
        if config.only_warns(self._state.config_file if self._state else ""):
            warning = printable(f"ddl: Going ahead without a checkpoint. {cause}")
            return 0, quickjson.dumps(self._allow | {"systemMessage": warning}), warning
        return BLOCK, "", printable(f"ddl: Blocked, because {why_not_run(error)}. {cause}")


def _read_arguments(arguments: list[str]) -> tuple[str, dict[str, str]]:
    options = dict(zip(arguments[1::2], arguments[2::2], strict=False))
    if len(arguments) % 2 == 0 or not options.keys() <= {"--state", "--run"}:
        raise DdlError(f"Usage: ddl hook {'|'.join(runtimes.NAMES)}, with JSON on standard input.")
    return arguments[0].lower(), options


def _read_payload(data: bytes | None) -> calls.Payload:
    fix = "this command is for an agent to call, with its tool call on standard input"
    if data is None:
        raise DdlError(f"The hook has no input: {fix}.")
    try:
        # Not `utf-8-sig`: paths must come back as the same bytes in any locale.
        payload = quickjson.loads(os.fsdecode(data).removeprefix("\ufeff"))
    except ValueError as error:
        raise DdlError(f"The hook's input is not JSON ({error}): {fix}.") from None
    if not isinstance(payload, dict):
        raise DdlError(f"The hook's input is not a JSON object: {fix}.")
    return payload

"""`ddl hook AGENT`. Agents run the tool on any exit code but 2, so every failure ends in 2."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]  # `signal` imports `enum`, which is slow.
import gc
import os
import sys

from checkpoints.ddl import calls, config, runtimes
from checkpoints.ddl.errors import DdlError, why_not_run
from checkpoints.ddl.guard import checkpoint_before
from checkpoints.ddl.state import State, working_directory
from checkpoints.ddl.text import printable
from checkpoints.store import StoreError, quickjson

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TextIO

BLOCK = 2
# An agent that tires of waiting runs the tool, so we must give up first.
DEADLINE_SECONDS = runtimes.HOOK_TIMEOUT_SECONDS - 20


def main(arguments: list[str]) -> int:
    gc.disable()  # The process ends before a collection could pay for itself.
    _signal.signal(_signal.SIGALRM, _give_up)
    _signal.alarm(DEADLINE_SECONDS)
    state, allow = None, {}
    try:
        agent, options = _read_arguments(arguments)
        runtime = runtimes.load(agent)
        allow = runtime.ALLOW
        if "--state" in options:
            state = State.at(options["--state"])
        payload = _read_payload()
        if call := runtime.read_call(payload):
            folders = runtime.folders(payload) or [working_directory()]
            state = state or State.find(*folders)
            details, attach = runtime.read_session(payload)
            details |= {"trigger": "hook", "agent": agent, "run": options.get("--run", "")}
            checkpoint_before(call, state, folders[0], details, attach)
    except (Exception, KeyboardInterrupt) as error:
        _signal.alarm(0)
        return _fail(error, state, allow)
    _print(sys.stdout, quickjson.dumps(allow))
    return 0


def _read_arguments(arguments: list[str]) -> tuple[str, dict[str, str]]:
    options = dict(zip(arguments[1::2], arguments[2::2], strict=False))
    if len(arguments) % 2 == 0 or not options.keys() <= {"--state", "--run"}:
        raise DdlError(f"Usage: ddl hook {'|'.join(runtimes.NAMES)}, with JSON on standard input.")
    return arguments[0].lower(), options


def _read_payload() -> calls.Payload:
    fix = "this command is for an agent to call, with its tool call on standard input"
    if sys.stdin.isatty():
        raise DdlError(f"The hook has no input: {fix}.")
    try:
        payload = quickjson.loads(os.fsdecode(sys.stdin.buffer.read()).removeprefix("\ufeff"))
    except ValueError as error:
        raise DdlError(f"The hook's input is not JSON ({error}): {fix}.") from None
    if not isinstance(payload, dict):
        raise DdlError(f"The hook's input is not a JSON object: {fix}.")
    return payload


def _give_up(*_: object) -> None:
    raise DdlError(
        f"The checkpoint took over {DEADLINE_SECONDS} seconds: run `ddl save` once, or add large "
        'folders to "exclude" with `ddl config edit`.'
    )


def _fail(error: BaseException, state: State | None, allow: dict[str, str]) -> int:
    cause = str(error) if isinstance(error, DdlError | StoreError) else f"Unexpected {error!r}."
    if config.only_warns(state.config_file if state else ""):
        warning = printable(f"ddl: Going ahead without a checkpoint. {cause}")
        _print(sys.stderr, warning)
        _print(sys.stdout, quickjson.dumps(allow | {"systemMessage": warning}))
        return 0
    _print(sys.stderr, printable(f"ddl: Blocked, because {why_not_run(error)}. {cause}"))
    return BLOCK


def _print(stream: TextIO, line: str) -> None:
    try:
        print(line, file=stream, flush=True)
    except OSError:  # It may be on the full disk too. The exit code must still get through.
        return

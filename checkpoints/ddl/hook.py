"""`ddl hook AGENT`. Agents run the tool on any exit code but 2, so every failure ends in 2.

Under `ddl run`, loading the code that answers a call would take as long as answering it. So the
call goes there as it came, and that code loads only if no answer comes back.
"""

import _signal  # type: ignore[import-not-found]  # `signal` imports `enum`, which is slow.
import gc
import os
import sys

from checkpoints.ddl import handover

# An agent runs the tool if its hook times out, so the hook must give up and block first.
DEADLINE_SECONDS = handover.HOOK_TIMEOUT_SECONDS - 20


def main(arguments: list[str]) -> int:
    gc.disable()  # The process is too short-lived to gain from collecting garbage.
    _signal.signal(_signal.SIGALRM, _give_up)
    _signal.alarm(DEADLINE_SECONDS)
    code, reply, message = _answer(arguments)
    for line, stream in ((message, sys.stderr), (reply, sys.stdout)):
        try:
            if line:
                print(line, file=stream, flush=True)
        except OSError:  # The stream may be on a full disk. The exit code must still be given.
            continue
    return code


def _answer(arguments: list[str]) -> tuple[int, str, str]:
    data = None
    try:
        data = None if sys.stdin.isatty() else sys.stdin.buffer.read()
        options = dict(zip(arguments[1::2], arguments[2::2], strict=False))
        state = options.get("--state") or os.environ.get(handover.STATE_VARIABLE)
        request = {"arguments": arguments, "data": data, "environment": handover.environment()}
        if state and (answer := handover.ask(state, "hook", request)):
            return answer
        from checkpoints.ddl.hook_call import HookCall

        call = HookCall(arguments, data)
        call.read()
        return call.answer()
    except (Exception, KeyboardInterrupt) as error:
        _signal.alarm(0)
        from checkpoints.ddl.hook_call import HookCall

        return HookCall(arguments, data).fail(error)


def _give_up(*_: object) -> None:
    from checkpoints.ddl.errors import DdlError

    raise DdlError(
        f"The checkpoint took over {DEADLINE_SECONDS} seconds: run `ddl save` once, or add large "
        'folders to "exclude" with `ddl config edit`.'
    )

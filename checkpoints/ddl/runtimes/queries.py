"""Short runs of an agent's program that call no model, such as to ask whether it loads our hook."""

import contextlib
import os
import signal
import tempfile
import threading
from collections.abc import Iterator
from subprocess import DEVNULL, Popen
from typing import Any

from checkpoints.ddl.errors import DdlError
from checkpoints.ddl.runs import Launch
from checkpoints.ddl.text import shorten

TIMEOUT_SECONDS = 60


class NoAnswer(DdlError):
    pass


@contextlib.contextmanager
def started(launch: Launch, arguments: list[str], **streams: Any) -> Iterator[Popen[bytes]]:
    """Start the agent's program detached. Raise EOFError in the block if it gives no answer."""
    name = f"`{' '.join([os.path.basename(launch.program), *arguments[:1]])}`"
    with tempfile.TemporaryFile() as errors:
        streams.setdefault("stderr", errors)
        try:
            process = Popen(
                [launch.program, *arguments],
                cwd=launch.state.root,
                env=launch.full_environment(),
                start_new_session=True,
                **streams,
            )
        except OSError as error:
            raise NoAnswer(f"{name} could not start ({error.strerror})") from error
        timer = threading.Timer(TIMEOUT_SECONDS, _kill, [process])
        timer.start()
        try:
            yield process
        except (EOFError, BrokenPipeError):
            errors.seek(0)
            last_lines = errors.read().decode(errors="replace").strip().splitlines()[-1:]
            detail = "".join(f" ({shorten(line.strip(), 200)})" for line in last_lines)
            raise NoAnswer(f"{name} gave no answer{detail}") from None
        finally:
            timer.cancel()
            _kill(process)
            process.communicate()


def output(launch: Launch, arguments: list[str], with_stderr: bool = False) -> bytes:
    # Into a file: a JavaScript program that exits loses what a full pipe has not yet taken.
    with tempfile.TemporaryFile() as file:
        stderr = {"stderr": file} if with_stderr else {}
        with started(launch, arguments, stdin=DEVNULL, stdout=file, **stderr) as process:
            if process.wait():
                raise EOFError
        file.seek(0)
        return file.read()


def _kill(process: Popen[bytes]) -> None:
    if process.returncode is None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)

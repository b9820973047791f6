"""Short runs of an agent's program that call no model, such as to ask whether it loads our hook."""

import contextlib
import os
import signal
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from typing import IO

from checkpoints.ddl.errors import DdlError
from checkpoints.ddl.runs import Launch
from checkpoints.ddl.text import shorten

TIMEOUT_SECONDS = 60


class NoAnswer(DdlError):
    pass


@contextlib.contextmanager
def started(
    launch: Launch, arguments: list[str], stdout: int | IO[bytes] = subprocess.PIPE
) -> Iterator[subprocess.Popen[bytes]]:
    """The program, away from the terminal. Raise EOFError in the block if it gives no answer."""
    name = f"`{' '.join([os.path.basename(launch.program), *arguments[:1]])}`"
    with tempfile.TemporaryFile() as errors:
        try:
            process = subprocess.Popen(
                [launch.program, *arguments],
                cwd=launch.state.root,
                env=launch.full_environment(),
                stdin=subprocess.PIPE,
                stdout=stdout,
                stderr=errors,
                start_new_session=True,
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


def output(launch: Launch, arguments: list[str]) -> bytes:
    # Into a file: a JavaScript program that exits loses what a full pipe has not yet taken.
    with tempfile.TemporaryFile() as file, started(launch, arguments, file) as process:
        assert process.stdin
        process.stdin.close()
        process.stdin = None
        if process.wait():
            raise EOFError
        file.seek(0)
        return file.read()


def _kill(process: subprocess.Popen[bytes]) -> None:
    if process.returncode is None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)

"""One function per command, each returning its exit code, and `call`, which runs one."""

import _signal  # type: ignore[import-not-found]  # `signal` imports `enum`, which is slow.
import io
import os
import sys

from checkpoints.ddl.errors import DdlError
from checkpoints.ddl.text import note
from checkpoints.store import StoreError


def call(function: str, options: dict[str, object]) -> int:
    """Run the command `module.name`, and print its errors. Only that module is loaded."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    module, _, name = function.partition(".")
    try:
        commands = __import__(f"{__name__}.{module}", fromlist=[name])
        return getattr(commands, name)(**options)
    except (DdlError, StoreError) as error:
        note(str(error))
        return getattr(error, "exit_code", 1)
    except BrokenPipeError:  # `ddl log | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + _signal.SIGPIPE
    except OSError as error:
        note(f"Cannot use {error.filename or 'a file'} ({error.strerror}): fix that and try again.")
        return 1
    except KeyboardInterrupt:
        note("Interrupted. It is safe to run the command again.")
        return 128 + _signal.SIGINT

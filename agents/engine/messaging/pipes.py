"""Wake-ups on one host: a named pipe for each listener."""

import errno
import os
import uuid
from contextlib import suppress
from pathlib import Path

from django.conf import settings

_SHARED = "shared"


def send(topic: str, subject: int) -> bool:
    """Write `subject` to the pipe of each listener, and return whether there was any."""
    directory = _directory(topic)
    try:
        names = [name for name in os.listdir(directory) if name.endswith((".pipe", _SHARED))]
    except FileNotFoundError:
        return False
    heard = False
    for name in names:
        try:
            descriptor = os.open(directory / name, os.O_WRONLY | os.O_NONBLOCK)
        except OSError as error:
            if error.errno == errno.ENXIO and name != _SHARED:  # Its reader is gone.
                with suppress(OSError):
                    os.unlink(directory / name)
            continue
        write(descriptor, subject)
        os.close(descriptor)
        heard = True
    return heard


def write(descriptor: int, subject: int) -> None:
    with suppress(OSError):  # A full pipe will wake its reader as it is.
        os.write(descriptor, b"%d\n" % subject)


class Pipe:
    """A listener's named pipe. What is written to a `shared` pipe reaches only one reader."""

    def __init__(self, topic: str, *, shared: bool) -> None:
        directory = _directory(topic)
        directory.mkdir(parents=True, exist_ok=True)
        path = directory / (_SHARED if shared else uuid.uuid4().hex)
        with suppress(FileExistsError):
            os.mkfifo(path, 0o600)
        self.descriptor = os.open(path, os.O_RDWR | os.O_NONBLOCK)
        # Named only once it is open, or a sender would take it for a dead process's.
        self._own = None if shared else path.rename(path.with_suffix(".pipe"))

    def close(self) -> None:
        if self._own:
            self._own.unlink(missing_ok=True)
        os.close(self.descriptor)


def _directory(topic: str) -> Path:
    return settings.DAEDALUS_HOME / "run" / topic

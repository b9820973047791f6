"""Lets every process of an installation know that its pages are served beyond loopback."""

import contextlib
import fcntl
import uuid
from collections.abc import Iterator
from pathlib import Path

from agents.disk import file_lock

REMOTE_FIX = "listen on 127.0.0.1 with no DAEDALUS_URL, or set ALLOW_UNSANDBOXED_REMOTE=true."


@contextlib.contextmanager
def exposed(home: Path) -> Iterator[None]:
    """Mark the installation as exposed. The mark is a lock, so a killed server leaves none."""
    mark = _marks(home) / f"exposed-{uuid.uuid4().hex}.lock"
    with file_lock(mark):
        try:
            yield
        finally:
            mark.unlink(missing_ok=True)


def is_exposed(home: Path) -> bool:
    for mark in _marks(home).glob("exposed-*.lock"):
        try:
            with mark.open() as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            continue
    return False


def _marks(home: Path) -> Path:
    return home / "stores"  # All that a worker on another host is sure to share.

"""The directory that holds one command's HOME and temporary files."""

import contextlib
import functools
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from agents.adapters.sandbox.toolchain import this_minute
from agents.disk import directory_lock, remove_tree

_PREFIX = "daedalus-run-"
_YOUNGEST_SWEPT_SECONDS = 60  # A new directory is unlocked for an instant.


@contextlib.contextmanager
def scratch_directory(parent: Path | None = None) -> Iterator[Path]:
    """A private folder in `parent`, or else in the temporary directory."""
    if parent:
        parent.mkdir(parents=True, exist_ok=True)
    _sweep_once(this_minute(), parent)
    scratch = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent)).resolve()
    with directory_lock(scratch):
        try:
            yield scratch
        finally:
            remove_tree(scratch)


def remove_abandoned_scratch(parent: Path | None = None) -> None:
    """Remove the scratch folders of killed workers, which are those whose lock is free."""
    for scratch in Path(parent or tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):
            status = scratch.lstat()
            is_old = time.time() - status.st_mtime > _YOUNGEST_SWEPT_SECONDS
            if is_old and status.st_uid == os.geteuid():
                with directory_lock(scratch):
                    remove_tree(scratch)


@functools.lru_cache(maxsize=2)
def _sweep_once(minute: int, parent: Path | None) -> None:
    remove_abandoned_scratch(parent)

"""Finishes what git's own flushing leaves undone: git never flushes a directory."""

import time
from pathlib import Path

from checkpoints.store.flushing import flush, flush_file_system

_RECENT_SECONDS = 60  # Linux writes what is older than half a minute by itself.


def flush_repository(git_directory: Path, ref: str) -> None:
    """Flush the names of new objects, and then a ref. Call it before a row names either."""
    since = time.time() - _RECENT_SECONDS
    objects = git_directory / "objects"
    names = (ref, *map(str, Path(ref).parents), "shallow", "reftable")
    refs = [git_directory / name for name in names]
    try:
        for paths in ([objects, *objects.glob("*/")], refs):
            flush(path for path in paths if path.exists() and path.stat().st_mtime > since)
    except (FileNotFoundError, PermissionError):  # Another git is at work there.
        flush_file_system(git_directory)

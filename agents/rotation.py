"""Keeps a folder of expendable files bounded, while other processes add and remove them."""

import os
from contextlib import suppress
from pathlib import Path


def newest_first(directory: Path, pattern: str) -> dict[Path, os.stat_result]:
    found = {}
    for path in directory.glob(pattern):
        with suppress(FileNotFoundError):
            found[path] = path.stat()
    return dict(sorted(found.items(), key=lambda pair: -pair[1].st_mtime_ns))


def keep_newest(directory: Path, pattern: str, *, most_files: int, most_bytes: int) -> None:
    """Delete the oldest files beyond the limits. The newest file stays whatever its size."""
    size = 0
    for position, (path, status) in enumerate(newest_first(directory, pattern).items()):
        size += status.st_size
        if position and (position >= most_files or size > most_bytes):
            path.unlink(missing_ok=True)


def remove_older(directory: Path, pattern: str, timestamp: float) -> None:
    for path, status in newest_first(directory, pattern).items():
        if status.st_mtime < timestamp:
            path.unlink(missing_ok=True)

"""Reads and replaces the bytes of one file in an open folder."""

import os
import secrets
import stat
from contextlib import suppress

LARGEST_FILE = 10_000_000


def read_bytes(folder: int, name: str) -> bytes | None:
    """The file's bytes, or None if it is too large or not a regular file."""
    # Without O_NONBLOCK, opening a FIFO waits for a writer.
    descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode) or status.st_size > LARGEST_FILE:
            return None
        return os.read(descriptor, status.st_size)
    finally:
        os.close(descriptor)


def replace_bytes(folder: int, name: str, data: bytes, old: os.stat_result | None) -> None:
    """Replace a file atomically. The new inode leaves other hard links to the old one untouched."""
    draft = f".daedalus-{secrets.token_hex(8)}.tmp"
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    descriptor = os.open(draft, flags, 0o600 if old else 0o666, dir_fd=folder)
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            if old:
                # Without set-id bits: the new file belongs to us, whoever owned the old.
                os.fchmod(descriptor, old.st_mode & 0o777)
        os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
    except BaseException:
        with suppress(OSError):
            os.unlink(draft, dir_fd=folder)
        raise

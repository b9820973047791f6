"""What the index remembers of one directory, and the test of whether that still holds.

Listings are plain tuples of packed bytes, because a hook loads and saves thousands of them.
"""

from __future__ import annotations

import os
import struct
from _operator import attrgetter  # `operator` would cost another millisecond.

TYPE_CHECKING = False
if TYPE_CHECKING:
    from checkpoints.store.extras import Extras

    Content = tuple[int, str]  # A file's mode and object id.
    File = tuple[int, Content, Extras]  # With its stamp first.
    Files = dict[str, File]
    Listing = tuple[
        int,  # The directory's own stamp.
        str,  # The names of its files, joined by "/".
        bytes,  # Their stamps.
        bytes,  # Their contents.
        list[str],  # The names of its subdirectories.
        dict[str, Extras],  # For the files that have any, and as "." for the directory.
    ]

UNTRUSTED = 0  # A stamp is a hash of a file's status. This one matches none.
_CONTENT = struct.Struct("H20s")

# No program can set ctime back, so an edit that keeps size and mtime still changes the stamp.
_identity = attrgetter("st_ctime_ns", "st_mtime_ns", "st_size", "st_ino", "st_mode")


def stamp_of(status: os.stat_result) -> int:
    return hash(_identity(status))


def pack(stamp: int, files: Files, subdirectories: list[str], own: Extras) -> Listing:
    stamps = struct.pack(f"{len(files)}q", *[file[0] for file in files.values()])
    contents = [_CONTENT.pack(mode, bytes.fromhex(id_)) for _, (mode, id_), _ in files.values()]
    extras = {name: file[2] for name, file in files.items() if file[2]} | (
        {".": own} if own else {}
    )
    return stamp, "/".join(files), stamps, b"".join(contents), subdirectories, extras


def distrusted(listing: Listing) -> Listing:
    return UNTRUSTED, *listing[1:]


def names(listing: Listing) -> list[str]:
    return listing[1].split("/") if listing[1] else []


def file_count(listing: Listing) -> int:
    return len(listing[3]) // _CONTENT.size


def contents(listing: Listing) -> list[Content]:
    return [(mode, object_id.hex()) for mode, object_id in _CONTENT.iter_unpack(listing[3])]


def files(listing: Listing) -> Files:
    rows = zip(names(listing), memoryview(listing[2]).cast("q"), contents(listing), strict=True)
    return {name: (stamp, content, listing[5].get(name, {})) for name, stamp, content in rows}


def changes_raise_events(listing: Listing) -> bool:
    """Whether the listing holds until its directory has an event.

    A write through another hard link raises one only in the directory of that link.
    """
    if listing[0] == UNTRUSTED:
        return False
    return not listing[5] or not any("links" in extras for extras in listing[5].values())


def is_unchanged(fd: int, listing: Listing) -> bool:
    """Whether a directory and its files are as listed. Most of a hook's time is spent here."""
    if stamp_of(os.fstat(fd)) != listing[0]:
        return False
    lstat, identity = os.lstat, _identity
    encoded = os.fsencode(listing[1]).split(b"/") if listing[1] else []
    try:
        stamps = [hash(identity(lstat(name, dir_fd=fd))) for name in encoded]
    except OSError:
        return False
    return struct.pack(f"{len(stamps)}q", *stamps) == listing[2]

"""SHA-1, by which git names objects."""

from __future__ import annotations

import sys

try:
    from _sha1 import sha1 as _builtin_sha1  # type: ignore[import-not-found]
except ImportError:  # Some builds of Python rely on OpenSSL alone.
    _builtin_sha1 = None

TYPE_CHECKING = False
if TYPE_CHECKING:
    from _hashlib import HASH

_SMALL_BYTES = 1 << 20


def sha1(size: int, start: bytes = b"") -> HASH:
    """A SHA-1 hasher. OpenSSL's is faster but takes 7 ms to load, so small input avoids it."""
    if size < _SMALL_BYTES and _builtin_sha1 and "hashlib" not in sys.modules:
        return _builtin_sha1(start)
    import hashlib

    return hashlib.sha1(start, usedforsecurity=False)

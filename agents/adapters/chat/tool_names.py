"""Names of tools that every provider accepts."""

import re
from hashlib import sha256

_REFUSED = re.compile(r"[^A-Za-z0-9_-]+")


def portable_name(name: str, longest: int = 64) -> str:
    """The name itself if it will do. Otherwise a digest keeps it apart from similar ones."""
    if len(name) <= longest and not _REFUSED.search(name):
        return name
    digest = sha256(name.encode(errors="backslashreplace")).hexdigest()[:8]
    return f"{_REFUSED.sub('_', name)[: longest - len(digest) - 1]}_{digest}"

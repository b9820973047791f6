"""What has been learnt about a repository's commits. Any of its files may be deleted at any time.

Each is written whole under another name and then renamed, so workers share them with no lock.
"""

import hashlib
import json
import os
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from agents.adapters.syntax.parsing import PACKAGES
from agents.disk import rename_flushed
from agents.rotation import keep_newest, remove_older

_MOST_KEPT = 50  # Of each kind.
_MOST_BYTES = 500_000_000  # Likewise, though the newest always stays.
_ABANDONED_SECONDS = 3600


class ContextCache:
    def __init__(self, store_directory: Path) -> None:
        self.directory = store_directory / "context"

    def path(self, kind: str, key: str) -> Path:
        return self.directory / f"{kind}-{key}"

    def load(self, kind: str, key: str) -> dict[str, Any] | None:
        try:
            found = json.loads(self.path(kind, key).read_bytes())
            os.utime(self.path(kind, key))
        except (FileNotFoundError, ValueError):
            return None
        return found if isinstance(found, dict) else None

    def save(self, kind: str, key: str, value: dict[str, Any]) -> None:
        with self.draft() as draft:
            draft.write_text(json.dumps(value))
            self.keep(draft, kind, key)

    def findings(self, commit: str, find: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        key = f"{code_version()}-{commit}"
        if (found := self.load("findings", key)) is None:
            self.save("findings", key, found := find())
        return found

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """Yield a path to write to. Unless the block keeps the file, it is deleted."""
        self.directory.mkdir(parents=True, exist_ok=True)
        draft = self.path("draft", uuid.uuid4().hex)
        try:
            yield draft
        finally:
            draft.unlink(missing_ok=True)

    def keep(self, draft: Path, kind: str, key: str) -> None:
        rename_flushed(draft, self.path(kind, key))
        keep_newest(self.directory, f"{kind}-*", most_files=_MOST_KEPT, most_bytes=_MOST_BYTES)
        remove_older(self.directory, "draft-*", time.time() - _ABANDONED_SECONDS)


@cache
def code_version() -> str:
    """A digest of the code and grammars that decide what is found, for cache keys."""
    package = Path(__file__).parent.parent
    digest = hashlib.sha256()
    for part in ("context", "shell", "syntax", "../text"):
        for module in sorted((package / part).rglob("*.py")):
            digest.update(module.read_bytes())
    for grammar in PACKAGES.values():
        digest.update(metadata.version(grammar).encode())
    return digest.hexdigest()[:16]

"""The data of stopped servers, kept so that the next start is a copy."""

import contextlib
import hashlib
import os
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from agents.adapters.sandbox.placement import copy_entry
from agents.disk import drafts_folder, is_directory, remove_tree
from agents.rotation import newest_first
from checkpoints.store.flushing import flush_file_system

_MOST_KEPT = 8
_IN_USE_SECONDS = 300  # One that was used this recently may still be being copied.


@dataclass(frozen=True)
class Templates:
    """In each method, `folders` are the servers' own, by name. Each holds a folder `data`."""

    directory: Path

    def load(self, key: object, folders: Mapping[str, Path]) -> bool:
        """Fill the empty folders. Returns False if there is no such template."""
        template = self._place(key)
        try:
            os.utime(template)
        except FileNotFoundError:
            return False
        for name, folder in folders.items():
            copy_entry(template / name, folder / "data", link=False)
        return True

    def save(self, key: object, folders: Mapping[str, Path]) -> None:
        if not all(is_directory(folder / "data") for folder in folders.values()):
            return
        self.directory.mkdir(parents=True, exist_ok=True)
        with drafts_folder(self.directory) as drafts:
            (draft := drafts / "new").mkdir()
            for name, folder in folders.items():
                copy_entry(folder / "data", draft / name, link=False)
            flush_file_system(draft)
            with contextlib.suppress(OSError):  # Another worker was quicker.
                draft.rename(self._place(key))
            for old, status in list(newest_first(self.directory, "data-*").items())[_MOST_KEPT:]:
                if time.time() - status.st_mtime > _IN_USE_SECONDS:
                    with contextlib.suppress(FileNotFoundError):
                        remove_tree(old.rename(drafts / old.name))

    def _place(self, key: object) -> Path:
        return self.directory / f"data-{hashlib.sha256(repr(key).encode()).hexdigest()[:24]}"

"""Remembers what a repository's set-up runs created, on any host.

A checkpoint can hold such a file from an earlier run. If it came out differently then, it must
still not be taken for an agent's work.
"""

import hashlib
import os
from pathlib import Path

from django.utils.functional import cached_property

from agents.adapters.sandbox import Dependencies
from agents.disk import is_file, replace_text


class SetupFiles:
    def __init__(self, store_directory: Path) -> None:
        self._directory = store_directory / "setup-files"

    def record(self, dependencies: Dependencies) -> None:
        digests = [_digest(dependencies.tree, path) for path in dependencies.own_files()]
        if text := "\n".join(sorted(digests)):
            replace_text(self._directory / hashlib.sha256(text.encode()).hexdigest(), text)

    def has(self, files: Path, path: str) -> bool:
        return is_file(files / path) and _digest(files, path) in self._digests

    @cached_property
    def _digests(self) -> set[str]:
        return {line for file in self._directory.glob("*") for line in file.read_text().split()}


def _digest(root: Path, path: str) -> str:
    with (root / path).open("rb") as file:
        digest = hashlib.file_digest(file, lambda: hashlib.sha256(os.fsencode(path) + b"\0"))
    return digest.hexdigest()[:24]

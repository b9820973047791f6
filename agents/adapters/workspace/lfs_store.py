"""Git LFS pointers, and the folder in which a repository keeps the contents that they name."""

import hashlib
import re
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Self

from agents.adapters.workspace.git import git, git_text
from agents.disk import drafts_folder, rename_flushed
from checkpoints.store.flushing import make_directories

LARGEST_POINTER_BYTES = 1024
_POINTER = re.compile(
    rb"version https://(?:git-lfs|hawser)\.github\.com/spec/v1\r?\n"
    rb"oid sha256:([0-9a-f]{64})\r?\nsize (\d{1,18})\s*"
)


@dataclass(frozen=True, order=True)
class Pointer:
    oid: str
    size: int

    @classmethod
    def parse(cls, blob: bytes) -> Self | None:
        found = len(blob) < LARGEST_POINTER_BYTES and _POINTER.fullmatch(blob)
        return cls(found[1].decode(), int(found[2])) if found else None

    @classmethod
    def of_content(cls, file: BinaryIO) -> Self:
        file.seek(0)
        digest = hashlib.file_digest(file, "sha256")  # type: ignore[call-overload]
        return cls(digest.hexdigest(), file.tell())

    def __bytes__(self) -> bytes:
        lines = f"version https://git-lfs.github.com/spec/v1\noid sha256:{self.oid}\n"
        return f"{lines}size {self.size}\n".encode()


@dataclass(frozen=True)
class LfsStore:
    """Laid out as git-lfs does it. An object that we add is whole and flushed, or absent."""

    directory: Path

    @classmethod
    def of_repository(cls, repository: Path) -> Self:
        shared = repository / git_text(repository, "rev-parse", "--git-common-dir")
        return cls(shared / (git_text(repository, "config", "lfs.storage", accept=(0, 1)) or "lfs"))

    @property
    def objects(self) -> Path:
        return self.directory / "objects"

    def path(self, pointer: Pointer) -> Path:
        return self.objects / pointer.oid[:2] / pointer.oid[2:4] / pointer.oid

    def has(self, pointer: Pointer) -> bool:
        path = self.path(pointer)
        return path.is_file() and path.stat().st_size == pointer.size

    def add(self, content: BinaryIO) -> Pointer:
        """Store a file. The copy is what is hashed, since the file may be changing."""
        with drafts_folder(self.drafts()) as folder:
            with (folder / "object").open("w+b") as draft:
                content.seek(0)
                shutil.copyfileobj(content, draft)
                pointer = Pointer.of_content(draft)
            make_directories(self.path(pointer).parent)
            rename_flushed(folder / "object", self.path(pointer))
        return pointer

    def take_from(self, other: "LfsStore", pointers: Iterable[Pointer]) -> None:
        """Copy those of the objects that only the other store has."""
        for pointer in pointers:
            if other.has(pointer) and not self.has(pointer):
                with other.path(pointer).open("rb") as content:
                    self.add(content)

    def drafts(self) -> Path:
        make_directories(self.directory / "drafts")
        return self.directory / "drafts"


def pointers_among(repository: Path, blobs: Iterable[str]) -> dict[str, Pointer]:
    """Those of a repository's objects that are pointers, by their ids."""

    def ask(option: str, ids: Iterable[str]) -> bytes:
        asked = "".join(f"{each}\n" for each in ids).encode()
        return git(repository, "cat-file", option, "--buffer", stdin=asked) if asked else b""

    rows = (row.split() for row in ask("--batch-check", set(blobs)).decode().splitlines())
    small = [row for row in rows if row[1] == "blob" and int(row[2]) < LARGEST_POINTER_BYTES]
    output, position, found = ask("--batch=", (row[0] for row in small)), 0, {}
    for blob, _, size in small:
        content = output[position + 1 : position + 1 + int(size)]  # Each has a line end around it.
        position += int(size) + 2
        if pointer := Pointer.parse(content):
            found[blob] = pointer
    return found


def pointers_added(repository: Path, commit: str, *, beyond: str) -> set[Pointer]:
    """The pointers in a commit and its ancestors, without those that the refs `beyond` reach."""
    listed = git_text(
        repository,
        *("rev-list", "--objects", "--no-object-names", "--missing=allow-any"),
        *(f"--filter=blob:limit={LARGEST_POINTER_BYTES}", commit, "--not", beyond),
    )
    return set(pointers_among(repository, listed.split()).values())

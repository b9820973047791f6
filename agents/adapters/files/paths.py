"""Finds a path inside the root while other processes may be swapping parts of it for links.

Each folder is opened relative to the one before and never through a link. Links are read and
resolved here, so the kernel is never given a path that could lead outside.
"""

import errno
import os
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from agents.adapters.files.places import WORKSPACE_IN_SANDBOX
from agents.adapters.files.problem import FileProblem
from agents.text.attachment_references import is_attachment

FOLDER_FLAGS = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
OUTPUT_PREFIX = "output://"
_MOST_LINKS = 40
_MOST_PARTS = 100


@dataclass(frozen=True)
class Place:
    folders: tuple[int, ...]  # Open descriptors, from the root down to the parent.
    parts: tuple[str, ...]  # With links resolved. Empty for the root itself.

    @property
    def folder(self) -> int:
        return self.folders[-1]

    @property
    def name(self) -> str:
        return self.parts[-1] if self.parts else "."

    @property
    def path(self) -> str:
        return "/".join(self.parts) or "."

    def status(self) -> os.stat_result | None:
        try:
            return os.stat(self.name, dir_fd=self.folder, follow_symlinks=False)
        except FileNotFoundError:
            return None


def normalise(root: Path, path: str) -> str:
    if not path.strip():
        raise FileProblem("The path is empty. Give one relative to the repository's root.")
    if "\x00" in path or not _can_name_a_file(path):
        raise FileProblem(f"The path {path[:200]!r} holds a character that no file name can.")
    if is_output(path):
        raise FileProblem("That is a command's saved output, which can only be read or searched.")
    if is_attachment(path):
        raise FileProblem("That is an attached file, which can only be read or searched.")
    parts = _below_root(root, os.path.normpath(path))
    if parts is None or ".." in parts:
        raise FileProblem(
            f"{path} is outside the workspace. Give a path relative to the repository's root."
        )
    if len(parts) > _MOST_PARTS:
        raise FileProblem(f"The path is more than {_MOST_PARTS} folders deep.")
    for part in parts:
        _refuse_git(part, path)
    return "/".join(parts) or "."


@contextmanager
def locate(
    root: Path, path: str, *, follow: bool = True, make_folders: bool = False
) -> Iterator[Place]:
    """Open the folders that lead to a normalised path, whose last part need not exist."""
    folders = [os.open(root, os.O_RDONLY | os.O_DIRECTORY)]
    try:
        parts = _descend(root, path, folders, follow, make_folders)
        yield Place(tuple(folders), tuple(parts))
    finally:
        for folder in folders:
            os.close(folder)


def is_output(path: str | None) -> bool:
    return (path or "").strip().startswith(OUTPUT_PREFIX)


def is_git(name: str) -> bool:
    # Some file systems ignore letter case and invisible characters.
    if not name.isascii():
        name = "".join(char for char in name if unicodedata.category(char) != "Cf")
    return name.lower() == ".git"


def _descend(root: Path, path: str, folders: list[int], follow: bool, make: bool) -> list[str]:
    names: list[str] = []
    pending = _split(path)
    links = 0
    while pending:
        name = pending.pop(0)
        _refuse_git(name, path)
        if name == "..":
            if not names:
                raise _leaves(path)
            names.pop()
            os.close(folders.pop())
        elif (pending or follow) and (target := _link_target(folders[-1], name)):
            links += 1
            if links > _MOST_LINKS:
                raise FileProblem(f"{path} leads into a loop of symbolic links.")
            parts = _below_root(root, target)
            if parts is None:
                raise _leaves(path)
            pending = [*([".."] * len(names) if target.startswith("/") else []), *parts, *pending]
        elif not pending:
            return [*names, name]
        else:
            if make:
                with suppress(FileExistsError):
                    os.mkdir(name, dir_fd=folders[-1])
            folders.append(os.open(name, FOLDER_FLAGS, dir_fd=folders[-1]))
            names.append(name)
    if names:
        os.close(folders.pop())
    return names


def _link_target(folder: int, name: str) -> str:
    try:
        return os.readlink(name, dir_fd=folder)
    except OSError as error:
        if error.errno in (errno.EINVAL, errno.ENOENT):
            return ""
        raise


def _below_root(root: Path, path: str) -> list[str] | None:
    parts = _split(path)
    if not path.startswith("/"):
        return parts
    for prefix in map(_split, (str(root.absolute()), str(root.resolve()), WORKSPACE_IN_SANDBOX)):
        if parts[: len(prefix)] == prefix:
            return parts[len(prefix) :]
    return None


def _split(path: str) -> list[str]:
    return [part for part in path.split("/") if part not in ("", ".")]


def _can_name_a_file(path: str) -> bool:
    try:
        path.encode()
    except UnicodeEncodeError:
        return False
    return True


def _refuse_git(name: str, path: str) -> None:
    if is_git(name):
        raise FileProblem(f"{path} is inside .git, which the file tools leave alone.")


def _leaves(path: str) -> FileProblem:
    return FileProblem(f"{path} leads outside the workspace through a symbolic link.")

"""The files of one commit, read from the private clone. Retention never takes them away."""

from typing import Any

from django.utils.functional import cached_property

from agents.adapters.files.storage import LARGEST_FILE
from agents.adapters.files.text import decode, split_lines
from agents.adapters.workspace.clone import PrivateClone
from agents.adapters.workspace.git import ISOLATED, git, split_paths
from agents.models import Task

_SECONDS = 60
_LONGEST_PATH = 4096
# A diff takes a larger file for binary, which bounds what one file can add to it.
_CONFIG = {"core.bigFileThreshold": "1m"}


class Unreadable(Exception):
    """A file cannot be shown. The message follows its name, as in "is a binary file"."""


class NoSuchFile(Unreadable):
    def __init__(self) -> None:
        super().__init__("is not a file of this commit")


class Source:
    def __init__(self, clone: PrivateClone, commit: str) -> None:
        self.commit = commit
        self._history = clone.history  # Unlike the clone's other half, it holds no task's work.

    def git(self, *arguments: str, **options: Any) -> bytes:
        environment = ISOLATED | {"GIT_DIR": str(self._history), "GIT_LITERAL_PATHSPECS": "1"}
        options |= {"environment": environment, "config": _CONFIG, "timeout": _SECONDS}
        return git(self._history, *arguments, **options)

    @property
    def is_shallow(self) -> bool:
        return (self._history / "shallow").exists()

    @cached_property
    def paths(self) -> list[str]:
        return split_paths(self.git("ls-tree", "-r", "--name-only", "-z", self.commit))

    def lines(self, path: str, commit: str = "") -> list[str]:
        """A file's lines, numbered as by read_file. A link is followed only within the commit."""
        if not is_plain_path(path):
            raise NoSuchFile
        asked = f"{commit or self.commit}:{path}\n".encode()
        shape = "--batch-check=%(objecttype) %(objectname) %(objectsize)"
        found = self.git("cat-file", shape, "--follow-symlinks", stdin=asked).split()
        if found[0] != b"blob":
            raise NoSuchFile
        if int(found[2]) > LARGEST_FILE:
            raise Unreadable(f"is over {LARGEST_FILE // 10**6} MB, which is too large to read")
        document = decode(self.git("cat-file", "blob", found[1].decode()))
        if document is None:
            raise Unreadable("is a binary file")
        return split_lines(document.text)


def source_of(task: Task) -> Source:
    return Source(PrivateClone(task.repository.store_directory), task.base_commit)


def is_plain_path(path: str) -> bool:
    """Whether a path starts at the root, is in its shortest form, and is safe to pass to git."""
    is_sendable = len(path) <= _LONGEST_PATH and is_one_line(path)
    return is_sendable and not {"", ".", ".."} & set(path.split("/"))


def is_one_line(text: str) -> bool:
    return not any(each in "\0\r\n" or "\ud800" <= each <= "\udfff" for each in text)

"""Which folder is protected, and where its rules and checkpoints live."""

from __future__ import annotations

import os
import sys

from checkpoints.ddl.errors import DdlError
from checkpoints.store import shadow
from checkpoints.store.files import read_if_present
from checkpoints.store.objects import blob_id

TYPE_CHECKING = False
if TYPE_CHECKING:
    from checkpoints.store import Exclusions, Store
    from checkpoints.store.watch import Watch


class State:
    """A protected folder, and the paths of what ddl keeps for it."""

    def __init__(self, root: str, directory: str = "") -> None:
        name = "".join(c if c.isascii() and c.isalnum() else "-" for c in os.path.basename(root))
        state_id = f"{name.strip('-')[:40] or 'repo'}-{blob_id(os.fsencode(root))[:12]}"
        self.root = root
        self.directory = directory or f"{home()}/repos/{state_id}"
        self.id = os.path.basename(self.directory)
        self.root_file = f"{self.directory}/root"
        self.config_file = f"{self.directory}/config.json"
        self.store_directory = f"{self.directory}/store"
        self.runs_directory = f"{self.directory}/runs"
        self.recovered_directory = f"{self.directory}/recovered"
        self.retention_stamp = f"{self.directory}/last-gc"
        self.watch: Watch | None = None  # Only in the thread of `ddl run` that watches.
        shadow.refuse_newer(self.store_directory)  # The store's format covers all state.

    @classmethod
    def at(cls, directory: str) -> State:
        root = os.fsdecode(read_if_present(f"{directory}/root"))
        if not root:
            raise DdlError(f"{directory} holds no ddl state: run `ddl init` in the repository.")
        return cls(root, directory)

    @classmethod
    def find(cls, *starts: str) -> State:
        """The state of the nearest initialized folder at or above one of `starts`."""
        starts = starts or (working_directory(),)
        for start in starts:
            for folder in ancestors(os.path.realpath(start)):
                if (state := cls(folder)).exists():
                    return state
        raise DdlError(f"{starts[0]} is not protected yet: run `ddl init` there.")

    def exists(self) -> bool:
        return os.path.exists(self.root_file)

    def store(self, exclusions: Exclusions | None = None, may_fork: bool = True) -> Store:
        """The folder's store. With threads and no `watch`, `may_fork` must be off."""
        from checkpoints.store import Store

        directory, root = self.store_directory, self.root
        return Store(directory, root, exclusions=exclusions, may_fork=may_fork, watch=self.watch)

    def relative(self, path: str) -> str | None:
        """An absolute path as seen from the root, or None if it lies outside."""
        if path == self.root:
            return "."
        return path[len(self.root) + 1 :] if path.startswith(f"{self.root}/") else None

    def workspace_paths(self, paths: list[str]) -> list[str]:
        """Paths as typed in the current directory, made relative to the root."""
        found = []
        for path in paths:
            absolute = os.path.normpath(os.path.join(working_directory(), path))
            # A link inside the workspace is taken as it is: it may stand where a directory was.
            relative = self.relative(absolute) or self.relative(os.path.realpath(absolute))
            if not path or relative is None:
                raise DdlError(f"{path!r} is not a path inside {self.root}: name one that is.")
            found.append(relative)
        return found


def home() -> str:
    # Never from a `.env` file: the agent can edit that, and the answer would vary by directory.
    chosen = os.environ.get("DAEDALUS_HOME", "").strip() or "~/.daedalus"
    return os.path.realpath(os.path.expanduser(chosen))


def working_directory() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:  # The agent deleted it, which is just when a restore is wanted.
        if os.path.isabs(remembered := os.environ.get("PWD", "")):
            return os.path.realpath(remembered)
        raise DdlError("The current directory was deleted: `cd` to the repository.") from None


def ancestors(path: str) -> list[str]:
    """The path itself, then each folder above it."""
    parent = os.path.dirname(path)
    return [path] if parent == path else [path, *ancestors(parent)]


def own_program() -> str:
    """The absolute path of `ddl`. `python -m` could import a user's own `checkpoints` folder."""
    if os.path.basename(sys.argv[0]) == "ddl":
        return os.path.abspath(sys.argv[0])
    return os.path.join(os.path.dirname(sys.executable), "ddl")

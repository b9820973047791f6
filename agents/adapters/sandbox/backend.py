"""What a backend is given, and what it must provide."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from agents.adapters.files.places import WORKSPACE_IN_SANDBOX
from agents.adapters.sandbox.toolchain import Toolchain
from agents.adapters.sandbox.watch import Watch

# Every tree appears at one path, so what set-up recorded about it holds for each later export.
TREE = Path(WORKSPACE_IN_SANDBOX)
SCRATCH = Path("/sandbox/private")


@dataclass(frozen=True)
class Access:
    """What one command may reach. All paths are the host's."""

    tree: Path
    hidden: Sequence[Path]
    tools: Sequence[Path]  # Readable, unless they lie under a hidden path.
    read_only: Sequence[Path]  # Readable, even under a hidden path.
    writable: Sequence[Path]
    packages: Mapping[str, Path]  # A place in the tree, and the cached directory that fills it.
    network: bool  # Docker's bridge, where no Unix socket can lead to the gateway.
    joins: Sequence[str] = ()  # What `Backend.shared_network` gave, in place of an empty network.
    lasting: bool = False  # It runs beside other commands.
    writes_tree: bool = True


@dataclass(frozen=True)
class Stage:
    """A sandbox that is ready to run one command."""

    scratch: Path  # Empty now, and emptied afterwards. The caller makes home/ and tmp/ in it.
    # Takes the argv and the whole environment, and returns the exit code once every process of
    # the command is dead.
    run: Callable[[Sequence[str], Mapping[str, str], Watch], int]
    also_writable: Sequence[Path] = ()  # The backend's own places, beside `scratch`.
    # Halts a lasting command's processes, or lets them go on. See `Backend.can_pause`.
    set_paused: Callable[[bool], None] = lambda paused: None


class Backend(Protocol):
    mounts_packages: bool  # If not, installed packages are linked into the tree.
    has_own_network: bool  # If not, commands share the host's ports.

    def can_pause(self) -> bool: ...

    def shared_network(self) -> AbstractContextManager[Sequence[str]]:
        """A network with only a loopback, for several commands to join."""

    def folder(self) -> AbstractContextManager[Path]:
        """An empty temporary folder that can be a command's tree."""

    def toolchain(self) -> Toolchain: ...

    def tree_seen_as(self, tree: Path) -> Path: ...

    def scratch_seen_as(self, scratch: Path) -> Path: ...

    def stage(self, access: Access) -> AbstractContextManager[Stage]: ...

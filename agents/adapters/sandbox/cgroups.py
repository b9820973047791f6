"""Control groups of one command's own, in version 1 or 2. No existing group is changed."""

import contextlib
import functools
import os
import re
import time
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import psutil

from agents.adapters.sandbox.profile import Limits

CONTROLLERS = ("memory", "cpu", "pids")

_ROOT = Path("/sys/fs/cgroup")
_NAME = re.compile(r"daedalus-command-(\d+)-\w+")
_PERIOD_MICROSECONDS = 100_000
_FREEZING_SECONDS = 10


@dataclass(frozen=True)
class Groups:
    by_controller: Mapping[str, Path]

    @property
    def join_files(self) -> list[Path]:
        """The files to which a process writes 0 to join the groups.

        `tasks` avoids a global lock.
        """
        return [
            group / ("cgroup.procs" if _is_unified(group) else "tasks")
            for group in set(self.by_controller.values())
        ]

    def set_frozen(self, frozen: bool) -> None:
        """Halt or release the processes. Unlike SIGSTOP, no timer of theirs can undo this."""
        if not (group := self.by_controller.get("freezer")):
            return
        if _is_unified(group):
            (group / "cgroup.freeze").write_text(str(int(frozen)))
            state, done = group / "cgroup.events", "frozen 1"
        else:
            state, done = group / "freezer.state", "FROZEN"
            state.write_text(done if frozen else "THAWED")
        deadline = time.monotonic() + _FREEZING_SECONDS
        while frozen and done not in state.read_text():
            if time.monotonic() > deadline:
                raise TimeoutError("its processes could not be halted")
            time.sleep(0.001)

    def ran_out_of_memory(self) -> bool:
        if not (group := self.by_controller.get("memory")):
            return False
        events = group / ("memory.events" if _is_unified(group) else "memory.oom_control")
        return bool(re.search(r"^oom_kill [1-9]", events.read_text(), re.MULTILINE))


@contextlib.contextmanager
def limited_groups(limits: Limits, *, freezable: bool = False) -> Iterator[Groups]:
    """A group for each controller that this process may use, which may be none."""
    name = f"daedalus-command-{os.getpid()}-{uuid.uuid4().hex[:8]}"
    parents = {name: at for name, at in _parents().items() if freezable or name != "freezer"}
    groups = {}
    for parent in set(parents.values()):
        _remove_abandoned(parent)
    try:
        for controller, parent in parents.items():
            with contextlib.suppress(OSError):
                (parent / name).mkdir(exist_ok=True)
                _limit(parent / name, controller, limits)
                groups[controller] = parent / name
        for group in list(groups.values()) if freezable else ():
            if (group / "cgroup.freeze").exists():  # Version 2 has it in every group.
                groups["freezer"] = group
        yield Groups(groups)
    finally:
        for parent in set(parents.values()):
            with contextlib.suppress(OSError):
                (parent / name).rmdir()


def find_parents(membership: str, root: Path) -> dict[str, Path]:
    """Where groups can be made, by controller. `membership` is the text of /proc/self/cgroup."""
    parents: dict[str, Path] = {}
    for line in membership.splitlines():
        _, controllers, path = line.split(":", 2)
        own = root / controllers / path.lstrip("/")
        if controllers:
            offers = dict.fromkeys(controllers.split(","), own)
        else:
            # In version 2 a group that holds processes limits no children, so look one up too.
            places = [own] if own == root else [own.parent, own]
            offers = {name: place for place in places for name in _passed_on(place)}
        for name, place in offers.items():
            if name in (*CONTROLLERS, "freezer") and os.access(place / "cgroup.procs", os.W_OK):
                parents[name] = place
    return parents


@functools.cache
def _parents() -> dict[str, Path]:
    try:
        return find_parents(Path("/proc/self/cgroup").read_text(), _ROOT)
    except OSError:
        return {}


def _passed_on(group: Path) -> list[str]:
    try:
        return (group / "cgroup.subtree_control").read_text().split()
    except OSError:
        return []


@functools.lru_cache(maxsize=16)
def _is_unified(group: Path) -> bool:
    return (group / "cgroup.controllers").exists()


def _limit(group: Path, controller: str, limits: Limits) -> None:
    unified, quota = _is_unified(group), round(limits.cpus * _PERIOD_MICROSECONDS)
    if controller == "pids":
        (group / "pids.max").write_text(str(limits.processes))
    elif controller == "cpu" and unified:
        (group / "cpu.max").write_text(f"{quota} {_PERIOD_MICROSECONDS}")
    elif controller == "cpu":
        (group / "cpu.cfs_quota_us").write_text(str(quota))
    elif controller == "memory":
        memory = str(limits.memory_bytes)
        (group / ("memory.max" if unified else "memory.limit_in_bytes")).write_text(memory)
        swap = group / ("memory.swap.max" if unified else "memory.memsw.limit_in_bytes")
        if swap.exists():
            swap.write_text("0" if unified else memory)


def _remove_abandoned(parent: Path) -> None:
    """Remove the groups of killed workers. The kernel refuses to remove one that is in use."""
    with contextlib.suppress(OSError):
        for name in os.listdir(parent):
            if (match := _NAME.fullmatch(name)) and not psutil.pid_exists(int(match[1])):
                (parent / name).rmdir()

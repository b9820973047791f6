"""A task's one container, from its first command until the task rests.

A slot is a directory that stands for that container, so that finding out whether there is one
asks no engine. Its parent belongs to one installation. The file `idle` in it says that the last
command ended cleanly, and whoever deletes that file has the container to themselves.
"""

import contextlib
import hashlib
import os
import signal
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agents.adapters.sandbox.engine import engine, engine_faults, find
from agents.disk import remove_tree

_INSTALLATION = "daedalus.installation"
_SLOT = "daedalus.slot"
_SIGNATURE = "daedalus.signature"
_FILES = "daedalus.files"
_NETWORK = "daedalus.network"
_REMOVAL_SECONDS = 30


@dataclass(frozen=True)
class Container:
    id: str
    slot: Path
    files: Path  # Its private directories, which no other container of the slot ever shares.

    def rest(self) -> None:
        if self.files.is_dir():  # Or another has taken its place.
            (self.slot / "idle").touch()

    def set_paused(self, paused: bool) -> None:
        with engine_faults():
            (engine().pause if paused else engine().unpause)(self.id)

    def kill_processes(self) -> None:
        """For a paused container: the engine would let them run for an instant as it removes it."""
        for process_id in self.process_ids():
            with contextlib.suppress(OSError):
                os.kill(process_id, signal.SIGKILL)

    def answers(self) -> bool:
        """Whether the container can start a process. The engine reports a dying one as running."""
        from docker.errors import APIError

        with engine_faults(), contextlib.suppress(APIError):
            probe = engine().exec_create(self.id, ["/bin/sh", "-c", ":"])
            engine().exec_start(probe)
            return engine().exec_inspect(probe)["ExitCode"] == 0
        return False

    def ran_out_of_memory(self) -> bool:
        with engine_faults():
            now = int(time.time())
            wanted = {"container": self.id, "event": "oom"}
            return any(engine().events(since=now - 60, until=now + 1, filters=wanted))

    def process_ids(self) -> Iterator[int]:
        """The container's processes on this host, found by the name of its control group."""
        for groups in Path("/proc").glob("[0-9]*/cgroup"):
            with contextlib.suppress(OSError):
                if self.id in groups.read_text():
                    yield int(groups.parent.name)

    def remove(self) -> None:
        """Remove the container, and return once its processes are dead."""
        _remove(self.id)
        remove_tree(self.files)
        with contextlib.suppress(OSError):
            self.slot.rmdir()


def claim_container(
    slot: Path, signature: str, describe: Callable[[Path], dict[str, Any]], network: str = ""
) -> Container:
    """The slot's container if it is idle and has this signature, or else a new one in its place.

    `describe` fills the new one's directory, and returns the arguments to create it with.
    """
    was_idle = _take_idle(slot)
    with engine_faults():
        found = find(engine().inspect_container, _name(slot))
    if found:
        container = _container(found, slot)
        fits = found["Config"]["Labels"][_SIGNATURE] == signature
        if was_idle and fits and found["State"]["Running"]:
            return container
        container.remove()
    return start_container(slot, _name(slot), describe, network, signature)


def new_folder(slot: Path) -> Path:
    """A folder that the engine can mount, and that goes with the slot."""
    folder = slot / uuid.uuid4().hex
    slot.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(parents=True)
    return folder


def side_name(slot: Path) -> str:
    """A name for a container that runs beside the slot's own, such as a service's."""
    return f"{_name(slot)}-{uuid.uuid4().hex[:12]}"


def start_container(
    slot: Path,
    name: str,
    describe: Callable[[Path], dict[str, Any]],
    network: str,
    signature: str = "",
) -> Container:
    """`network` names the container whose network it shares, with which it is removed."""
    files = new_folder(slot)
    labels = {
        _INSTALLATION: installation_label(slot.parent),
        _SLOT: slot.name,
        _SIGNATURE: signature,
        _FILES: files.name,
        _NETWORK: network,
    }
    with contextlib.ExitStack() as undo, engine_faults():
        undo.callback(remove_tree, files)
        created = engine().create_container(name=name, labels=labels, **describe(files))
        container = Container(created["Id"], slot, files)
        undo.callback(container.remove)
        engine().start(container.id)
        undo.pop_all()
    return container


def vacate(slot: Path, is_wanted: Callable[[], bool] = lambda: False) -> None:
    """Removes the slot's containers, unless its task is active or becomes so meanwhile."""
    if is_wanted():
        return
    leftovers = list(slot.glob("*/"))
    with engine_faults():
        found = _labelled(slot, f"{_SLOT}={slot.name}")
    if not _take_idle(slot) and is_wanted():
        return
    for container in found:
        container.remove()
    for files in leftovers:
        remove_tree(files)
    with contextlib.suppress(OSError):
        slot.rmdir()


def remove_network(slot: Path, network: str) -> None:
    """Remove the container of that name, and all that share its network."""
    with engine_faults():
        found = _labelled(slot, f"{_NETWORK}={network}")
    for container in found:
        container.remove()


def _labelled(slot: Path, label: str) -> list[Container]:
    """Those that hold a network come last: Podman removes none that another depends on."""
    wanted = {"label": [f"{_INSTALLATION}={installation_label(slot.parent)}", label]}
    listed = engine().containers(all=True, filters=wanted)
    listed.sort(key=lambda each: f"/{each['Labels'].get(_NETWORK)}" in each["Names"])
    return [
        Container(each["Id"], slot, slot / Path(each["Labels"][_FILES]).name) for each in listed
    ]


def is_mid_command(slot: Path) -> bool:
    return slot.is_dir() and not (slot / "idle").exists()


def slots_on_disk(slots: Path) -> set[Path]:
    return set(slots.iterdir()) if slots.is_dir() else set()


def slots_in_engine(slots: Path) -> set[Path]:
    wanted = {"label": f"{_INSTALLATION}={installation_label(slots)}"}
    with engine_faults():
        listed = engine().containers(all=True, filters=wanted)
    return {slots / Path(container["Labels"][_SLOT]).name for container in listed}


def installation_label(slots: Path) -> str:
    return hashlib.sha256(os.fsencode(slots)).hexdigest()[:12]


def _name(slot: Path) -> str:
    """The slot's container name. The engine refuses duplicates, so a slot has one container."""
    return f"daedalus-{installation_label(slot.parent)}-{slot.name}"


def _container(found: dict[str, Any], slot: Path) -> Container:
    return Container(found["Id"], slot, slot / Path(found["Config"]["Labels"][_FILES]).name)


def _take_idle(slot: Path) -> bool:
    try:
        (slot / "idle").unlink()
    except FileNotFoundError:
        return False
    return True


def _remove(container: str) -> None:
    from docker.errors import APIError

    deadline = time.monotonic() + _REMOVAL_SECONDS
    with engine_faults():
        while True:
            try:
                return engine().remove_container(container, force=True, v=True)
            except APIError as error:
                if error.status_code == 404:
                    return None
                # 409: someone else is removing it, and it may not be dead yet.
                if error.status_code != 409 or time.monotonic() > deadline:
                    raise
            time.sleep(0.05)

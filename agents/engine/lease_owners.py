"""Names the process that holds a lease, so that its neighbours can tell when it has died."""

import functools
import hashlib
import os
import socket
import sys
import uuid
from contextlib import suppress
from pathlib import Path

import psutil

from checkpoints.store.files import this_boot


def owner_name(pid: int) -> str:
    # Process ids are reused. Time since boot tells them apart, and ignores changes of the clock.
    started = psutil.Process(pid).create_time() - psutil.boot_time()
    return f"{_place()} {pid} {started:.2f}"


def owner_is_dead(owner: str) -> bool:
    """Whether the owner is known to have ended. One on another host must let its lease expire."""
    if not owner.startswith(f"{_place()} "):
        return False
    try:
        process = psutil.Process(int(owner.split()[-2]))
        return process.status() == psutil.STATUS_ZOMBIE or owner_name(process.pid) != owner
    except psutil.NoSuchProcess:
        return True


@functools.cache
def _place() -> str:
    """Identify the space of process ids. A host name is not enough: containers may share it."""
    facts = repr((os.getuid(), _kernel_and_namespaces()))  # /proc may hide other users' processes.
    return f"{socket.gethostname()[:200]}/{hashlib.sha256(facts.encode()).hexdigest()[:16]}"


def _kernel_and_namespaces() -> list[object]:
    if sys.platform != "linux":
        return [psutil.boot_time(), uuid.getnode()]
    with suppress(OSError):
        if os.readlink("/proc/self") == str(os.getpid()):  # Or /proc is another namespace's.
            links = (Path("/proc/self/ns", name) for name in ("pid", "time"))
            if boot := this_boot().decode():
                return [boot, *(os.readlink(link) for link in links if link.is_symlink())]
    return [uuid.uuid4()]

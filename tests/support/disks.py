"""Small ext4 disks of a test's own, which it may fill or cut the power of.

They are mounted in a mount namespace of the test's process, so they end with it.
"""

import ctypes
import fcntl
import functools
import os
import struct
import subprocess
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.programs import require, unavailable

CLONE_NEWNS = 0x20000
EXT4_IOC_SHUTDOWN = 0x8004587D
WITHOUT_FLUSHING_THE_JOURNAL = 2
BOOT_ID = "/proc/sys/kernel/random/boot_id"


def _run(*command):
    subprocess.run([str(word) for word in command], check=True, capture_output=True)


@functools.cache
def _enter_own_mount_namespace():
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNS):
        raise OSError(ctypes.get_errno(), "Cannot make a mount namespace")
    _run("mount", "--make-rprivate", "/")


class Disk:
    def __init__(self, folder, megabytes):
        self.path = Path(folder, "disk")
        self._image = Path(folder, "disk.img")
        self.path.mkdir(parents=True)
        with self._image.open("wb") as image:
            image.truncate(megabytes << 20)
        _run("mkfs.ext4", "-q", "-m0", "-b4096", "-i8192", self._image)
        _enter_own_mount_namespace()

    def mount(self):
        _run("mount", "-o", "loop", self._image, self.path)

    def unmount(self):
        _run("umount", "--lazy", self.path)

    def lose_power(self):
        """From now on nothing reaches the disk, not even what waits in the kernel's cache."""
        fd = os.open(self.path, os.O_RDONLY)
        try:
            fcntl.ioctl(fd, EXT4_IOC_SHUTDOWN, struct.pack("I", WITHOUT_FLUSHING_THE_JOURNAL))
        finally:
            os.close(fd)

    def start_again(self):
        """Mount a copy of what the disk held when it lost power."""
        copy = self._image.with_suffix(".copy")
        _run("cp", "--sparse=always", self._image, copy)
        self.unmount()
        copy.replace(self._image)
        self.mount()

    def cut_power(self):
        self.lose_power()
        self.start_again()

    def commit_journal(self):
        """Write names, sizes and times but no contents, as ext4 does every five seconds."""
        with (self.path / "journal-commit").open("w") as file:
            os.utime(file.fileno())
            os.fsync(file.fileno())

    def fill(self, file):
        """Take every free block, as another program might."""
        with file.open("wb", buffering=0) as filler:
            for size in (1 << 20, 4096):
                with suppress(OSError):
                    for _ in range(self._image.stat().st_size // size):
                        filler.write(bytes(size))
                os.fsync(filler.fileno())

    @contextmanager
    def rebooted(self):
        """Show this thread, and the processes that it starts, another boot id."""
        boot_id = self._image.with_name("boot_id")
        boot_id.write_text(f"{uuid.uuid4()}\n")
        _run("mount", "--bind", boot_id, BOOT_ID)
        try:
            yield
        finally:
            _run("umount", BOOT_ID)


@contextmanager
def own_disk(folder, megabytes=64):
    if os.geteuid() != 0:
        unavailable("Mounting a disk image takes root")
    require("mkfs.ext4")
    disk = Disk(folder, megabytes)
    disk.mount()
    try:
        yield disk
    finally:
        disk.unmount()

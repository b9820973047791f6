"""What running programs hold of a workspace. Linux shows this in /proc, for one's own programs."""

import contextlib
import os

from checkpoints.store.files import read_if_present

_DELETED = " (deleted)"


class MappedFiles:
    """Finds files that are mapped into memory for writing. Such writes raise no event."""

    def __init__(self, workspace: str) -> None:
        self._prefix = os.fsencode(f"{workspace}/")
        # By process and its inode in /proc: its `_mapped_pages`, and which of our files it had.
        self._known: dict[tuple[str, int], tuple[int, set[str]]] = {}

    def find(self) -> set[str]:
        known = {}
        for entry in _processes():
            key = (entry.name, entry.inode())
            pages, paths = self._known.get(key, (-1, set()))
            try:
                # Reading a process's mappings takes up to 2 ms, and most have gained none.
                if pages and ((now := _mapped_pages(entry.path)) != pages or paths):
                    pages, paths = now, self._read_maps(entry.path)
            except OSError:  # The process is another user's, or has ended.
                pages, paths = 0, set()
            known[key] = pages, paths
        self._known = known
        return set().union(*(paths for _, paths in known.values()))

    def _read_maps(self, process: str) -> set[str]:
        maps = read_if_present(f"{process}/maps")
        if self._prefix not in maps:
            return set()
        rows = (line.split(maxsplit=5) for line in maps.splitlines() if self._prefix in line)
        return {
            os.fsdecode(row[5].removeprefix(self._prefix).replace(b"\\012", b"\n"))
            for row in rows
            if row[1][1::2] == b"ws" and row[5].startswith(self._prefix)
        }


def holders_of_replaced(workspace: str, paths: set[str]) -> dict[str, str]:
    """For each of these paths, a program that still has the former file open."""
    found = {}
    for entry in _processes():
        with contextlib.suppress(OSError):
            for fd in os.listdir(f"{entry.path}/fd"):
                with contextlib.suppress(FileNotFoundError):
                    link = os.readlink(f"{entry.path}/fd/{fd}")
                    path = link.removeprefix(f"{workspace}/").removesuffix(_DELETED)
                    if link.endswith(_DELETED) and path in paths:
                        name = os.fsdecode(read_if_present(f"{entry.path}/comm")).strip()
                        found[path] = f"{name} (process {entry.name})"
    return found


def _mapped_pages(process: str) -> int:
    """A process's pages apart from heap and stack. A kernel thread has 0."""
    fd = os.open(f"{process}/statm", os.O_RDONLY)
    try:
        size, _, _, _, _, data, _ = os.read(fd, 200).split()
    finally:
        os.close(fd)
    return int(size) - int(data)


def _processes() -> list[os.DirEntry[str]]:
    try:
        return [entry for entry in os.scandir("/proc") if entry.name.isdigit()]
    except OSError:
        return []

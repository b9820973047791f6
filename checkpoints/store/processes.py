"""What running programs hold of a workspace. Linux shows this in /proc, for one's own programs."""

import contextlib
import os

from checkpoints.store.files import read_if_present

_DELETED = " (deleted)"


class MappedFiles:
    """Finds files that are mapped into memory for writing. Such writes raise no event."""

    def __init__(self, workspace: str) -> None:
        self._prefix = os.fsencode(f"{workspace}/")
        # By process and its inode in /proc: its page faults, and what it had mapped by then.
        self._known: dict[tuple[str, int], tuple[list[bytes] | None, set[str]]] = {}

    def find(self) -> set[str]:
        known = {}
        for entry in _processes():
            key = (entry.name, entry.inode())
            faults, paths = self._known.get(key, ([], set()))
            try:
                # The first write to a mapping is a page fault, so most processes need no new look.
                if faults is not None and faults != (now := _faults(entry.path)):
                    faults, paths = now, self._read_maps(entry.path)
            except OSError:  # Another user's, or it has ended.
                faults, paths = None, set()
            known[key] = faults, paths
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


def _faults(process: str) -> list[bytes] | None:
    """None for a process with no memory of its own, such as a kernel thread."""
    fields = read_if_present(f"{process}/stat").rpartition(b")")[2].split()
    return [fields[7], fields[9]] if len(fields) > 20 and fields[20] != b"0" else None


def _processes() -> list[os.DirEntry[str]]:
    try:
        return [entry for entry in os.scandir("/proc") if entry.name.isdigit()]
    except OSError:
        return []

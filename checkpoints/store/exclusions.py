"""What a snapshot leaves out, and the reasons that it gives."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

REGENERABLE = "regenerable directory"
HISTORY = "git directory"
TOO_LARGE = "over the size limit"
NO_ROOM = "too large for the free disk space"
BUSY = "a database that changed during every read"
EXCLUDED = "a large file that is excluded by name"
UNREADABLE = "unreadable"
SPECIAL = "socket, FIFO or device"
TOO_DEEP = "nested too deeply"
HOLDS_COMMANDS = {TOO_LARGE, NO_ROOM, BUSY}  # A command that may destroy such a file is held.
IRREPLACEABLE = {*HOLDS_COMMANDS, EXCLUDED, UNREADABLE, TOO_DEEP}  # No tool can regenerate these.

# `target` and `venv` are also ordinary names in source trees, so below the root it takes a marker.
DIRECTORIES = (
    "node_modules",
    ".venv",
    "/venv",
    "/target",
    "__pycache__",
    ".cache",
    ".gradle",
    ".mypy_cache",
    ".next",
    ".nox",
    ".parcel-cache",
    ".pytest_cache",
    ".ruff_cache",
    ".tox",
    ".turbo",
)
MARKERS = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG", "maven-status")
ORDINARY_NAMES = ("target", "venv")
LARGE_BYTES = 50 << 20  # A larger file is stored in chunks.
MAX_FILE_BYTES = 1024 << 20
MAX_LARGE_BYTES = 4096 << 20  # For all large files together.

_ENVIRONMENT = {
    *("pyvenv.cfg", "bin", "lib", "lib64", "include", "share", "etc", "man"),
    *("Scripts", "Lib", "Include", "CACHEDIR.TAG", ".gitignore", ".lock", ".DS_Store"),
}
_SOURCE_NAMES = {"src", "app", "tests", "Makefile", "Dockerfile", "package.json", "go.mod", ".env"}
_SOURCE_ENDINGS = (
    *(".py", ".ipynb", ".js", ".jsx", ".mjs", ".ts", ".tsx", ".vue", ".go", ".rs", ".rb", ".php"),
    *(".c", ".h", ".cc", ".cpp", ".cs", ".java", ".kt", ".scala", ".swift", ".sh", ".sql"),
    *(".md", ".rst", ".tex", ".txt", ".csv", ".toml", ".yml", ".yaml"),
)


class Exclusions:
    """`directories` are names at any depth, or paths from the root if they hold a slash.

    A directory that holds one of the `markers` is regenerable, whatever its name, unless it also
    holds somebody's work. A file over `whole_bytes` is stored in chunks.
    """

    def __init__(
        self,
        directories: Iterable[str] = DIRECTORIES,
        markers: Iterable[str] = MARKERS,
        max_file_bytes: int = MAX_FILE_BYTES,
        max_large_bytes: int = MAX_LARGE_BYTES,
        whole_bytes: int = LARGE_BYTES,
    ) -> None:
        patterns = sorted({pattern.rstrip("/") for pattern in directories})
        self.markers = frozenset(markers)
        self.max_file_bytes = max_file_bytes
        self.max_large_bytes = max_large_bytes
        self.whole_bytes = whole_bytes
        self.small_bytes = min(whole_bytes, max_file_bytes)  # No limit applies up to here.
        limits = (max_file_bytes, max_large_bytes, whole_bytes)
        self.fingerprint = repr((patterns, sorted(self.markers), limits))
        self._names = {pattern for pattern in patterns if "/" not in pattern}
        paths = {p.removeprefix("./").lstrip("/") for p in patterns if "/" in p}
        self._paths = paths.difference(ORDINARY_NAMES)
        self._ordinary_paths = paths.intersection(ORDINARY_NAMES)
        self._globs = [p for p in patterns if "*" in p or "?" in p]

    def may_be_regenerable(self, path: str, names: list[str]) -> bool:
        """Whether a directory with these names is regenerable, unless it `holds_user_files`."""
        return path in self._ordinary_paths or not self.markers.isdisjoint(names)

    def covers(self, path: str, name: str) -> bool:
        if name in self._names or path in self._paths:
            return True
        if not self._globs:
            return False
        from fnmatch import fnmatchcase

        return any(
            fnmatchcase(path if "/" in glob else name, glob.removeprefix("./").lstrip("/"))
            for glob in self._globs
        )


def holds_user_files(fd: int, names: list[str]) -> bool:
    """Whether an open directory holds more than a tool put there, as after `python -m venv .`."""
    if "pyvenv.cfg" not in names:
        return any(name in _SOURCE_NAMES or name.endswith(_SOURCE_ENDINGS) for name in names)
    return (
        not _ENVIRONMENT.issuperset(names)
        or any(not name.startswith(("python", "pypy")) for name in _names_in(fd, "lib"))
        or any(name.endswith(".sh") for name in _names_in(fd, "bin"))
    )


def _names_in(parent: int, name: str) -> list[str]:
    try:
        fd = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
    except OSError:
        return []
    try:
        return os.listdir(fd)
    finally:
        os.close(fd)

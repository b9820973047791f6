"""The store's directory: a bare git repository with a format version."""

import os

from checkpoints.store.errors import StoreError, explain
from checkpoints.store.files import Batch, Lock, read_if_present, write_whole
from checkpoints.store.flushing import flush, make_directories

FORMAT = 2  # A store stays at format 1 until it holds a file in chunks, or a pack.

_FOLDERS = ("objects", "refs/snapshots", "info", "notes", "workspaces", "drafts")
_FILES = {
    "HEAD": "ref: refs/heads/unused\n",
    # The last two settings keep a stray `git gc` from packing what we read as plain files.
    "config": (
        "[core]\n\trepositoryformatversion = 1\n\tbare = true\n"
        "[extensions]\n\tpreciousObjects = true\n"
        "[gc]\n\tpackRefs = false\n"
    ),
    "info/attributes": "* -text -filter -ident -working-tree-encoding !diff\n",
    "format": "1\n",  # Written last: it marks the store as complete.
}


class OpenStore:
    """Opens the store for a `with` block, locks out `collect`, and explains system errors."""

    def __init__(self, directory: str, doing: str) -> None:
        self._directory = directory
        self._doing = doing
        self._lock = objects_lock(directory)

    def __enter__(self) -> None:
        try:
            prepare(self._directory)
            self._lock.__enter__()
        except OSError as error:
            raise explain(error, self._doing, self._directory) from error

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._lock.__exit__()
        if isinstance(error, OSError):
            raise explain(error, self._doing, self._directory) from error


def prepare(directory: str) -> None:
    """Create the store if there is none, and refuse one that this version cannot read."""
    found = read_if_present(f"{directory}/format").strip()
    if not found:
        _create(directory)
    elif not found.isdigit():
        raise StoreError(
            f"{directory}/format holds no version number: move {directory} away to start afresh."
        )
    elif int(found) > FORMAT:
        raise _newer(directory, int(found))


def upgrade_format(directory: str) -> None:
    """Raise the store's format. Call it before writing what earlier formats lack."""
    if int(read_if_present(f"{directory}/format")) < FORMAT:
        write_whole(f"{directory}/format", b"%d\n" % FORMAT, f"{directory}/drafts")


def refuse_newer(directory: str) -> None:
    """Raise if the store's format is too new. Unlike `prepare`, it writes nothing."""
    found = read_if_present(f"{directory}/format").strip()
    if found.isdigit() and int(found) > FORMAT:
        raise _newer(directory, int(found))


def objects_lock(directory: str, exclusive: bool = False) -> Lock:
    """The lock on objects: shared to read or add them, exclusive to delete unreachable ones."""
    return Lock(f"{directory}/objects.lock", shared=not exclusive)


def _newer(directory: str, found: int) -> StoreError:
    return StoreError(
        f"The checkpoint store {directory} has format {found} and this version of "
        f"Daedalus reads format {FORMAT}: upgrade Daedalus."
    )


def _create(directory: str) -> None:
    make_directories(directory)
    os.chmod(directory, 0o700)
    with objects_lock(directory), Batch(f"{directory}/drafts") as batch:
        for folder in _FOLDERS:
            os.makedirs(f"{directory}/{folder}", 0o700, exist_ok=True)
        flush([f"{directory}/refs", directory])
        for name, text in _FILES.items():
            batch.write(f"{directory}/{name}", text.encode())

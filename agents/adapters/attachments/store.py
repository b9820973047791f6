"""The bytes of all attachments, by their digest. Rows say whose they are, and who may read them."""

from collections.abc import Collection
from pathlib import Path

from agents.adapters.attachments.files import CheckedFile
from agents.disk import replace_bytes
from agents.faults import Fault
from agents.rotation import newest_first


class AttachmentStore:
    def __init__(self, home: Path) -> None:
        self.directory = home / "stores" / "attachments"  # Hosts share it, and backups hold it.

    def save(self, file: CheckedFile) -> None:
        """Write the file durably, also if it is there: `free_all_but` then sees it as young."""
        try:
            replace_bytes(self.directory / file.key, file.data)
        except OSError as error:
            raise Fault(
                f"Cannot store {file.name} ({error.strerror}): "
                f"ask an admin to make room in {self.directory}."
            ) from error

    def read(self, key: str) -> bytes | None:
        """None once the file is freed."""
        try:
            return (self.directory / key).read_bytes()
        except FileNotFoundError:
            return None

    def has(self, key: str) -> bool:
        return (self.directory / key).exists()

    def free_all_but(self, keys: Collection[str], *, older_than: float) -> None:
        """A young file stays in any case, since its row may be about to be written."""
        for path, status in newest_first(self.directory, "*").items():
            if path.name not in keys and status.st_mtime < older_than:
                path.unlink(missing_ok=True)

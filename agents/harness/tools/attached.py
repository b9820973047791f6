"""What the file tools do with attachments, and with the images of a workspace."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from agents.actions.attachments import attach, store_files
from agents.adapters.attachments.files import CheckedFile, UnfitFile, checked_image
from agents.adapters.files.outputs import read_text, search_in_text
from agents.adapters.files.problem import FileProblem
from agents.models import Attachment, Task
from agents.queries.attachments import attachment_store, attachments_named
from agents.text.attachment_references import PREFIX


@dataclass
class AttachedFiles:
    """For one tool call. `record_images` then gives the images that belong to its result."""

    task: Task
    mask: Callable[[str], str]
    _known: list[Attachment] = field(default_factory=list)
    _new: list[CheckedFile] = field(default_factory=list)

    def read(self, path: str, offset: int | None = None, limit: int | None = None) -> str:
        attachment, data = self._at(path)
        if not attachment.is_image:
            return read_text(path, data.decode(), offset, limit)
        self._known.append(attachment)
        return _describe(attachment.name, attachment)

    def search(self, pattern: str, file_glob: str, max_hits: int | None = None) -> str:
        attachment, data = self._at(file_glob)
        if attachment.is_image:
            raise FileProblem(f"{attachment.name} is an image. Use read_file to see it.")
        return search_in_text(file_glob, data.decode(), pattern, max_hits)

    def look_at(self, path: str, data: bytes) -> str:
        """Show a file of the workspace as an image. Returns "" if it is none."""
        try:
            image = checked_image(path, data, self.mask)
        except UnfitFile as problem:
            raise FileProblem(str(problem)) from None
        if image is None:
            return ""
        store_files([image])
        self._new.append(image)
        return _describe(path, image)

    def record_images(self, locked: Task) -> list[dict[str, Any]]:
        """Call it in the transaction that stores the result."""
        rows = [*self._known, *attach(locked, self._new, Attachment.Origin.TOOL)]
        return [row.as_image() for row in rows]

    def _at(self, path: str) -> tuple[Attachment, bytes]:
        key = path.strip().removeprefix(PREFIX)
        if not (attachment := attachments_named(self.task, [key]).get(key)):
            raise FileProblem("That names no attached file. Copy the path as you were given it.")
        if (data := attachment_store().read(key)) is None:
            raise FileProblem(f"{attachment.name} is not kept any more. Go on without it.")
        return attachment, data


def _describe(name: str, image: Attachment | CheckedFile) -> str:
    # With the digest, a new screenshot under an old name does not pass for a repeated call.
    return f"{name} is an image, shown at {image.width}x{image.height} (digest {image.key[:8]})."

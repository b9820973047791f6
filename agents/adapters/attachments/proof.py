"""The images that a coder leaves in its workspace for the person at the gate."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from agents.adapters.attachments.files import (
    CheckedFile,
    Mask,
    UnfitFile,
    checked_image,
    plain_name,
)
from agents.adapters.files.paths import FOLDER_FLAGS
from agents.adapters.files.places import PROOF_FOLDER
from agents.adapters.files.storage import read_bytes
from agents.text.cleaning import listing

MOST_PROOF_IMAGES = 6
_MOST_TRIED = 50


def proof_images_in(files: Path, mask: Mask) -> tuple[list[CheckedFile], str]:
    """The folder's first images by name, and a sentence on what was left out. Follows no link."""
    try:
        folder = os.open(files / PROOF_FOLDER, FOLDER_FLAGS)
    except OSError:
        return [], ""
    try:
        names = sorted(os.listdir(folder))
        images: dict[str, CheckedFile] = {}
        for name, image in _images(folder, names[:_MOST_TRIED], mask):
            images[name] = image
            if len(images) == MOST_PROOF_IMAGES:
                break
    finally:
        os.close(folder)
    left_out = [plain_name(name, mask) for name in names if name not in images]
    sentence = (
        f"Not shown from {PROOF_FOLDER}/: {listing(left_out)}. Only the first "
        f"{MOST_PROOF_IMAGES} images that lie in the folder itself are, if they can be read."
    )
    return list(images.values()), sentence if left_out else ""


def _images(folder: int, names: list[str], mask: Mask) -> Iterator[tuple[str, CheckedFile]]:
    for name in names:
        with suppress(OSError, UnfitFile):
            data = read_bytes(folder, name)
            if data and (image := checked_image(name, data, mask)):
                yield name, image

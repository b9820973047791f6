"""A light copy of a virtual environment whose editable installs point at another tree."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from agents.disk import is_directory, is_file

# Scripts, .pth files and import hooks lie directly in these. Packages are only linked.
_OPENED = re.compile(r"bin|lib(64)?(/[^/]+(/site-packages)?)?")
_LARGEST_REWRITTEN = 256 * 1024


def is_virtualenv(path: Path) -> bool:
    return is_directory(path) and is_file(path / "pyvenv.cfg")


def relocate(source: Path, destination: Path, moves: Mapping[str, str]) -> None:
    """Mirrors `source`, with each old path of `moves` replaced by its new one."""
    new_paths = {os.fsencode(old): os.fsencode(new) for old, new in moves.items()}
    old_paths = re.compile(b"(?:%s)(?![\\w.-])" % b"|".join(map(re.escape, new_paths)))

    def moved(content: bytes) -> bytes:
        return old_paths.sub(lambda match: new_paths[match[0]], content)

    def mirror(directory: Path) -> None:
        (destination / directory).mkdir(exist_ok=True)
        for name in os.listdir(source / directory):
            original, copy = source / directory / name, destination / directory / name
            if original.is_symlink():
                copy.symlink_to(os.fsdecode(moved(os.fsencode(os.readlink(original)))))
            elif is_directory(original) and _OPENED.fullmatch(str(directory / name)):
                mirror(directory / name)
            elif (text := _small_text(original)) is not None:
                copy.write_bytes(moved(text))
                copy.chmod(original.stat().st_mode & 0o777)
            else:
                copy.symlink_to(original)

    mirror(Path())


def _small_text(path: Path) -> bytes | None:
    if not is_file(path) or path.stat().st_size > _LARGEST_REWRITTEN:
        return None
    content = path.read_bytes()
    return None if b"\0" in content else content

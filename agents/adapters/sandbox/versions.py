"""Finds the version of Python or Node that a repository pins, as an image or on the host."""

import functools
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from agents.adapters.context.pins import Pin
from agents.adapters.sandbox.toolchain import find_toolchain, this_minute

# The names by which commands call each tool.
_NAMES = {"python": ("python", "python3"), "node": ("node",)}
# Where version managers install: the variable that moves their folder, its default, and within it.
_MANAGED = {
    "python": (
        ("PYENV_ROOT", ".pyenv", "versions/*/bin/python3"),
        ("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python", "cpython-*/bin/python3"),
        ("MISE_DATA_DIR", ".local/share/mise", "installs/python/*/bin/python3"),
        ("ASDF_DATA_DIR", ".asdf", "installs/python/*/bin/python3"),
    ),
    "node": (
        ("NVM_DIR", ".nvm", "versions/node/*/bin/node"),
        ("MISE_DATA_DIR", ".local/share/mise", "installs/node/*/bin/node"),
        ("ASDF_DATA_DIR", ".asdf", "installs/nodejs/*/bin/node"),
    ),
}
_ON_THE_PATH = re.compile(r"(python)(?:3(?:\.\d+)?)?|(node)")
# The series that have an official image on Debian bookworm, the preferred ones first.
_IMAGES = {
    "python": ("3.12", "3.13", "3.11", "3.14", "3.10", "3.9", "3.8", "3.7"),
    "node": ("22", "24", "20", "18", "16", "25", "23", "21"),
}
_ASKING_SECONDS = 10


@dataclass(frozen=True)
class Found:
    """What commands get for a pin."""

    version: str  # Empty if the tool is not there.
    program: str = ""  # Empty for the one that commands get anyway.


def pinned_image(image: str, pins: Sequence[Pin]) -> str:
    """A stack's default image, in the series that the repository pins."""
    for pin in pins:
        if image.startswith(f"{pin.tool}:"):
            fitting = (each for each in _IMAGES[pin.tool] if pin.accepts(f"{each}.999"))
            return next((f"{pin.tool}:{series}-bookworm" for series in fitting), image)
    return image


def in_image(pin: Pin, image: str) -> Found | None:
    """None if the image's name does not tell."""
    found = re.match(rf"{pin.tool}:(\d+(?:\.\d+)*)", image)
    return Found(found[1]) if found else None


def on_host(pin: Pin) -> Found:
    """The usual program if it meets the pin, or else the nearest that does, or else the usual."""
    search_path = find_toolchain().search_path
    programs = (shutil.which(name, path=os.pathsep.join(search_path)) for name in _NAMES[pin.tool])
    usual = next(filter(None, programs), "")
    version = usual and _version_of(usual, this_minute())
    # A version manager's shim reads the pin itself, and fails without that very release.
    if version and pin.accepts(version) and Path(usual).parent.name != "shims":
        return Found(version)
    others = ((_version_of(each, this_minute()), each) for each in _programs(pin.tool, search_path))
    fitting = [Found(*each) for each in others if each[0] and pin.accepts(each[0])]

    def distance(found: Found) -> tuple[bool, list[int]]:
        pairs = zip(Version(found.version).release, Version(version or "0").release, strict=False)
        return found.version != pin.wanted.removeprefix("v"), [abs(a - b) for a, b in pairs]

    return min(fitting, key=distance, default=Found(version))


def node_series() -> int:
    """The major version of the first `node` on the server's PATH. 0 if there is none."""
    node = shutil.which("node")
    return int((node and _version_of(node, this_minute()).partition(".")[0]) or 0)


def pinned_programs(pins: Sequence[Pin]) -> dict[str, str]:
    """The host's programs that commands get in place of the usual ones, by name."""
    found = ((pin.tool, on_host(pin).program) for pin in pins)
    return {name: program for tool, program in found if program for name in _NAMES[tool]}


def _programs(tool: str, search_path: Sequence[str]) -> Iterator[str]:
    for folder in (Path(each) for each in search_path if not each.endswith("/shims")):
        named = (path for path in folder.glob(f"{tool}*") if _ON_THE_PATH.fullmatch(path.name))
        yield from sorted(map(os.path.realpath, named))
    for variable, default, pattern in _MANAGED[tool]:
        root = Path(os.environ.get(variable) or Path.home() / default)
        yield from sorted(map(os.path.realpath, root.glob(pattern)))


@functools.lru_cache(maxsize=128)
def _version_of(program: str, minute: int) -> str:
    try:
        said = subprocess.run(
            [program, "--version"], capture_output=True, text=True, cwd="/", timeout=_ASKING_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    found = re.match(r"(?:Python |v)(\d+\.\d+\.\d+)", said.stdout)
    return found[1] if found else ""

"""The lock files that set-up rewrote, freed of the addresses that only this server uses."""

import contextlib
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from urllib.parse import urlsplit

from agents.adapters.gateway.indexes import HIDDEN
from agents.adapters.gateway.setup import DEFAULT_INDEXES
from agents.disk import is_file

_LARGEST_BYTES = 10_000_000
_PYPI, _PYPI_FILES = "https://pypi.org/simple", "https://files.pythonhosted.org/packages"
_NPM, _YARN = "https://registry.npmjs.org", "https://registry.yarnpkg.com"
_UV_FILE = re.compile(r'\{ url = "([^"]*/([^"/]+))"[^\n}]*\}')
_PLACE_ON_PYPI = re.compile(r"/[0-9a-f]{2}/[0-9a-f]{2}/[0-9a-f]{60}/[^/]+$")


def read_texts(tree: Path, names: Iterable[str]) -> dict[str, str]:
    """Read files of the tree. Links are skipped: set-up may have aimed one at a host file."""
    found = {}
    for name in names:
        path = tree / name
        if is_file(path) and path.resolve() == path and path.stat().st_size <= _LARGEST_BYTES:
            with contextlib.suppress(UnicodeError):
                found[name] = path.read_bytes().decode()
    return found


def portable_locks(
    before: Mapping[str, str],
    after: Mapping[str, str],
    *,
    indexes: Collection[str],
    mirrors: Collection[str],
    known: str,
) -> tuple[dict[str, str], list[str]]:
    """The new text of each changed lock file, and the names of those that must stay as they were.

    `mirrors` are those of the `indexes` that stand in for a public one. An address in `known`,
    the text of the repository's manifests, is the repository's own.
    """
    ours = [url.rstrip("/") for url in indexes if _is_ours(url, known)]
    signs = [HIDDEN, *(f"//{urlsplit(url).netloc}" for url in ours)]
    changed, withheld = {}, []
    for name, text in sorted(after.items() - before.items()):
        for url in sorted(ours, key=lambda url: url not in mirrors):
            if name.endswith("uv.lock"):
                text = _uv_lock(text, before[name], url) if url in mirrors else text
            elif name.endswith((".json", "yarn.lock", "pnpm-lock.yaml")):
                text = _node_lock(text, before[name], url, is_mirror=url in mirrors)
        if any(sign in text and sign not in known for sign in signs):
            withheld.append(name)
        elif text != before[name]:
            changed[name] = text
    return changed, withheld


def _is_ours(url: str, known: str) -> bool:
    return urlsplit(url).hostname not in DEFAULT_INDEXES and url.rstrip("/") not in known


def _node_lock(text: str, before: str, index: str, *, is_mirror: bool) -> str:
    """npm exchanges the public registry for the configured one, and needs no address at all."""
    if is_mirror:
        public = _YARN if _YARN in before else _NPM
        text = re.sub(rf'{re.escape(index)}(?=/[^\s"]+/-/)', public, text)
    return re.sub(rf'(?m)^\s*"resolved": "{re.escape(index)}/[^"]*",\r?\n', "", text)


def _uv_lock(text: str, before: str, mirror: str) -> str:
    earlier = {entry[2]: entry[0] for entry in _UV_FILE.finditer(before)}
    registry = re.compile(rf'registry = "{re.escape(mirror)}/?"')

    def on_pypi(entry: re.Match[str]) -> str:
        url, file = entry[1], entry[2]
        # PyPI redirects from a place that can be told from a file's name.
        project = file.split("-")[0] if file.endswith(".whl") else file.rpartition("-")[0]
        python = file.split("-")[-3] if file.endswith(".whl") and file.count("-") > 3 else "source"
        hashed = _PLACE_ON_PYPI.search(url)
        place = hashed[0] if hashed else f"/{python}/{project[:1]}/{project}/{file}"
        return earlier.get(file) or entry[0].replace(url, _PYPI_FILES + place)

    packages = [
        _UV_FILE.sub(on_pypi, package)
        if re.search(rf"(?m)^source = \{{ {registry.pattern}", package)
        else package
        for package in text.split("[[package]]")
    ]
    return registry.sub(f'registry = "{_PYPI}"', "[[package]]".join(packages))

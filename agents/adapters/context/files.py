"""Reads a repository's files, which may be broken, huge, or links to somewhere else."""

import bisect
import configparser
import contextlib
import copy
import hashlib
import io
import json
import os
import re
import stat
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import yaml

from agents.adapters.context.ignoring import IgnoreFile, is_ignored
from agents.adapters.context.manifests import is_manifest
from agents.text.decoding import decoded
from agents.text.python_parsers import parse_ini, parse_toml
from agents.text.safe_xml import parse_xml
from agents.text.yaml_limits import TextLoader

Table = dict[str, Any]

_NEVER_SOURCE = frozenset(
    {".git", ".hg", "node_modules", "__pycache__", ".venv", ".tox", ".nox"}
    | {".mypy_cache", ".pytest_cache", ".ruff_cache"}
)
_SUBMODULE_PATH = re.compile(r'^[ \t]*path[ \t]*=[ \t"]*([^"\r\n]*[^"\s/])', re.MULTILINE)
_LARGEST_READ = 2_000_000


class RepositoryFiles:
    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        self._prefix = ""
        self._parsed: dict[str, Table] = {}
        self.warnings: list[str] = []
        self.paths = sorted(self._walk())
        self._known = frozenset(self.paths)

    def within(self, directory: str) -> "RepositoryFiles":
        """The same files as seen from one folder. Warnings still give whole paths."""
        if not directory:
            return self
        view = copy.copy(self)
        view._prefix = f"{self._prefix}{directory}/"
        view.paths = [path[len(directory) + 1 :] for path in self.starting(f"{directory}/")]
        return view

    def starting(self, *starts: str) -> list[str]:
        """The paths with one of these prefixes, found by binary search."""
        found = []
        for start in starts:
            after = start[:-1] + chr(ord(start[-1]) + 1)
            first, last = (bisect.bisect_left(self.paths, bound) for bound in (start, after))
            found += self.paths[first:last]
        return found

    def named(self, *names: str) -> list[str]:
        """The files of these names, in any folder."""
        endings = tuple(f"/{name}" for name in names)
        return [path for path in self.paths if path.endswith(endings) or path in names]

    def ending(self, *endings: str) -> list[str]:
        return [path for path in self.paths if path.endswith(endings)]

    def has(self, *names: str) -> bool:
        return any(self._prefix + name in self._known for name in names)

    def is_executable(self, name: str) -> bool:
        return os.access(self._root / self._prefix / name, os.X_OK)

    def text(self, name: str, limit: int = _LARGEST_READ) -> str:
        """The start of a file with plain newlines, or nothing if it cannot be read."""
        with self._open(name) as file:
            content = file.read(_LARGEST_READ) if file else b""
        text = decoded(content).text[:limit]  # Cut as bytes, it could end in half a character.
        return text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "")

    def digest(self, name: str) -> str:
        with self._open(name) as file:
            return hashlib.file_digest(file, "sha256").hexdigest() if file else ""

    def toml(self, name: str) -> Table:
        return self._parse(name, parse_toml)

    def json(self, name: str) -> Table:
        return self._parse(name, json.loads)

    def ini(self, name: str) -> Table:
        return self._parse(name, parse_ini)

    def yaml(self, name: str) -> Table:
        return self._parse(name, lambda text: yaml.load(text, TextLoader) or {})

    def xml(self, name: str) -> Element:
        """The root element of an XML file, or an empty element if it cannot be parsed."""
        parsed = self._parse(name, lambda text: {"top": parse_xml(text)})
        top: Element = parsed.get("top", Element(""))
        return top

    def warn(self, name: str, problem: object) -> None:
        name = self._prefix + name
        reason = " ".join(str(problem).split())[:200].rstrip(".")
        warning = f"{printable(name)} was skipped ({reason}): fix it, or set the commands yourself."
        if warning not in self.warnings:
            self.warnings.append(warning)

    def _parse(self, name: str, parse: Callable[[str], Any]) -> Table:
        path = self._prefix + name
        if path not in self._parsed and self.has(name):
            self._parsed[path] = {}
            try:
                parsed = parse(self.text(name))
            except (ValueError, RecursionError, configparser.Error, yaml.YAMLError) as error:
                self.warn(name, error)
            else:
                if isinstance(parsed, dict):
                    self._parsed[path] = parsed
                else:
                    self.warn(name, "it does not hold an object")
        return self._parsed.get(path, {})

    @contextlib.contextmanager
    def _open(self, name: str) -> Iterator[io.BufferedReader | None]:
        descriptor = None
        with contextlib.suppress(OSError, ValueError):
            path = Path(os.path.realpath(self._root / self._prefix / name))
            parts = path.relative_to(self._root).parts
            if ".git" not in parts and stat.S_ISREG(os.lstat(path).st_mode):
                descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
        if descriptor is None:
            if os.path.lexists(self._root / self._prefix / name):
                self.warn(name, "it is not a readable file inside the repository")
            yield None
        else:
            with open(descriptor, "rb") as file:
                yield file

    def _walk(self) -> Iterator[str]:
        pending: list[tuple[str, list[IgnoreFile]]] = [("", [])]
        submodules: list[str] = []  # They are other projects, with checks of their own.
        while pending:
            prefix, rules = pending.pop()
            try:
                entries = list(os.scandir(self._root / prefix))
            except OSError as error:
                self.warn(prefix or ".", error.strerror)
                continue
            names = {entry.name for entry in entries}
            if prefix and "pyvenv.cfg" in names:
                continue
            if not prefix and ".gitmodules" in names:
                submodules = _SUBMODULE_PATH.findall(self.text(".gitmodules"))
            if ".gitignore" in names:
                rules = [IgnoreFile(prefix, self.text(prefix + ".gitignore")), *rules]
            for entry in entries:
                path = prefix + entry.name
                if entry.name in _NEVER_SOURCE or path in submodules:
                    continue
                if entry.is_dir(follow_symlinks=False):
                    if not is_ignored(path + "/", entry.name, rules):
                        pending.append((path + "/", rules))
                # Lock files are often both ignored and committed.
                elif not is_ignored(path, entry.name, rules) or is_manifest(path):
                    yield path


def table(value: Any, *keys: str) -> Table:
    """The table under these keys. Manifests hold anything, so any other type reads as empty."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def strings(value: Any) -> list[str]:
    """A list's strings, or the lines of an INI value."""
    items = value.splitlines() if isinstance(value, str) else value
    if not isinstance(items, list | tuple):
        return []
    return [item.strip() for item in items if isinstance(item, str) and item.strip()]


def column_count(value: Any) -> int | None:
    text = str(value).strip()
    return int(text) if text.isdecimal() and len(text) <= 4 and int(text) else None


def printable(name: str) -> str:
    """Replace a file name's line breaks and undecodable bytes with question marks."""
    return "".join(character if character.isprintable() else "?" for character in name)

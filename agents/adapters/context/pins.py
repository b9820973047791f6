"""The versions of Python and Node that a repository asks for."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from agents.adapters.context.files import RepositoryFiles, printable, table
from agents.adapters.context.projects import Project

_LANGUAGES = {"python": "python", "node": "javascript"}
_VERSION_FILES = {"python": (".python-version",), "node": (".nvmrc", ".node-version")}
_NODE_LTS = {"fermium": 14, "gallium": 16, "hydrogen": 18, "iron": 20, "jod": 22, "krypton": 24}
# A pin of one release is met by any of its series: 3.12 for Python, and 22 for Node.
_SERIES = {"python": re.compile(r"(?:c?python-?)?(\d+\.\d+)"), "node": re.compile(r"v?(\d+)")}
_BOUND = re.compile(r"(>=|<=|[<>^~=])?\s*v?(\d{1,4})((?:\.\d{1,4}){0,2})[\w.*-]*")


@dataclass(frozen=True)
class Pin:
    tool: str  # python or node.
    wanted: str  # As the repository wrote it.
    ranges: Sequence[str]  # Specifiers, of which a version must meet one.
    source: str

    def __str__(self) -> str:
        return f"{self.tool.capitalize()} {self.wanted} ({self.source})"

    @property
    def is_readable(self) -> bool:
        with suppress(InvalidSpecifier):
            return all(map(SpecifierSet, self.ranges))
        return False

    def accepts(self, version: str) -> bool:
        return any(version in SpecifierSet(each) for each in self.ranges)


def find_pins(files: RepositoryFiles, projects: Sequence[Project]) -> list[Pin]:
    """At most one pin for each tool: that of the largest project which has one."""
    pins = []
    for tool, language in _LANGUAGES.items():
        folders = [p.folder for p in projects if language in p.findings.languages]
        places = dict.fromkeys(place for folder in folders for place in (folder, ""))
        exact = [pin for place in places or [""] for pin in _of_version_files(files, tool, place)]
        ranges = [pin for place in places for pin in _of_manifest(files, tool, place)]
        pins += [*exact, *ranges][:1]
    return pins


def _of_version_files(files: RepositoryFiles, tool: str, folder: str) -> Iterator[Pin]:
    names = (*_VERSION_FILES[tool], ".tool-versions")
    for path in filter(files.has, (posixpath.join(folder, name) for name in names)):
        lead = rf"{tool}(?:js)?[ \t]+" if path.endswith(".tool-versions") else ""
        if line := re.search(rf"^[ \t]*{lead}([^\s#]+)", files.text(path, 10_000), re.MULTILINE):
            version = str(_NODE_LTS.get(line[1].lower().removeprefix("lts/"), line[1]))
            if series := _SERIES[tool].match(version):
                yield Pin(tool, printable(line[1][:40]), [f"=={series[1]}.*"], printable(path))


def _of_manifest(files: RepositoryFiles, tool: str, folder: str) -> Iterator[Pin]:
    path = posixpath.join(folder, "pyproject.toml" if tool == "python" else "package.json")
    if tool == "python":
        wanted = table(files.toml(path), "project").get("requires-python")
    else:
        wanted = table(files.json(path), "engines").get("node")
    if isinstance(wanted, str) and len(wanted) <= 200:
        ranges = [wanted] if tool == "python" else list(map(_as_specifier, wanted.split("||")))
        if (pin := Pin(tool, printable(wanted), ranges, printable(path))).is_readable:
            yield pin


def _as_specifier(npm_range: str) -> str:
    """One alternative of an npm range, in the notation of Python's packaging."""
    npm_range = re.sub(r"^\s*(\S+) - (\S+)", r">=\1 <=\2", npm_range)
    parts = []
    for operator, major, rest in _BOUND.findall(npm_range):
        if operator in ("", "="):
            parts.append(f"=={major}.*")
        elif operator in ("^", "~"):
            parts += [f">={major}{rest}", f"=={major}.*"]
        elif not rest and operator in (">", "<="):
            parts.append(f"{'>=' if operator == '>' else '<'}{int(major) + 1}")
        else:
            parts.append(f"{operator}{major}{rest}")
    return ",".join(parts)

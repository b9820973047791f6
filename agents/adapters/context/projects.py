"""Finds the projects of a repository: one at its top, or several in its folders."""

import dataclasses
import posixpath
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from agents.adapters.context.files import RepositoryFiles
from agents.adapters.context.findings import Findings
from agents.adapters.context.folders import is_auxiliary, matches
from agents.adapters.context.go import detect_go
from agents.adapters.context.java import GRADLE_FILES, detect_java
from agents.adapters.context.languages import count_languages
from agents.adapters.context.make import MAKEFILES, detect_make, with_make_targets
from agents.adapters.context.node import detect_node
from agents.adapters.context.python import detect_python
from agents.adapters.context.python.suite import has_a_suite_at_the_top
from agents.adapters.context.ruby import GEMFILES, detect_ruby
from agents.adapters.context.rust import detect_rust

_DEEPEST = 3
_MOST_PROJECTS = 40  # For each ecosystem.


@dataclass(frozen=True)
class _Ecosystem:
    detect: Callable[[RepositoryFiles], Findings | None]
    manifests: tuple[str, ...]
    needs_manifest: bool = True


_ECOSYSTEMS = (
    _Ecosystem(
        detect_python,
        ("pyproject.toml", "setup.py", "requirements.txt", "manage.py"),
        needs_manifest=False,
    ),
    _Ecosystem(detect_node, ("package.json",), needs_manifest=False),
    _Ecosystem(detect_go, ("go.mod", "go.work")),
    _Ecosystem(detect_rust, ("Cargo.toml",)),
    _Ecosystem(detect_java, ("pom.xml", *GRADLE_FILES)),
    _Ecosystem(detect_ruby, GEMFILES, needs_manifest=False),
)


@dataclass(frozen=True)
class Project:
    folder: str
    findings: Findings
    size: int  # How many source files it has.


def find_projects(files: RepositoryFiles, languages: Counter[str]) -> list[Project]:
    """The repository's projects, largest first."""
    manifests = files.named(*(name for kind in _ECOSYSTEMS for name in kind.manifests))
    manifests = [
        path for path in manifests if path.count("/") <= _DEEPEST and not is_auxiliary(path)
    ]

    def project(folder: str, findings: Findings) -> Project:
        sizes = count_languages(files.within(folder).paths) if folder else languages
        return Project(folder, findings, sum(sizes[name] for name in findings.languages))

    projects, undeclared = [], []
    for kind in _ECOSYSTEMS:
        folders = {
            posixpath.dirname(p) for p in manifests if posixpath.basename(p) in kind.manifests
        }
        if folders and kind.detect is detect_python and has_a_suite_at_the_top(files):
            folders.add("")
        found = [project(*pair) for pair in _detect_each(files, kind, folders).items()]
        projects += found
        is_covered = "" in folders or any(p.findings.is_tested for p in found)
        if not kind.needs_manifest and not is_covered and (findings := kind.detect(files)):
            undeclared.append(project("", findings))
    # Beside a real project, a few scripts with no manifest are its tooling.
    largest = max((p.size for p in projects if p.findings.is_tested), default=0)
    projects += [p for p in undeclared if p.size >= largest]
    projects.sort(key=lambda p: -p.size)
    return _with_makefiles(files, projects, project)


def _detect_each(
    files: RepositoryFiles, kind: _Ecosystem, folders: set[str]
) -> dict[str, Findings]:
    found: dict[str, Findings] = {}
    for folder in sorted(folders):  # A folder sorts before what it holds.
        if any(covers(outer, findings, folder) for outer, findings in found.items()):
            continue
        if len(found) == _MOST_PROJECTS:
            files.warn(folder, f"only the first {_MOST_PROJECTS} projects of a kind are read")
            break
        if findings := kind.detect(files.within(folder)):
            found[folder] = findings
    # A top that only holds the settings of tools leaves the testing to the projects below it.
    top = found.get("")
    is_tested_below = any(findings.is_tested for folder, findings in found.items() if folder)
    if top and is_tested_below and not top.members and not top.package_managers:
        found[""] = dataclasses.replace(top, test_command=None)
    return found


def covers(outer: str, findings: Findings, folder: str) -> bool:
    prefix = f"{outer}/" if outer else ""
    return folder.startswith(prefix) and matches(folder.removeprefix(prefix), findings.members)


def _with_makefiles(
    files: RepositoryFiles, projects: list[Project], project: Callable[[str, Findings], Project]
) -> list[Project]:
    """Give each Makefile to its folder's largest project, unless it builds something larger."""
    is_tested = any(p.findings.is_tested for p in projects)
    if files.has(*MAKEFILES) and (findings := detect_make(files)):
        own = project("", findings)
        is_main = all(own.size > p.size for p in projects)
        if is_main or (findings.test_command and not is_tested and all(p.folder for p in projects)):
            return [own, *projects]
    main = {p.folder: p for p in reversed(projects)}
    return [
        dataclasses.replace(p, findings=with_make_targets(files.within(p.folder), p.findings))
        if main[p.folder] is p
        else p
        for p in projects
    ]

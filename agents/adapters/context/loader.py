"""Puts the findings of each project together."""

import hashlib
import json
import os
import posixpath
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from agents.adapters.context.ci import find_ci
from agents.adapters.context.conventions import describe_conventions
from agents.adapters.context.editorconfig import editor_line_length
from agents.adapters.context.files import RepositoryFiles, printable
from agents.adapters.context.findings import Findings
from agents.adapters.context.front_ends import Build, find_builds
from agents.adapters.context.languages import count_languages, typical_file
from agents.adapters.context.manifests import is_manifest
from agents.adapters.context.passed_over import PassedOver, find_passed_over
from agents.adapters.context.pins import Pin, find_pins
from agents.adapters.context.projects import Project, find_projects
from agents.adapters.context.recipe.detection import detect_services
from agents.adapters.context.recipe.values import DetectedServices
from agents.adapters.context.shell import each_whatever_fails, in_a_copy, in_folder, until_one_fails
from agents.faults import Fault

_LONGEST_LIST = 20
_LEAST_SHARE = 0.2


@dataclass(frozen=True)
class RepositoryContext:
    languages: list[str]
    frameworks: list[str]
    package_managers: list[str]
    test_frameworks: list[str]
    linters: list[str]
    formatters: list[str]
    ci: list[str]
    entry_points: list[str]
    setup_command: str | None
    test_command: str | None
    lint_command: str | None
    build_command: str | None
    line_length: int | None
    conventions: str
    warnings: list[str]
    manifest_digest: str
    setup_inputs: list[str] = field(default_factory=list)  # Read by set-up, and no manifests.
    passed_over: list[PassedOver] = field(default_factory=list)
    builds: list[Build] = field(default_factory=list)  # The parts of `build_command`.
    pins: list[Pin] = field(default_factory=list)
    detected_services: DetectedServices | None = None


def inspect_repository(root: Path) -> RepositoryContext:
    if not os.path.isdir(root):
        raise Fault(f"{root} is not a directory: give the path of a repository's top folder.")
    files = RepositoryFiles(root)
    sizes = count_languages(files.paths)
    projects = find_projects(files, sizes)
    found = [project.findings for project in projects]
    active = _worth_checking(projects, sizes.total())

    setup_command = until_one_fails(map(_setup_command, active))
    formatters = _merge(findings.formatters for findings in found)
    # Before there is any code, the manifests say what it will be written in.
    languages = [name for name, _ in sizes.most_common()] or _merge(
        [findings.languages[0]] for findings in found if findings.package_managers
    )
    line_length = _line_length(files, found, languages[0] if languages else "")
    conventions = describe_conventions(files, formatters, line_length)
    inputs = {posixpath.join(p.folder, name) for p in projects for name in p.findings.setup_inputs}
    manifest_digest = _digest(files, inputs, setup_command)
    builds, pins = find_builds(files, active), find_pins(files, active)
    return RepositoryContext(
        languages=languages,
        frameworks=_merge(findings.frameworks for findings in found),
        package_managers=_merge(findings.package_managers for findings in found),
        test_frameworks=_merge(findings.test_frameworks for findings in found),
        linters=_merge(findings.linters for findings in found),
        formatters=formatters,
        ci=find_ci(files),
        entry_points=_merge(
            [posixpath.join(p.folder, path) for path in p.findings.entry_points] for p in projects
        ),
        setup_command=setup_command,
        test_command=each_whatever_fails(
            in_folder(p.folder, p.findings.test_command) for p in active
        ),
        lint_command=each_whatever_fails(
            in_folder(p.folder, p.findings.lint_command) for p in active
        ),
        build_command=each_whatever_fails(build.command for build in builds),
        line_length=line_length,
        conventions=conventions,
        warnings=files.warnings[:_LONGEST_LIST],
        manifest_digest=manifest_digest,
        setup_inputs=sorted(name for name in inputs if not is_manifest(name)),
        passed_over=find_passed_over(files, active),
        builds=builds,
        pins=pins,
        detected_services=detect_services(files),
    )


def _merge(lists: Iterable[list[str]]) -> list[str]:
    names = dict.fromkeys(printable(name[:200]) for names in lists for name in names)
    return list(names)[:_LONGEST_LIST]


def _worth_checking(projects: list[Project], source_files: int) -> list[Project]:
    """The projects whose commands run. A small one with no tests is tooling, and is left out."""
    return [
        project
        for project in projects
        if project.findings.is_tested
        or (project.findings.test_command and not source_files)
        or project is projects[0]
        or (project.folder and project.size > _LEAST_SHARE * source_files)
    ]


def _setup_command(project: Project) -> str | None:
    command = in_folder(project.folder, project.findings.setup_command)
    return in_a_copy(command) if project.findings.setup_compiles else command


def _line_length(files: RepositoryFiles, found: list[Findings], language: str) -> int | None:
    """The maximum line length for the main language."""
    lengths = (each.line_length for each in found if not language or language in each.languages)
    length = next(filter(None, lengths), None)
    return length or editor_line_length(files, typical_file(files.paths, language))


def _digest(files: RepositoryFiles, inputs: set[str], setup_command: str | None) -> str:
    names = sorted(inputs.union(filter(is_manifest, files.paths)))
    # The command counts too: a folder's first pytest-style test changes it, and no manifest.
    record = [setup_command, [(name, files.digest(name)) for name in names]]
    return hashlib.sha256(json.dumps(record).encode()).hexdigest()

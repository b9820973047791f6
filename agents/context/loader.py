"""Puts the findings of each ecosystem together."""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from agents.context.conventions import describe_conventions
from agents.context.files import RepositoryFiles, column_count, printable, table
from agents.context.layout import describe_layout
from agents.context.node import detect_node
from agents.context.python import detect_python
from agents.faults import Fault
from agents.rules.manifests import is_manifest

_ECOSYSTEMS = (detect_python, detect_node)
_LANGUAGES = {
    ".py": "python",
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), "javascript"),
    **dict.fromkeys((".ts", ".tsx", ".mts", ".cts"), "typescript"),
    ".go": "go",
    ".rs": "rust",
    ".java": "java",
    ".kt": "kotlin",
    ".rb": "ruby",
    ".php": "php",
    ".c": "c",
    ".cc": "c++",
    ".cpp": "c++",
    ".cs": "c#",
    ".swift": "swift",
}
_CI = {
    ".github/workflows/": "github-actions",
    ".gitlab-ci.yml": "gitlab-ci",
    "Jenkinsfile": "jenkins",
    ".circleci/": "circleci",
    ".travis.yml": "travis",
    "azure-pipelines.yml": "azure-pipelines",
}
_LONGEST_LIST = 20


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
    layout: str
    warnings: list[str]
    manifest_digest: str
    setup_inputs: list[str] = field(default_factory=list)  # Read by set-up, and no manifests.


def inspect_repository(root: Path) -> RepositoryContext:
    if not os.path.isdir(root):
        raise Fault(f"{root} is not a directory: give the path of a repository's top folder.")
    files = RepositoryFiles(root)
    sizes = Counter(filter(None, (_LANGUAGES.get(os.path.splitext(p)[1]) for p in files.paths)))
    found = [findings for detect in _ECOSYSTEMS if (findings := detect(files))]
    found.sort(key=lambda findings: -sum(sizes[name] for name in findings.languages))
    # A second ecosystem with no tests is mostly tooling, and its set-up could only get in the way.
    active = [findings for findings in found if findings.test_command] or found[:1]

    setup_command = _chain(findings.setup_command for findings in active)
    formatters = _merge(findings.formatters for findings in found)
    line_length = next((f.line_length for f in found if f.line_length), None)
    line_length = line_length or _editor_line_length(files)
    conventions = describe_conventions(files, formatters, line_length)
    inputs = {name for findings in found for name in findings.setup_inputs}
    manifest_digest = _digest(files, inputs, setup_command)
    return RepositoryContext(
        languages=[name for name, _ in sizes.most_common()],
        frameworks=_merge(findings.frameworks for findings in found),
        package_managers=_merge(findings.package_managers for findings in found),
        test_frameworks=_merge(findings.test_frameworks for findings in found),
        linters=_merge(findings.linters for findings in found),
        formatters=formatters,
        ci=[name for start, name in _CI.items() if any(p.startswith(start) for p in files.paths)],
        entry_points=_merge(findings.entry_points for findings in found),
        setup_command=setup_command,
        test_command=_chain(findings.test_command for findings in active),
        lint_command=_chain(findings.lint_command for findings in active),
        build_command=_chain(findings.build_command for findings in active),
        line_length=line_length,
        conventions=conventions,
        layout=describe_layout(files.paths, files.size),
        warnings=files.warnings[:_LONGEST_LIST],
        manifest_digest=manifest_digest,
        setup_inputs=sorted(name for name in inputs if not is_manifest(name)),
    )


def _merge(lists: Iterable[list[str]]) -> list[str]:
    names = dict.fromkeys(printable(name[:200]) for names in lists for name in names)
    return list(names)[:_LONGEST_LIST]


def _chain(commands: Iterable[str | None]) -> str | None:
    return " && ".join(filter(None, commands)) or None


def _editor_line_length(files: RepositoryFiles) -> int | None:
    sections = files.ini(".editorconfig")
    for pattern in ("*.py", "*.ts", "*.js", "*"):
        if length := column_count(table(sections, pattern).get("max_line_length")):
            return length
    return None


def _digest(files: RepositoryFiles, inputs: set[str], setup_command: str | None) -> str:
    names = sorted(inputs.union(filter(is_manifest, files.paths)))
    # The command counts too: a folder's first pytest-style test changes it, and no manifest.
    record = [setup_command, [(name, files.digest(name)) for name in names]]
    return hashlib.sha256(json.dumps(record).encode()).hexdigest()

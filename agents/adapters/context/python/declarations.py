"""The requirements that a Python project declares, wherever it keeps them."""

import ast
import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from agents.adapters.context.files import RepositoryFiles, Table, strings, table
from agents.adapters.context.manifests import is_manifest
from agents.adapters.context.python.tox import base_environment
from agents.text.python_parsers import parse_python

_REQUIREMENT_FILE = re.compile(r"((requirements|tests?)/)?[^/]+\.txt")
_INCLUDE = re.compile(r"(?:-r|-c|--requirement|--constraint)[\s=]*(\S+)")


@dataclass(frozen=True)
class Declarations:
    is_package: bool
    runtime: list[str]
    extras: dict[str, list[str]]
    groups: dict[str, list[str]]
    poetry_groups: dict[str, list[str]]
    requirement_files: dict[str, list[str]]  # Each with the lines of those that it includes.
    tox: list[str]
    tox_extras: list[str]

    def everything(self) -> list[str]:
        sets = (self.extras, self.groups, self.poetry_groups, self.requirement_files)
        listed = [line for named in sets for lines in named.values() for line in lines]
        return [*self.runtime, *listed, *self.tox]

    def runtime_names(self) -> set[str]:
        files = ("requirements.txt", "requirements/base.txt")
        return names_of(self.runtime).union(
            *(names_of(self.requirement_files.get(name, [])) for name in files)
        )


def name_of(line: str) -> str | None:
    """The package that a requirement names. None for an option, a path or nonsense."""
    try:
        return canonicalize_name(Requirement(line).name) if line.isprintable() else None
    except InvalidRequirement:
        return None


def names_of(lines: Iterable[str]) -> set[str]:
    return {name for line in lines if (name := name_of(line))}


def read_declarations(files: RepositoryFiles) -> Declarations:
    pyproject, setup_cfg = files.toml("pyproject.toml"), files.ini("setup.cfg")
    project, poetry = table(pyproject, "project"), table(pyproject, "tool", "poetry")
    setup_py = _setup_arguments(files)

    extras = {
        **table(setup_py, "extras_require"),
        **table(setup_cfg, "options.extras_require"),
        **table(poetry, "extras"),
        **table(project, "optional-dependencies"),
    }
    if tests_require := strings(setup_py.get("tests_require")):
        groups: Table = {"test": tests_require}
    else:
        groups = {}
    groups |= table(pyproject, "dependency-groups")
    if legacy := strings(table(pyproject, "tool", "uv").get("dev-dependencies")):
        groups.setdefault("dev", legacy)
    poetry_groups = {
        name: list(table(group, "dependencies")) for name, group in table(poetry, "group").items()
    }
    if "dev-dependencies" in poetry:
        poetry_groups.setdefault("dev", list(table(poetry, "dev-dependencies")))

    tox = base_environment(files)
    requirement_files: dict[str, list[str]] = {}
    for path in files.ending(".txt"):
        if _REQUIREMENT_FILE.fullmatch(path) and is_manifest(path):
            _read_requirements(files, path, requirement_files)

    # Applications often have a [project] table and a layout that no build backend accepts.
    has_source = bool(files.starting("src/"))
    is_package = (
        files.has("setup.py")
        or ("build-system" in pyproject and bool(project or poetry or "metadata" in setup_cfg))
        or (bool(project) and (has_source or bool(table(pyproject, "tool", "setuptools"))))
    )
    return Declarations(
        is_package=is_package,
        runtime=[
            *strings(project.get("dependencies")),
            *(name for name in table(poetry, "dependencies") if name != "python"),
            *strings(table(setup_cfg, "options").get("install_requires")),
            *strings(setup_py.get("install_requires")),
        ],
        extras={str(name): strings(lines) for name, lines in extras.items()},
        groups={name: _expand_group(groups, name, set()) for name in groups},
        poetry_groups=poetry_groups,
        requirement_files=requirement_files,
        tox=[line for line in map(_bare, strings(tox.get("deps"))) if name_of(line)],
        tox_extras=strings(tox.get("extras")),
    )


def _bare(line: str) -> str:
    return re.split(r"(?:^|\s)(?:#|--hash|\\$)", line)[0].strip()


def _read_requirements(files: RepositoryFiles, path: str, read: dict[str, list[str]]) -> list[str]:
    if path not in read:
        read[path] = []  # Files may include each other.
        lines = []
        for line in map(_bare, files.text(path).splitlines()):
            if include := _INCLUDE.match(line):
                other = posixpath.normpath(posixpath.join(posixpath.dirname(path), include[1]))
                if files.has(other) and len(read) < 200:
                    included = _read_requirements(files, other, read)
                    lines += [] if line.startswith(("-c", "--constraint")) else included
            elif line:
                lines.append(line)
        read[path] = list(dict.fromkeys(lines))
    return read[path]


def _expand_group(groups: Table, name: str, seen: set[str]) -> list[str]:
    entries = groups.get(name)
    if name in seen or len(seen) > 100 or not isinstance(entries, list):
        return []
    seen.add(name)
    lines = strings(entries)
    for entry in entries:
        if isinstance(included := table(entry).get("include-group"), str):
            lines += _expand_group(groups, included, seen)
    return lines


def _setup_arguments(files: RepositoryFiles) -> Table:
    """The literal arguments of setup(), read from the syntax tree and never run."""
    try:
        module = parse_python(files.text("setup.py"))
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        files.warn("setup.py", error)
        return {}
    variables = {
        target.id: statement.value
        for statement in module.body
        if isinstance(statement, ast.Assign)
        for target in statement.targets
        if isinstance(target, ast.Name)
    }

    def literal(node: ast.expr | None, depth: int = 0) -> Any:
        node = variables.get(node.id) if isinstance(node, ast.Name) else node
        if isinstance(node, ast.Constant):
            return node.value
        if isinstance(node, ast.List | ast.Tuple):
            return [item.value for item in node.elts if isinstance(item, ast.Constant)]
        if isinstance(node, ast.Dict) and depth == 0:
            pairs = zip(node.keys, node.values, strict=True)
            return {k.value: literal(v, 1) for k, v in pairs if isinstance(k, ast.Constant)}
        return None

    return {
        node.arg: literal(node.value)
        for node in ast.walk(module)
        if isinstance(node, ast.keyword)
        and node.arg in ("install_requires", "extras_require", "tests_require")
    }

"""The command that installs what a Python project's tests and linter need."""

import re
import shlex
from collections.abc import Iterable

from agents.adapters.context.files import RepositoryFiles, table
from agents.adapters.context.python.declarations import Declarations, name_of, names_of

_FOR_TESTS = {"test", "tests", "testing", "pytest", "unittest"}
_FOR_DEVELOPMENT = {"dev", "develop", "development", "local"}
_FILLER = {"", "requirements", "txt"}
_FOR_RUNNING = ("requirements.txt", "requirements/base.txt", "requirements/common.txt")


def package_manager(files: RepositoryFiles, declared: Declarations) -> str | None:
    pyproject = files.toml("pyproject.toml")
    tools = table(pyproject, "tool")
    if files.has("uv.lock") and pyproject:
        return "uv"
    backend = str(table(pyproject, "build-system").get("build-backend"))
    if "poetry" in tools or (files.has("poetry.lock") and pyproject) or "poetry" in backend:
        return "poetry"
    if "uv" in tools and ("project" in pyproject or "workspace" in table(tools, "uv")):
        return "uv"
    if declared.is_package or declared.requirement_files or "project" in pyproject:
        return "pip"
    return None


def setup_command(
    files: RepositoryFiles, declared: Declarations, manager: str | None, needs: list[str]
) -> str | None:
    """The install command. `needs` are what our own commands require, often undeclared."""
    extras, groups, poetry_groups, test_files = _choose_for_tests(declared)
    installed = [*declared.runtime, *(line for name in extras for line in declared.extras[name])]
    grouped = [line for name in groups for line in declared.groups[name]]
    installed += grouped

    if manager == "uv":
        steps = ["pip install uv", _uv_sync(files, extras, groups)]
        installed += declared.groups.get("dev", [])
    elif manager == "poetry":
        steps = ["pip install uv", *_poetry_install(files, extras, [*poetry_groups, *groups])]
        installed += [line for name in poetry_groups for line in declared.poetry_groups[name]]
    else:
        chosen = [name for name in _FOR_RUNNING if name in declared.requirement_files] + test_files
        # One run each: pip refuses to mix a file that has hashes with anything that has none.
        steps = [_pip_install(["-r", name]) for name in chosen]
        if declared.is_package:
            project = ["-e", f".[{','.join(extras)}]" if extras else "."]
            loose = grouped
        else:
            project, loose = [], installed
        if not (extras or groups or test_files):
            loose = [*loose, *declared.tox]
        installed = [*installed, *loose]
        installed += [line for name in chosen for line in declared.requirement_files[name]]
        if arguments := project + list(dict.fromkeys(filter(name_of, loose))):
            steps.append(_pip_install(arguments))

    present = names_of(installed)
    if missing := [line for line in dict.fromkeys(needs) if name_of(line) not in present]:
        steps.append(("uv " if manager == "uv" else "") + _pip_install(missing))
    return " && ".join(steps) or None


def _choose_for_tests(declared: Declarations) -> list[list[str]]:
    """The extras, groups, Poetry groups and files for tests, or else those for development."""
    kinds = (declared.extras, declared.groups, declared.poetry_groups, declared.requirement_files)
    chosen = [_named(kind, _FOR_TESTS) for kind in kinds]
    chosen[0] += [e for e in declared.tox_extras if e in declared.extras and e not in chosen[0]]
    return chosen if any(chosen) else [_named(kind, _FOR_DEVELOPMENT) for kind in kinds]


def _named(names: Iterable[str], purposes: set[str]) -> list[str]:
    """The names that say only a purpose: `requirements-test.txt`, but not `test-gpu`."""
    words = {name: set(re.split(r"[-_./]", name.lower())) - _FILLER for name in names}
    return [name for name in words if words[name] and words[name] <= purposes]


def _pip_install(arguments: list[str]) -> str:
    return shlex.join(["pip", "install", *arguments])


def _uv_sync(files: RepositoryFiles, extras: list[str], groups: list[str]) -> str:
    pyproject = files.toml("pyproject.toml")
    words = ["uv", "sync", "--inexact"]  # An exact sync would remove uv and pip themselves.
    words += ["--all-packages"] if table(pyproject, "tool", "uv", "workspace") else []
    words += [f"--extra={name}" for name in extras]
    words += [f"--group={name}" for name in groups if name in table(pyproject, "dependency-groups")]
    sync = shlex.join(words)
    # uv downloads a pinned Python from outside the package index, which not every network allows.
    return f"({sync} || {sync} --python python)" if files.has(".python-version") else sync


def _poetry_install(files: RepositoryFiles, extras: list[str], groups: list[str]) -> list[str]:
    poetry = "uv tool run poetry"  # Apart from the project, whose pins could break it.
    known = files.toml("pyproject.toml")
    known = table(known, "tool", "poetry", "group") | table(known, "dependency-groups")
    options = [f"--extras={name}" for name in extras]
    options += [f"--with={name}" for name in dict.fromkeys(groups) if name in known]
    install = f"{poetry} {shlex.join(['install', *options])}"
    if files.has("poetry.lock"):
        return [f"({poetry} check --lock || {poetry} lock)", install]
    return [install]

"""Python: pip, uv and Poetry; pytest, unittest and Django's test runner."""

import dataclasses
import glob
import posixpath
import re

from agents.adapters.context.files import RepositoryFiles, strings, table
from agents.adapters.context.findings import EVERYTHING_BELOW, Findings
from agents.adapters.context.folders import workspace_members
from agents.adapters.context.python.declarations import read_declarations
from agents.adapters.context.python.installing import package_manager, setup_command
from agents.adapters.context.python.style import find_style
from agents.adapters.context.python.suite import has_a_suite_at_the_top
from agents.adapters.context.python.testing import (
    PYTEST,
    files_with_tests,
    find_tests,
    pytest_settings,
    tests_left_out,
)
from agents.adapters.context.shell import each_whatever_fails, in_folder

_FRAMEWORKS = ("django", "flask", "fastapi", "starlette", "aiohttp", "tornado", "click", "typer")
_PROGRAMS = ("manage.py", "main.py", "app.py", "cli.py", "__main__.py", "app/main.py")
_SCRIPT = re.compile(r"= ?([\w.]{1,200}):\w")  # As in `shop = shop.cli:main`.


def detect_python(files: RepositoryFiles) -> Findings | None:
    workspace = table(files.toml("pyproject.toml"), "tool", "uv", "workspace")
    globs = strings(workspace.get("members")) + [f"!{g}" for g in strings(workspace.get("exclude"))]
    folders = workspace_members(files, "pyproject.toml", globs)
    members = {name: found for name in folders if (found := _detect_one(files.within(name), []))}
    needs = [line for _, lines in members.values() for line in lines]
    if not (top := _detect_one(files, needs)):
        return None
    return _with_members(files, top[0], {name: found[0] for name, found in members.items()})


def _with_members(files: RepositoryFiles, top: Findings, members: dict[str, Findings]) -> Findings:
    """Install a uv workspace as one, and check its members apart unless the top says how."""
    if not members:
        return top
    tests = [in_folder(name, found.test_command) for name, found in members.items()]
    if files.starting("tests/") and "pytest" in top.test_frameworks:
        tests.insert(0, f"{PYTEST} tests")
    lints = [in_folder(name, found.lint_command) for name, found in members.items()]
    is_tested_as_one = pytest_settings(files) is not None or not any(tests)
    everyone = [top, *members.values()]
    return dataclasses.replace(
        top,
        frameworks=[name for found in everyone for name in found.frameworks],
        linters=[name for found in everyone for name in found.linters],
        formatters=[name for found in everyone for name in found.formatters],
        entry_points=top.entry_points
        + [f"{name}/{path}" for name, found in members.items() for path in found.entry_points],
        test_command=top.test_command if is_tested_as_one else each_whatever_fails(tests),
        left_out=top.left_out if is_tested_as_one else [],
        lint_command=top.lint_command or each_whatever_fails(lints),
    )


def _detect_one(files: RepositoryFiles, also: list[str]) -> tuple[Findings, list[str]] | None:
    """One project's findings, and what their commands need. Set-up installs `also` as well."""
    declared = read_declarations(files)
    tests = find_tests(files, declared)
    manager = package_manager(files, declared)
    style = find_style(files, declared)
    if not (
        manager or tests.frameworks or style.linters or style.formatters or files.ending(".py")
    ):
        return None
    used = declared.runtime_names() | ({"django"} if tests.django_script else set())
    needs = [*tests.needs, *style.needs]
    # No build command: every builder fetches its backend, and later runs have no network.
    findings = Findings(
        languages=("python",),
        frameworks=[name for name in _FRAMEWORKS if name in used],
        package_managers=[manager] if manager else [],
        test_frameworks=tests.frameworks,
        linters=style.linters,
        formatters=style.formatters,
        entry_points=_entry_points(files),
        setup_command=setup_command(files, declared, manager, [*needs, *also]),
        test_command=tests.command,
        lacks_tests=not files_with_tests(files) and pytest_settings(files) is None,
        left_out=tests_left_out(files),
        lint_command=style.lint_command,
        line_length=style.line_length,
        setup_inputs=list(declared.requirement_files),
        members=EVERYTHING_BELOW
        if manager or tests.django_script
        else _sites_beside_a_suite(files),
    )
    return findings, needs


def _sites_beside_a_suite(files: RepositoryFiles) -> tuple[str, ...]:
    """The folders of Django sites whose tests count only if the declared suite runs them."""
    scripts = files.named("manage.py") if has_a_suite_at_the_top(files) else []
    return tuple(glob.escape(posixpath.dirname(script)) for script in scripts)


def _entry_points(files: RepositoryFiles) -> list[str]:
    pyproject = files.toml("pyproject.toml")
    scripts = table(pyproject, "project", "scripts") | table(pyproject, "tool", "poetry", "scripts")
    targets = [
        *scripts.values(),
        *_SCRIPT.findall(files.text("setup.py") + files.text("setup.cfg")),
    ]
    modules = [str(target).partition(":")[0].replace(".", "/") for target in targets]
    candidates = [
        f"{root}{module}{ending}"
        for module in modules
        for root in ("", "src/")
        for ending in (".py", "/__init__.py")
    ]
    packages = [path for path in files.ending("/__main__.py") if path.count("/") <= 2]
    return [path for path in (*candidates, *_PROGRAMS, *packages) if files.has(path)]

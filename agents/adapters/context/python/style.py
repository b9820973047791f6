"""The linters and formatters that a Python project configures."""

import re
import shlex
from dataclasses import dataclass

from agents.adapters.context.files import RepositoryFiles, column_count, table
from agents.adapters.context.make import programs_for_checks
from agents.adapters.context.python.declarations import Declarations, name_of, names_of
from agents.adapters.context.python.tox import commands_of

# The others need arguments that only the project knows. Ruff's settings can turn fixing on.
_COMMANDS = {"ruff": "ruff check --no-fix .", "flake8": "flake8"}
_PRE_COMMIT = ".pre-commit-config.yaml"


@dataclass(frozen=True)
class Style:
    linters: list[str]
    formatters: list[str]
    lint_command: str | None
    needs: list[str]
    line_length: int | None


def find_style(files: RepositoryFiles, declared: Declarations) -> Style:
    tools = table(files.toml("pyproject.toml"), "tool")
    sections = files.ini("tox.ini") | files.ini("setup.cfg") | files.ini(".flake8")
    ruff = files.toml(".ruff.toml") or files.toml("ruff.toml") or table(tools, "ruff")
    pre_commit = files.text(_PRE_COMMIT)
    hooks = set(re.findall(r"^[ -]*id: *['\"]?([\w-]+)", pre_commit, re.MULTILINE))
    in_tox = [commands_of(sections[name]) for name in sections if name.startswith("testenv")]
    flake8 = next((words for listed in in_tox for words in listed if words[0] == "flake8"), None)
    hooks |= {"flake8"} if flake8 else set()
    commands = _COMMANDS | ({"flake8": shlex.join(flake8)} if flake8 else {})
    hooks |= programs_for_checks(files) & set(_COMMANDS)
    configured = {*tools, *sections, *hooks}
    for name, signs in {
        "ruff": ("ruff.toml", ".ruff.toml"),
        "pylint": (".pylintrc", "pylintrc"),
        "mypy": ("mypy.ini", ".mypy.ini"),
        "isort": (".isort.cfg",),
    }.items():
        if files.has(*signs) or f"{name}-check" in hooks:
            configured.add(name)

    used = configured | names_of(declared.everything())
    linters = [name for name in ("ruff", "flake8", "pylint", "mypy") if name in used]
    formatters = ["ruff"] if "format" in ruff or "ruff-format" in hooks else []
    formatters += [name for name in ("black", "yapf", "autopep8", "isort") if name in used]
    # flake8 does not read pyproject.toml, so with settings only there it would judge by others.
    runnable = ["ruff"] * ("ruff" in configured) + ["flake8"] * ("flake8" in {*sections, *hooks})
    pylint = files.ini(".pylintrc") or files.ini("pylintrc") or table(tools, "pylint")
    lengths = (
        ruff.get("line-length"),
        table(tools, "black").get("line-length"),
        table(sections, "flake8").get("max-line-length"),
        table(sections, "flake8").get("max_line_length"),
        table(sections, "pycodestyle").get("max-line-length"),
        table(tools, "flake8").get("max-line-length"),
        *(table(section).get("max-line-length") for section in pylint.values()),
        table(tools, "isort").get("line_length"),
        88 if {"ruff", "black"} & set(formatters) else None,  # The default of both.
    )
    return Style(
        linters=linters,
        formatters=formatters,
        lint_command=commands[runnable[0]] if runnable else None,
        needs=[_requirement(runnable[0], declared, pre_commit)] if runnable else [],
        line_length=next(filter(None, map(column_count, lengths)), None),
    )


def _requirement(linter: str, declared: Declarations, pre_commit: str) -> str:
    """The linter in the project's own version. A newer one would fault untouched code."""
    for line in declared.everything():
        if name_of(line) == linter and line.lower() != linter:
            return line
    pin = rf"/{linter}(?:-pre-commit)?(?:\.git)?['\"]?\s+rev:[^\n]*?[ '\"]v?(\d+\.\d+\.\d+)\b"
    version = re.search(pin, pre_commit)
    return f"{linter}=={version[1]}" if version else linter

"""The command that runs an instance's tests, and makes its runner name each one."""

import posixpath
import re
import shlex
from collections.abc import Collection, Sequence

from agents.adapters.context.loader import RepositoryContext
from research.suites.grading import is_pytest_id, parts_of

_COMPOUND = re.compile(r"[;&|()<>\n`]")
_PYTHON_TEST = re.compile(r"(?:^|/)(?:test[^/]*|[^/]*_test)\.py$")
_SCRIPT_TEST = re.compile(r"(?:[._-](?:test|spec)|(?:^|/)__tests__/[^/]+)\.[cm]?[jt]sx?$")
_NAMES_EACH_TEST = {"jest": "--verbose", "vitest": "--reporter=verbose"}
_NODE_COMMAND = re.compile(r"\b(?:jest|vitest|npm|pnpm|yarn)\b")


def choose_command(
    own: str | None,
    context: RepositoryContext,
    tests: Sequence[str],
    hidden: Collection[str],
    files: Collection[str],
) -> str:
    """The test command, or "" if none is known. `hidden` are the test patch's `files`."""
    command = own or context.test_command or _from_ids(tests, files)
    if _COMPOUND.search(command):  # There is no telling which part would take the arguments.
        return command
    runner = next((name for name in context.test_frameworks if name in _NAMES_EACH_TEST), "")
    if runner and _NODE_COMMAND.search(command):
        # Jest's ids need not say which file they are in.
        aims = [] if own or tests else [path for path in hidden if _SCRIPT_TEST.search(path)]
        options = [] if _NAMES_EACH_TEST[runner] in command else [_NAMES_EACH_TEST[runner]]
        if command.startswith("npm ") and " -- " not in command and options + aims:
            options.insert(0, "--")
        return _extended(command, options + aims)
    if own:
        return command
    if re.search(r"\bpytest\b", command):
        named = {test.partition("::")[0] for test in tests}
        aims = sorted(named) if named and named <= {*files} else _python_files(tests, hidden, files)
        return _extended(command, [path for path in aims if path not in command.split()])
    if command.endswith("runtests.py") and tests:
        labels = (_module(path, "tests") for path in _python_files(tests, hidden, files))
        return _extended(command, list(labels))
    return command


def _from_ids(tests: Sequence[str], files: Collection[str]) -> str:
    if any(map(is_pytest_id, tests)):
        return "python -m pytest"
    return "python -m unittest discover" if any(map(_PYTHON_TEST.search, files)) else ""


def _python_files(
    tests: Sequence[str], hidden: Collection[str], files: Collection[str]
) -> list[str]:
    """Python test files that the test patch or an id names. Empty means the whole suite."""
    modules = {".".join(parts_of(test)[:-depth]) for test in tests for depth in (1, 2)}
    return sorted(
        path
        for path in filter(_PYTHON_TEST.search, files)
        if path in hidden or modules & {_module(path), _module(path, "tests")}
    )


def _module(path: str, top: str = ".") -> str:
    return posixpath.splitext(path.removeprefix(f"{top}/"))[0].replace("/", ".")


def _extended(command: str, arguments: list[str]) -> str:
    words = (f"./{word}" if word.startswith("-") and "." in word else word for word in arguments)
    return f"{command} {shlex.join(words)}".rstrip()

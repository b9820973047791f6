"""Writes down each test's result as pytest or unittest decides it, so that no output is believed.

Python imports a module of this name as it starts, before any code of the repository. The word
PYTEST_DONT_REWRITE keeps pytest from warning that its plugin is already imported.
"""

import json
import os
from os import write
from typing import Any

_RESULTS = os.environ.get("DAEDALUS_TEST_RESULTS")
_UNITTEST = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "xfailed",
    "addUnexpectedSuccess": "failed",
    "addSubTest": "failed",
}
_encode = json.JSONEncoder().encode
_runners: "dict[str, str]" = {}  # Each with the folder at which its ids start.


def _record(name: str, status: str, alias: str) -> None:
    write(_file, (_encode([name, status, alias]) + "\n").encode())


def _begin(runner: str, root: str = "") -> None:
    """Begin recording. Runners that the tests themselves start from here on are not recorded."""
    _runners[runner] = root
    os.environ.pop("DAEDALUS_TEST_RESULTS", None)
    os.environ.pop("PYTEST_ADDOPTS", None)
    others = [name for name in os.environ.pop("PYTEST_PLUGINS", "").split(",") if name != __name__]
    if any(others):
        os.environ["PYTEST_PLUGINS"] = ",".join(others)


def pytest_configure(config: Any) -> None:
    _begin("pytest", os.path.relpath(str(getattr(config, "rootpath", None) or config.rootdir)))


def pytest_runtest_logreport(report: Any) -> None:
    # An id starts at the folder of pytest's settings, but is printed from the current one.
    path, separator, name = report.nodeid.partition("::")
    printed = os.path.normpath(os.path.join(_runners["pytest"], path)) + separator + name
    if report.failed:
        _record(report.nodeid, "failed", printed)
    elif report.skipped:
        _record(report.nodeid, "xfailed" if hasattr(report, "wasxfail") else "skipped", printed)
    elif report.passed and report.when == "call" and not hasattr(report, "context"):  # A subtest.
        _record(report.nodeid, "passed", printed)


def _listen(results: type, method: str, status: str) -> None:
    original = getattr(results, method)

    def listening(self: Any, test: Any, *details: Any, **named: Any) -> Any:
        if "pytest" not in _runners:
            _begin("unittest")
            is_good_subtest = method == "addSubTest" and details[1:] == (None,)
            # The loader reports a module that cannot be imported as a test of its own.
            if not is_good_subtest and type(test).__module__ != "unittest.loader":
                _record(test.id(), status, test.shortDescription() or "")
        return original(self, test, *details, **named)

    setattr(results, method, listening)


def _start() -> None:
    import unittest

    plugins = [name for name in os.environ.get("PYTEST_PLUGINS", "").split(",") if name]
    os.environ["PYTEST_PLUGINS"] = ",".join(sorted({*plugins, __name__}))
    for method, status in _UNITTEST.items():
        _listen(unittest.TestResult, method, status)


if _RESULTS:
    _file = os.open(_RESULTS, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)
    _start()

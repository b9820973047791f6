"""SWE-bench's rules for whether a run resolves an instance."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping

from research.suites.reports import Report

MISSING = "missing"
PASSING = ("passed", "xfailed")
_WORST_FIRST = ("failed", "skipped", "xfailed", "passed")
_UNITTEST_ID = re.compile(r"(\w+) \(([\w.]+)\)")
_MOST_NAMED = 3


def look_up(tests: Iterable[str], report: Report) -> dict[str, str]:
    """Each test's status. Where an id fits several results, the worst one counts."""
    by_last_part = defaultdict(list)
    for name in report.statuses:
        parts = parts_of(name)
        by_last_part[parts[-1]].append((name, parts))

    def fitting(test: str) -> list[str]:
        if test in report.statuses:
            return [test]
        if test in report.by_alias:
            return report.by_alias[test]
        if test.count("[") > test.count("]"):  # Cut at a space in its parameters.
            return [name for name in report.statuses if name.startswith(test)]
        # Runners spell one test in several ways, but pytest in only one.
        wanted = parts_of(test)
        return [
            name
            for name, parts in by_last_part[wanted[-1]]
            if parts[-len(wanted) :] == wanted[-len(parts) :]
            and not (is_pytest_id(test) and is_pytest_id(name))
        ]

    return {
        test: min(map(report.statuses.__getitem__, fitting(test)), key=_rank, default=MISSING)
        for test in tests
    }


def objection(fail_to_pass: Mapping[str, str], pass_to_pass: Mapping[str, str]) -> str:
    """Why these results do not resolve the instance. Empty if they do."""
    sentences = []
    for column, results, good in (
        ("FAIL_TO_PASS", fail_to_pass, PASSING),
        ("PASS_TO_PASS", pass_to_pass, (*PASSING, "skipped")),
    ):
        if bad := [f"{test} ({status})" for test, status in results.items() if status not in good]:
            named = ", ".join(bad[:_MOST_NAMED]) + (" and more" if bad[_MOST_NAMED:] else "")
            sentences.append(f"{len(bad)} of {len(results)} in {column} did not pass: {named}.")
    return " ".join(sentences)


def is_pytest_id(test: str) -> bool:
    return ".py::" in test


def parts_of(test: str) -> list[str]:
    """A test id's parts from the outside in: folders, module, class and function."""
    test = test.replace("__main__.", "", 1)  # A file that is run as a script has lost its name.
    if found := _UNITTEST_ID.fullmatch(test):
        return [*found[2].removesuffix(f".{found[1]}").split("."), found[1]]
    name, bracket, parameters = test.removesuffix("()").partition("[")
    if " " in name:
        return test.split(" > ")
    parts = re.split(r"\.py::|::|[./#]" if is_pytest_id(name) else r"::|[.#]", name)
    return [*parts[:-1], parts[-1] + bracket + parameters]


def _rank(status: str) -> int:
    return _WORST_FIRST.index(status)

"""Each test's result, from the recorder's file, a runner's output or JUnit XML."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from agents.flow.evidence.results import go_output, junit_cases
from agents.text.cleaning import storable

# Of two results under one name, the earlier in this list stands.
STATUSES = ("failed", "passed", "xfailed", "skipped")
_MOST_TESTS = 200_000
_LONGEST_LINE = 2000

_WORDS = {
    "failed": "FAILED ERROR FAIL unexpected not \u2715 \u00d7 \u2716",
    "passed": "PASSED XPASS PASS ok \u2713 \u2714",
    "xfailed": "XFAIL expected",
    "skipped": "SKIPPED SKIP skipped ignored \u25cb \u2193",
}
_STATUS = {word: status for status, words in _WORDS.items() for word in words.split()}
_PYTEST = "PASSED|FAILED|ERROR|XFAIL|XPASS|SKIPPED"
_FORMS = [
    re.compile(form)
    for form in (
        rf"(?P<word>{_PYTEST}) (?P<name>\S+?::[^\s\[]+(?:\[.*?\])?)(?: .*)?",
        rf"(?P<name>\S+?::.+?) (?P<word>{_PYTEST})(?: \(.*\))?(?: +\[ *\d+%\])?",
        r"\s*--- (?P<word>PASS|FAIL|SKIP): (?P<name>\S+).*",
        r"test (?P<name>.+?)(?: \(line \d+\))?(?: - should panic)? \.\.\. "
        r"(?P<word>ok|FAILED|ignored)(?:, .*)?",
        r"(?P<name>.+?) \.\.\. (?P<word>ok|FAIL|ERROR|skipped|expected|unexpected)(?: .*)?",
        r"\s*ok \d+ (?:- )?(?P<name>.+?) # (?P<word>SKIP).*",
        r"\s*(?P<word>ok|not)(?: ok)? \d+ (?:- )?(?P<name>.+?)(?: # time=\S+)?",
        r"\s*(?P<word>[\u2713\u2714\u2715\u00d7\u2716\u2193]|\u25cb(?= skipped))(?: skipped)? "
        r"(?P<name>(?!failing tests:).+?)(?: \(?[\d.]+ ?m?s\)?)?",
    )
]
_JEST_FILE = re.compile(r"(?:PASS|FAIL) (?:\S+ )?(?:\./)?(\S+\.[cm]?[jt]sx?)(?: \(.*\))?")
_ANY_FAILURE = re.compile(r"\s*(?:FAIL|ERROR|\d+ failing)")


@dataclass
class Report:
    statuses: dict[str, str] = field(default_factory=dict)
    # The names by what a runner prints in their place, such as a docstring's first line.
    by_alias: dict[str, list[str]] = field(default_factory=dict)

    def add(self, name: str, status: str, alias: str = "") -> None:
        if len(self.statuses) < _MOST_TESTS:
            name = storable(name)
            self.statuses[name] = min(status, self.statuses.get(name, status), key=STATUSES.index)
            if alias not in ("", name):
                self.by_alias.setdefault(alias, []).append(name)

    def having(self, status: str) -> set[str]:
        return {name for name, own in self.statuses.items() if own == status}


def read_records(records: bytes) -> Report:
    """Read the recorder's file. The tests could write to it, so any line may be nonsense."""
    report = Report()
    for line in records.splitlines():
        with suppress(ValueError, RecursionError):
            match json.loads(line):
                case [str(name), str(status), str(alias)] if status in STATUSES:
                    report.add(name, status, alias)
    return report


def read_junit(files: Iterable[bytes]) -> Report:
    report = Report()
    for name, status in junit_cases(files):
        report.add(name, status)
    return report


class OutputReader:
    """Reads output as it streams, since what is kept of a long one lacks its middle."""

    def __init__(self) -> None:
        self._report = Report()
        self._unfinished = ""
        self._admits_failure = False
        self._headings: list[str] = []  # Jest's file, then one `describe` for each indent.

    def read(self, text: str) -> None:
        *lines, unfinished = (self._unfinished + text).split("\n")
        self._unfinished = unfinished[:_LONGEST_LINE]
        for line in lines:
            self._read_line(line[:_LONGEST_LINE].rstrip())

    def report(self, exit_code: int) -> Report:
        """The results read so far. Output that shows no failure is ignored if the run failed."""
        self.read("\n")
        is_honest = exit_code == 0 or self._admits_failure or self._report.having("failed")
        return self._report if is_honest else Report()

    def _read_line(self, line: str) -> None:
        line = go_output(line)
        self._admits_failure |= bool(_ANY_FAILURE.match(line))
        depth = (len(line) - len(line.lstrip())) // 2
        if file := _JEST_FILE.fullmatch(line):
            self._headings = [file[1]]
        elif found := next(filter(None, (form.fullmatch(line) for form in _FORMS)), None):
            name = " > ".join([*self._headings[:depth], found["name"]])
            self._report.add(name, _STATUS[found["word"]])
        elif self._headings:
            self._headings = [*self._headings[:depth], line.strip()] if depth else []

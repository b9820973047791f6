"""What a test, lint or build command reported, read from its output or its JUnit XML."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from xml.etree import ElementTree

from agents.flow.evidence.causes import CausesReader, as_cause, is_something_missing
from agents.flow.evidence.complaints import ComplaintsReader
from agents.text.decoding import decoded
from agents.text.safe_xml import parse_xml

MOST_NAMES = 10_000
_LONGEST_LINE = 500

_FAILURE = re.compile(
    r"""(?:
        (?:FAILED|ERROR)\ (?P<pytest>\S+?\.\w+(?:::(?:[^\[]*?|.*?\]))?)(?:\ -\ .*)?
      | (?:FAIL:\ |ERROR:\ (?=\S+\ \([\w.]+\)))(?P<unittest>.+)
      | \s*not\ ok\ \d+\ (?:-\ )?(?P<tap>(?!.*\#\ TODO).+?)(?:\ \#\ time=\S+)?
      | \s*[\u25cf\u2716]\ (?P<jest_or_node>(?!Console$|failing\ tests:).+?)(?:\ \([\d.]+\ ?m?s\))?
      | FAIL\t(?P<go_package>\S+\ \[\w+\ failed\])
      | \ FAIL\ \ (?P<vitest>.+)
      | (?:Failure|Error):\ (?P<test_unit>test[_:].*?\([\w:]+\))(?::.*)?
      | \s+\d+\)\ (?P<mocha_or_rspec>(?!(?:Failure|Error|Skipped):$).+)
      | \s*---\ FAIL:\ (?P<go>\S+).*
      | test\ (?P<cargo>.+?)(?:\ \(line\ \d+\))?\ \.\.\.\ FAILED
      | (?P<minitest>[A-Z][\w:]*\#test_.*?)(?:\ \[\S+:\d+\])?:
    )""",
    re.VERBOSE,
)
# Lines that end a run with figures such as "3 passed".
_TOTALS = re.compile(
    r"""=*\ ?(?:\d+\ [a-z ]+,\ )*\d+\ [a-z ]+\ in\ [\d.]+s.*    # pytest
      | \s*Tests:?\ +\d+\ \w+.*                                 # jest, vitest
      | \s*\d+\ (?:passing|failing|pending)(?:\ \(\w+\))?               # mocha
      | test\ result:\ .*                                       # cargo
      | \d+\ (?:examples?|runs|tests),\ \d+\ .*                 # rspec, minitest, test-unit
    """,
    re.VERBOSE,
)
_NODE_TOTAL = re.compile(r"[#\u2139] (pass|fail|skipped) (\d{1,9})")
_UNITTEST_RAN = re.compile(r"Ran (\d{1,9}) tests? in [\d.]+s")
_UNITTEST_VERDICT = re.compile(r"(?:OK|FAILED) \(((?:[a-z ]+=\d{1,9},? ?)+)\)")
_NO_TESTS = re.compile(r"=* ?no tests ran in .*|No test(?:s| files) found.*|\?\s+\S+\s+\[no test.*")
_GO_PACKAGE = re.compile(r"(?:ok  |FAIL)\t\S+\s+(?:[\d.]+s|\(cached\))(?!.*no tests to run).*")
# Jest and mocha name each failure a second time from here on.
_RECAP = re.compile(r"Summary of all failing tests|\s*\d+ failing")
_RECAPPED = ("jest_or_node", "mocha_or_rspec")
_CUT_SHORT = re.compile(r"!+ (?:stopping after|Interrupted:|xdist\S+Interrupted).*")
_FAILED_LINE = re.compile(r"\[Exit code \d+ from: (.*)\]")  # As syntax/every_line.py reports it.
# What runners call a failure that kept a whole file, class or package of tests from running.
_NEVER_BEGAN = re.compile(
    r"""\S+\.(py|[cm]?[jt]sx?)(\ \[.*\])? | .*_FailedTest.* | .*failed(\ to\ run|\])
      | setUp(Class|Module)\ .* | "before\ \w+"\ hook.*""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Results:
    exit_code: int
    failed: dict[str, int] = field(default_factory=dict)  # Counted: tests may share a name.
    failed_count: int = 0  # As the runner's own total says.
    passed_count: int | None = None  # None if the runner does not say.
    complaints: dict[str, int] = field(default_factory=dict)  # From a linter, without line numbers.
    cut_short: bool = False
    causes: dict[str, str] = field(default_factory=dict)  # By test, where the output gives one.
    unrun: list[str] = field(default_factory=list)  # The failed tests that could not even run.
    failed_lines: dict[str, int] = field(default_factory=dict)  # Lines of the command that failed.
    skipped_count: int = 0
    hushed_count: int = 0  # Failures by the runner's total, in a run that exited with 0.
    not_rebuilt: list[str] = field(default_factory=list)  # What the run used as set-up built it.


class ResultsReader:
    """Reads output as it streams, since what is kept of a long one lacks its middle."""

    def __init__(self) -> None:
        self._unfinished = ""
        self._failed: Counter[str] = Counter()
        self._failed_lines: Counter[str] = Counter()
        self._not_set_up: set[str] = set()
        self._complaints = ComplaintsReader()
        self._causes = CausesReader()
        self._totals: Counter[str] = Counter()
        self._signs: set[str] = set()

    def read(self, text: str) -> None:
        *lines, unfinished = (self._unfinished + text).split("\n")
        self._unfinished = unfinished[:_LONGEST_LINE]
        if len(self._failed) + len(self._failed_lines) <= MOST_NAMES:
            for line in lines:
                self._read_line(line[:_LONGEST_LINE].rstrip())

    def results(self, exit_code: int) -> Results:
        self.read("\n")
        passed = max(self._totals["passed"], 0) if "passed" in self._totals else None
        if passed is None and "no tests" in self._signs and "some tests" not in self._signs:
            passed = 0
        skipped = self._totals["skipped"]
        if exit_code == 0:  # Then whatever looks like a failure is likely a test's own output.
            hushed = self._totals["failed"]
            return Results(0, passed_count=passed, skipped_count=skipped, hushed_count=hushed)
        causes = {name: why for name, why in self._causes.causes.items() if name in self._failed}
        return Results(
            exit_code,
            failed=dict(self._failed),
            failed_count=self._totals["failed"],
            passed_count=passed,
            complaints=self._complaints.complaints,
            cut_short="cut short" in self._signs,
            causes=causes,
            unrun=sorted({*self._not_set_up, *_unrun(self._failed, causes)}),
            failed_lines=dict(self._failed_lines),
            skipped_count=skipped,
        )

    def _read_line(self, line: str) -> None:
        line = go_output(line)
        if _RECAP.fullmatch(line) and self._failed:
            self._signs.add("recap")
        elif line.startswith(("> ", "Tests: ")):  # npm starts its next script, or jest ends.
            self._signs.discard("recap")
        if _TOTALS.fullmatch(line):
            self._causes.end()
            self._count(
                {word: int(n) for n, word in re.findall(r"\b(\d{1,9}) ([a-z]+?)s?\b", line)}
            )
        elif match := _NODE_TOTAL.fullmatch(line):
            self._totals[f"{match[1].removesuffix('ed')}ed"] += int(match[2])
        elif match := _UNITTEST_RAN.fullmatch(line):
            self._causes.end()
            self._totals["passed"] += int(match[1])
        elif match := _UNITTEST_VERDICT.fullmatch(line):
            figures = {word: int(n) for word, n in re.findall(r"(\w[\w ]*)=(\d+)", match[1])}
            self._totals["passed"] -= sum(figures.values())
            self._totals["failed"] += figures.get("failures", 0) + figures.get("errors", 0)
            self._totals["skipped"] += figures.get("skipped", 0)
        elif match := _FAILURE.fullmatch(line):
            self._read_failure(match)
        elif match := _FAILED_LINE.fullmatch(line):
            self._failed_lines[match[1]] += 1
        elif _NO_TESTS.fullmatch(line):
            self._signs.add("no tests")
        elif _GO_PACKAGE.fullmatch(line):
            self._signs.add("some tests")
        elif _CUT_SHORT.fullmatch(line):
            self._signs.add("cut short")
        else:
            self._causes.read_line(line)
            self._complaints.read_line(line)
            if "recap" in self._signs and (name := line.strip().removesuffix(":")) in self._failed:
                self._causes.begin(name)  # Mocha's heading ends with the test's name.

    def _read_failure(self, match: re.Match[str]) -> None:
        line, name, runner = match[0], match[match.lastindex or 0], match.lastgroup
        is_recap = "recap" in self._signs and runner in _RECAPPED
        if not is_recap:
            self._failed[name] += 1
        if runner == "pytest":
            if cause := line[match.end(runner) :].removeprefix(" - "):
                self._causes.note(name, cause)
            if line.startswith("ERROR"):
                self._not_set_up.add(name)
        elif runner != "cargo":
            self._causes.begin(name.removesuffix(":"), last_counts=runner == "unittest")

    def _count(self, figures: dict[str, int]) -> None:
        def total(*words: str) -> int:
            return sum(figures.get(word, 0) for word in words)

        failed = total("failed", "failing", "failure", "error")
        passed = total("passed", "passing")
        if ran := total("example", "run", "test"):
            passed = ran - failed - total("pending", "skip", "omission")
        self._totals["passed"] += passed
        self._totals["failed"] += failed
        self._totals["skipped"] += total("skipped", "skip", "pending", "ignored")


def _unrun(failed: Iterable[str], causes: dict[str, str]) -> list[str]:
    return [
        name
        for name in failed
        if _NEVER_BEGAN.fullmatch(name) or is_something_missing(causes.get(name, ""))
    ]


def go_output(line: str) -> str:
    """Unwrap a line of `go test -json`. Any other line stays as it is."""
    if not line.startswith(('{"Time":', '{"Action":')):
        return line
    with suppress(ValueError):
        return str(json.loads(line).get("Output", "")).rstrip()
    return ""


def with_junit(results: Results, reports: Iterable[bytes]) -> Results:
    """Add the tests of JUnit reports, for runners whose output names none, such as Maven."""
    if not (cases := [case for report in reports for case in _test_cases(report)]):
        return results
    statuses = Counter(map(_status, cases))
    red = [case for case in cases if _status(case) == "failed" and results.exit_code]
    failed = Counter(map(_name, red))
    causes = {_name(case): cause for case in red if (cause := _cause(case))}
    return replace(
        results,
        failed=dict(failed),
        failed_count=failed.total(),
        passed_count=statuses["passed"],
        skipped_count=statuses["skipped"],
        hushed_count=statuses["failed"] - len(red),
        causes=causes,
        unrun=_unrun(failed, causes),
    )


def junit_cases(reports: Iterable[bytes]) -> Iterator[tuple[str, str]]:
    """Each test's name, and whether it passed, failed or was skipped."""
    return ((_name(case), _status(case)) for report in reports for case in _test_cases(report))


def _name(case: ElementTree.Element) -> str:
    return ".".join(filter(None, (case.get("classname"), case.get("name"))))[:_LONGEST_LINE]


def _status(case: ElementTree.Element) -> str:
    parts = {child.tag for child in case}
    return (
        "failed" if parts & {"failure", "error"} else "skipped" if "skipped" in parts else "passed"
    )


def _cause(case: ElementTree.Element) -> str:
    fault = next(child for child in case if child.tag in ("failure", "error"))
    return as_cause(": ".join(filter(None, (fault.get("type"), fault.get("message")))))


def _test_cases(report: bytes) -> list[ElementTree.Element]:
    try:
        root = parse_xml(decoded(report).text)
    except ValueError:
        return []
    return list(root.iter("testcase")) if root.tag in ("testsuite", "testsuites") else []

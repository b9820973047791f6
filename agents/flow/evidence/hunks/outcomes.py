"""What one run of the tests says about a mutant: which tests failed, or that it merely broke."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from agents.flow.evidence.complaints import without_chance
from agents.flow.evidence.results import Results

WHOLE_COMMAND = "the test command"  # Stands for the tests of a runner that names none.

_LONGEST_LINE = 500
_MOST_ERRORS = 50
# An error as a runner reports it, and not as the source lines of a traceback mention it.
_UNDEFINED = re.compile(
    r"(?:NameError|UnboundLocalError|ReferenceError|ImportError|ModuleNotFoundError|SyntaxError"
    r"|IndentationError|NoClassDefFoundError|NoSuchMethodError)(?::|'$)"
    r"|Cannot find module|error TS\d+|Call to undefined"
)
# These mean a broken mutant only if they name something that the change brought or took away.
_MISUSED = re.compile(
    r"(?:has no attribute|undefined method) (?P<member>\S+)"
    r"|(?P<called>\S+) is not a (?:function|constructor)"
    r"|(?P<function>\S+)\(\) (?:got an unexpected|got multiple|takes|missing \d)"
)
_ASSERTION = re.compile(r"AssertionError|[Aa]ssertion.* failed")
_ERROR = re.compile(r"error|panic|not found|undefined|cannot", re.IGNORECASE)
# Linters that run as tests object to the mutant's looks.
_LINTER = re.compile(r"::(?:flake-?8|ruff|mypy|black|pylint|pycodestyle)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Outcome:
    mutant: str  # Its key.
    seconds: float = 0
    exit_code: int = 0
    failed: list[str] = field(default_factory=list)
    unloaded: list[str] = field(default_factory=list)  # Tests or files that never began.
    errors: list[str] = field(default_factory=list)  # Of names that are not there.
    total: int | None = None  # How many tests ran, if the runner says.
    timed_out: bool = False
    cut_short: bool = False
    not_rebuilt: list[str] = field(default_factory=list)  # As in Results, for the first run.


class OutcomeReader:
    """Reads a run's output as it streams, for what the results of its tests do not tell."""

    def __init__(self, changed_names: Collection[str]) -> None:
        self._names = changed_names
        self._errors: set[str] = set()
        self._has_assertion = self._has_error = False

    def read(self, text: str) -> None:
        for line in (each[:_LONGEST_LINE].strip() for each in text.splitlines()):
            self._has_assertion |= bool(_ASSERTION.search(line))
            self._has_error |= bool(_ERROR.search(line))
            if len(self._errors) < _MOST_ERRORS and (error := self._missing_name(line)):
                self._errors.add(re.sub(r"\d+", "#", without_chance(error)))

    def outcome(self, mutant: str, results: Results, seconds: float, *, timed_out: bool) -> Outcome:
        # A script that asserts at its top level fails as a whole file, like one that cannot load.
        unloaded = [name for name in results.unrun if "Assert" not in results.causes.get(name, "")]
        failed = sorted(results.failed.keys() - {*unloaded})
        passed = results.passed_count
        if results.exit_code and not (results.failed or timed_out):
            says_nothing_else = passed is None and not self._has_error
            if results.failed_count or self._has_assertion or says_nothing_else:
                failed = [WHOLE_COMMAND]
        return Outcome(
            mutant,
            round(seconds, 2),
            results.exit_code,
            [name for name in failed if not _LINTER.search(name)],
            unloaded,
            sorted(self._errors),
            None if passed is None else passed + results.failed_count,
            timed_out,
            results.cut_short,
        )

    def _missing_name(self, line: str) -> str:
        if found := _UNDEFINED.search(line):
            return line[found.start() :]
        found = _MISUSED.search(line)
        words = re.findall(r"[\w$]+", found[found.lastindex or 0]) if found else []
        return found[0] if found and words and words[-1] in self._names else ""

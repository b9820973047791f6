"""Why each test failed, so that an old failure cannot stand in for a new one of the same test."""

import re

from agents.flow.evidence.complaints import without_chance

_LONGEST_CAUSE = 200
_MOST_CAUSES = 10_000
_EXCEPTION = re.compile(r"(?:[\w.]+(?:\.|::))?(\w*(?:Error|Exception))\b")
_CAUSE = re.compile(
    r"""(?:E\ |\s*\w+_test\.go:\d+:)\s*(?P<after_a_prefix>[^\s|].*)
      | \s*(?P<whole>
            (?:[\w.]+(?:\.|::))?\w*(?:Error|Exception)(?:\ \[\w+\])?(?::.*)?
          | (?:expect\(|Expected\b|Failure/Error:|Cannot\ find\ |assertion\b|called\ `).*
        )""",
    re.VERBOSE,
)
# pytest and cargo explain a failure apart from where they list it.
_SECTION = re.compile(r"_+ ERROR collecting (\S+) _+|---- (.+) stdout ----")
_TAP_FIELD = re.compile(r"\s+(error|name): ['\"](.*)['\"]")
# Node prints what kept a file from loading before it names the file.
_LOAD_ERROR = re.compile(r"(?:# )?(\w*Error(?: \[\w+\])?: .*)")
_SCRIPT = re.compile(r"\S+\.[cm]?[jt]s")
_END_OF_SECTION = re.compile(r"_{3,} .* _{3,}|={3,}.*")
_MISSING = re.compile(
    r"ModuleNotFoundError|ImportError|LoadError|NoClassDefFound|Cannot find (?:module|package)"
    r"|Connection ?refused|ECONNREFUSED",
    re.IGNORECASE,
)


class CausesReader:
    def __init__(self) -> None:
        self.causes: dict[str, str] = {}
        self._test = self._load_error = ""
        self._last_counts = False

    def begin(self, test: str, *, last_counts: bool = False) -> None:
        """The next lines are about `test`. In a Python traceback, the last error is the cause."""
        if self._load_error and _SCRIPT.fullmatch(test):
            self.note(test, self._load_error)
        self._load_error = ""
        self._test = "" if test in self.causes or len(self.causes) > _MOST_CAUSES else test
        self._last_counts = last_counts

    def end(self) -> None:
        self._test = ""

    def note(self, test: str, cause: str) -> None:
        self.causes[test] = as_cause(cause)

    def read_line(self, line: str) -> None:
        if section := _SECTION.fullmatch(line):
            self.begin(section[1] or section[2], last_counts=bool(section[1]))
        elif not self._test:
            if error := _LOAD_ERROR.fullmatch(line):
                self._load_error = error[1]
        elif _END_OF_SECTION.fullmatch(line) or (line.strip() == "..." and not self._last_counts):
            self.end()
        elif field := _TAP_FIELD.fullmatch(line):  # The message comes first, then the name.
            self.note(self._test, ": ".join(filter(None, [field[2], self.causes.get(self._test)])))
        elif found := _CAUSE.fullmatch(line):
            cause = found["after_a_prefix"] or found["whole"]
            if not self._last_counts:
                self.note(self._test, cause)
                self.end()
            elif _EXCEPTION.match(cause):
                self.note(self._test, cause)


def as_cause(text: str) -> str:
    text = re.sub(r"(?<=line )\d+|(?<=\w:)\d+\b", "#", text[: 2 * _LONGEST_CAUSE])
    return without_chance(text)[:_LONGEST_CAUSE]


def kind_of(cause: str) -> str:
    """The name of the exception in a cause. A cause that names none is a failed assertion."""
    found = _EXCEPTION.match(cause)
    return found[1] if found else "AssertionError"


def is_something_missing(cause: str) -> bool:
    """Whether a missing package or service kept the test from reaching the code."""
    return bool(_MISSING.search(cause))

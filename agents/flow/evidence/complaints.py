"""What a linter, a compiler or any other failed command objects to, in words that stay the same
when code only moves."""

import re
from collections import Counter

_MOST_LINES = 10_000  # With more complaints than this, nothing is excused.

_PLACE = re.compile(r"\s*(?:\[\w+\] )?[^\s:(]+\.\w+(?::\[?|\()\d+")
_ARROW = re.compile(r"\s*--> (\S+?):\d+")  # Ruff and rustc give the place below the message.
_FILE = re.compile(r"[\w./@+-]+\.[A-Za-z]\w*")  # ESLint's heading, or a formatter's list.
_UNDER_FILE = re.compile(r"\s+\d+:\d+\s+(\w+)")
_SOURCE = re.compile(r"[\s\d>]*[|\u2502]|\s*(?:ok\b|PASS|[\u2713\u2714])")  # Or a passing test.
_TALLY = re.compile(
    r"\b\d+ (?:error|problem|warning|file|issue|offense|fail|test|fixable|previous|passed)"
    r"|(?:errors?|failures?|failed)[:=] ?\d",
    re.IGNORECASE,
)
_OBJECTION = re.compile(  # In lower case. With no \b in front, a long output is read far quicker.
    r"(?:error|exception|fail|fails|failed|failure|fatal|cannot|could not|not found|undefined"
    r"|missing|invalid|would reformat)\b|\[warn\]|\u2716|\u2717"
)
_CHANCE = re.compile(
    r"(?<![^\s'\"(])[^\s'\"(]*/tmp/[^/\s]+|\d{4}-\d\d-\d\dT\S+|\b(?:0x)?[0-9a-f]{7,}\b"
)
_NUMBER = re.compile(r"(?<![A-Za-z\d])\d+(?:\.\d+)?(?: ?m?s\b)?")


def without_chance(text: str) -> str:
    """The text without temporary names, times and addresses, which differ between runs."""
    return " ".join(_CHANCE.sub("*", text).split())


class ComplaintsReader:
    def __init__(self) -> None:
        self._complaints: list[str] = []
        self._other_lines: list[str] = []
        self._previous = self._file = ""

    @property
    def complaints(self) -> dict[str, int]:
        """What a failed command objects to. If no line looks like a complaint, any may be one."""
        lines = self._complaints or [line for line in self._other_lines if not _TALLY.search(line)]
        return dict(Counter(_NUMBER.sub("#", without_chance(line)) for line in lines))

    def read_line(self, line: str) -> None:
        if not line or _SOURCE.match(line) or len(self._complaints) > _MOST_LINES:
            return
        if arrow := _ARROW.match(line):
            self._complaints.append(f"{arrow[1]}: {self._previous}")
        elif under := _UNDER_FILE.match(line):
            if under[1] != "warning":
                self._complaints.append(f"{self._file}: {line[under.start(1) :]}")
        elif _FILE.fullmatch(line):
            self._file = line
            if not line.startswith("/"):
                self._complaints.append(line)
        elif _PLACE.match(line) or (_OBJECTION.search(line.lower()) and not _TALLY.search(line)):
            self._complaints.append(line)
        elif len(self._other_lines) < _MOST_LINES:
            self._other_lines.append(line)
        self._previous = line

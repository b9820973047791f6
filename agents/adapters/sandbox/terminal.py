"""Output as a terminal would leave it, so that a progress bar is one line and not thousands."""

import re
from collections.abc import Callable

_ROWS = 100  # How far up the cursor can go.
_WIDEST = 10_000  # A longer line is passed on as it comes, and cannot be redrawn.
_CONTROL = re.compile(
    r"(?P<key>[\r\n\x08])"
    r"|\x1b\[(?P<numbers>[0-9;?]{0,40})(?P<command>[A-Za-z])"
    r"|\x1b(?:\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|\([A-Z0-9]|(?P<short>[78=>]))"
)


class Terminal:
    """Passes each line to `scrolled` once it can no longer change. No write may end in the middle
    of an escape sequence."""

    def __init__(self, scrolled: Callable[[str], None]) -> None:
        self._scrolled = scrolled
        self._lines = [""]
        self._row = self._column = 0
        self._saved = (0, 0)  # A cursor's row and column.

    def write(self, text: str) -> None:
        text = text.replace("\r\n", "\n")
        is_at_end = (self._row + 1, self._column) == (len(self._lines), len(self._lines[-1]))
        if is_at_end and not any(control in text for control in "\r\x08\x1b"):
            self._append(text)
        else:
            self._interpret(text)
        if len(self._lines[-1]) > _WIDEST:
            self.flush()

    def flush(self) -> None:
        """Passes on what is still on the screen."""
        while len(self._lines) > self._row + 1 and not self._lines[-1] and not self._lines[-2]:
            self._lines.pop()
        self._scrolled("\n".join(self._lines))
        self._lines, self._row, self._column = [""], 0, 0

    def _append(self, text: str) -> None:
        """Append plain text quickly. Only its last rows are split, since only they can change."""
        self._lines = ("\n".join(self._lines) + text).rsplit("\n", _ROWS)
        self._row, self._column = len(self._lines) - 1, len(self._lines[-1])
        self._scroll()

    def _interpret(self, text: str) -> None:
        start = 0
        for control in _CONTROL.finditer(text):
            self._print(text[start : control.start()])
            start = control.end()
            self._obey(control["key"] or control["command"] or control["short"], control["numbers"])
        self._print(text[start:])

    def _print(self, text: str) -> None:
        if text:
            line, end = self._lines[self._row], self._column + len(text)
            self._lines[self._row] = line[: self._column].ljust(self._column) + text + line[end:]
            self._column = end

    def _obey(self, command: str | None, numbers: str | None) -> None:
        number = min(int(numbers), _ROWS * 2) if numbers and numbers.isdigit() else 0
        steps, row, column = number or 1, self._row, self._column
        last = len(self._lines) - 1
        match command:
            case "\n":
                self._lines += [""] * (row == last)
                self._row, self._column = row + 1, 0
                self._scroll()
            case "\r":
                self._column = 0
            case "\x08" | "D":
                self._column = max(column - steps, 0)
            case "C":
                self._column = min(column + steps, max(column, _WIDEST))
            case "G":
                self._column = steps - 1
            case "A" | "F":
                self._row, self._column = max(row - steps, 0), column if command == "A" else 0
            case "B" | "E":
                self._row, self._column = min(row + steps, last), column if command == "B" else 0
            case "7" | "s":
                self._saved = (row, column)
            case "8" | "u":
                self._row, self._column = min(self._saved[0], last), self._saved[1]
            case "K":
                line = self._lines[row]
                self._lines[row] = {0: line[:column], 1: " " * column + line[column:]}.get(
                    number, ""
                )
            case "J" if number == 0:  # Clearing the whole screen would hide what came before.
                self._lines[row:] = [self._lines[row][:column]]

    def _scroll(self) -> None:
        if len(self._lines) > _ROWS:
            self._scrolled(f"{self._lines.pop(0)}\n")
            self._row -= 1
            self._saved = (max(self._saved[0] - 1, 0), self._saved[1])


def as_shown(text: str) -> str:
    pieces: list[str] = []
    terminal = Terminal(pieces.append)
    terminal.write(text)
    terminal.flush()
    return "".join(pieces)

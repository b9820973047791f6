"""Terminal output. File names and commands come from agents, and must stay plain text."""

import sys

# Unprintable by Python's measure, but part of ordinary names: wide spaces and joiners.
_HARMLESS = "\u00a0\u202f\u3000\u200c\u200d"


def printable(text: str, keep: str = "") -> str:
    """Spell out control characters, direction marks and undecodable bytes."""
    if text.isprintable():
        return text
    return "".join(
        char if char.isprintable() or char in keep or char in _HARMLESS else _spell(char)
        for char in text
    )


def say(line: str) -> None:
    print(printable(line), flush=True)


def note(line: str) -> None:
    """Print a line to standard error, so that scripts which read the output do not get it."""
    print(f"ddl: {printable(line)}", file=sys.stderr, flush=True)


def shorten(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def first_few(names: list[str], limit: int = 3) -> str:
    rest = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest


def left_out_lines(left_out: dict[str, str]) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for path in sorted(left_out, key=lambda path: (path.count("/"), path)):
        by_reason.setdefault(left_out[path], []).append(path)
    return [f"Left out ({reason}): {first_few(paths, 8)}" for reason, paths in by_reason.items()]


def _spell(char: str) -> str:
    if "\udc80" <= char <= "\udcff":
        return f"\\x{ord(char) - 0xDC00:02x}"
    return char.encode("unicode_escape").decode()

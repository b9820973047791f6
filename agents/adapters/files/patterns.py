"""Lines in .gitignore's syntax, matched with a time limit: some take `re` for ever."""

import itertools
import re
import time
from collections.abc import Iterator
from typing import NamedTuple

import regex
from pathspec import GitIgnoreSpec

TIME_LIMIT_SECONDS = 10.0


class Deadline:
    def __init__(self) -> None:
        self._end = time.monotonic() + TIME_LIMIT_SECONDS

    def left(self) -> float:
        if (seconds := self._end - time.monotonic()) <= 0:
            raise TimeoutError
        return seconds


class _Rule(NamedTuple):
    expression: str
    verdict: bool
    folders_only: bool
    by_name: bool  # With no slash, a rule needs only the last part of a path.


class Patterns:
    """The patterns of one file. `base` is the folder that they are relative to, with its slash."""

    def __init__(self, lines: list[str], base: str = "") -> None:
        rules = [rule for line in reversed(lines) if (rule := _parse(line))]
        self._base = base
        self._for_folders = list(_merge(rules))
        self._for_files = list(_merge([rule for rule in rules if not rule.folders_only]))

    def verdict(self, path: str, is_folder: bool, deadline: Deadline) -> bool | None:
        """Whether the last pattern that matches this exact path includes it.

        None if none matches.
        """
        path, name = path[len(self._base) :], path.rpartition("/")[2]
        for pattern, verdict, by_name in self._for_folders if is_folder else self._for_files:
            if pattern.match(name if by_name else path, timeout=deadline.left()):
                return verdict
        return None


def _parse(line: str) -> _Rule | None:
    folders_only = line.rstrip().endswith("/")
    line = line.rstrip().removesuffix("/") if folders_only else line
    try:
        [parsed] = GitIgnoreSpec.from_lines([line], backend="simple").patterns
        if parsed.regex is None or parsed.include is None:
            return None
        # pathspec lets a folder's pattern match all below it. We decide level by level.
        expression = parsed.regex.pattern.replace("(?:(?P<ps_d>/)|$)", "$")
        regex.compile(expression)
    except (ValueError, re.error, regex.error):
        return None  # Git, too, skips a line that it cannot read.
    by_name = "/" not in line
    if by_name:
        expression = expression.removeprefix("^(?:.+/)?")
    return _Rule(expression, parsed.include, folders_only, by_name)


def _merge(rules: list[_Rule]) -> Iterator[tuple[regex.Pattern[str], bool, bool]]:
    """Merge adjacent rules with the same verdict into one expression, since their order is free."""
    for verdict, group in itertools.groupby(rules, lambda rule: rule.verdict):
        run = list(group)
        for by_name in (True, False):
            if expressions := [rule.expression for rule in run if rule.by_name == by_name]:
                yield regex.compile("|".join(expressions), regex.S), verdict, by_name

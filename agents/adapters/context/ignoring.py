"""The rules of .gitignore files, for a walk that does not enter ignored folders."""

import contextlib
import fnmatch
import re

from pathspec import GitIgnoreSpec

_MOST_WILDCARDS = 6  # More can make the matching of one name take minutes.


class IgnoreFile:
    def __init__(self, prefix: str, text: str) -> None:
        self._prefix = prefix
        lines = [line for line in text.splitlines() if _is_usable(line)]
        self._spec = GitIgnoreSpec.from_lines(lines)

        # Trying each rule on each file takes seconds. Most files can be ruled out at a glance.
        starts, names = [], []
        for line in lines:
            pattern = line.removeprefix("!").rstrip().rstrip("/")
            start = re.split(r"[*?[\\]", pattern.removeprefix("/"))[0]
            if "/" in pattern and start:
                starts.append(prefix + start)
            else:
                name = pattern.rpartition("/")[2]
                names.append("*" if re.search(r"\\|\[[\^[]", name) else name)
        self._starts = tuple(starts)
        self._names = re.compile("|".join(map(fnmatch.translate, names)) or "(?!)")

    def verdict(self, path: str, name: str) -> bool | None:
        if not path.startswith(self._starts) and not self._names.match(name):
            return None
        return self._spec.check_file(path.removeprefix(self._prefix)).include


def is_ignored(path: str, name: str, innermost_first: list[IgnoreFile]) -> bool:
    for file in innermost_first:
        if (verdict := file.verdict(path, name)) is not None:
            return verdict
    return False


def _is_usable(line: str) -> bool:
    if line.strip() and not line.startswith("#") and line.count("*") <= _MOST_WILDCARDS:
        # Git passes over a pattern that it cannot read, and so do we.
        with contextlib.suppress(Exception):
            GitIgnoreSpec.from_lines([line])
            return True
    return False

"""When a repository wants a change approved by someone who had no hand in it."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache

import regex
from pathspec import GitIgnoreSpec

from agents.refusals import Refusal
from agents.text.cleaning import UNSEEN, code_point
from agents.text.decoding import without_mark

# Every commit has the trigger "commit", so choosing that one is what `always` is for.
TRIGGERS = {
    "large_diff": "Large diff",
    "file_deletion": "File deletion",
    "ci_change": "CI change",
    "dependency_change": "Dependency change",
    "test_weakened": "Test weakened",
    "secret": "Secret",
    "untested": "Untested",
    "flaky_test": "Flaky test",
    "unchecked": "Unchecked",
}
MOST_PATTERNS = 200
LONGEST_PATTERN = 300
_MATCH_SECONDS = 0.5

# A pattern that is misread guards nothing and nobody notices, so whatever is doubtful is refused.
_MISTAKES = {
    r"\\": "has a backslash: separate folders with /",
    r"[{}]": "has braces: write each choice on a line of its own",
    r"[\s,;|]": "has a space or a separator: write one pattern on each line, and ? for a space",
    r"[\"'`\u2018\u2019\u201c\u201d]": "has a quote: leave it out",
    r"^!": "starts with !: name only the paths that need a second person",
    r"^\^|\$$": "reads like a regular expression: write a pattern such as src/auth/ or *.sql",
    r"(^|/)\.\.?(/|$)|^~/|^\w:/|//": "is no path in the repository: write one such as src/auth/",
}


@dataclass(frozen=True)
class Policy:
    always: bool = False
    triggers: Collection[str] = ()
    paths: str = ""

    def reason(self, triggers: Iterable[str], files: Iterable[str]) -> str:
        """What about this change calls for a second person, to follow "for". Empty if nothing."""
        if self.always:
            return "every change"
        if raised := [name for name in triggers if name in self.triggers]:
            return f"a change with the trigger {raised[0]}"
        if self.paths and (guarded := _first_guarded(self.paths, files)):
            return f"a change to {guarded}"
        return ""


def checked_triggers(names: Collection[str]) -> list[str]:
    if unknown := [name for name in names if name not in TRIGGERS]:
        raise Refusal(f"{unknown[0]} is no trigger to choose: use {', '.join(TRIGGERS)}.")
    return [name for name in TRIGGERS if name in names]


def parse_paths(text: str) -> list[str]:
    """Read guarded paths: one pattern on each line, as in .gitignore. Raises Refusal."""
    patterns = []
    for number, line in enumerate(without_mark(text).splitlines(), 1):
        if pattern := re.split(r"(?:^|\s)#", line, maxsplit=1)[0].strip():
            patterns.append(_checked(re.sub(r"^\./", "/", pattern), number))
        if len(patterns) > MOST_PATTERNS:
            raise Refusal(f"There are over {MOST_PATTERNS} patterns: name whole folders instead.")
    return patterns


def _checked(pattern: str, line: int) -> str:
    if len(pattern) > LONGEST_PATTERN:
        raise Refusal(f"Line {line} is too long: use {LONGEST_PATTERN} characters at most.")
    for mistake, complaint in _MISTAKES.items():
        if re.search(mistake, pattern):
            raise Refusal(f"Line {line} {complaint}.")
    if unseen := UNSEEN.search(pattern):
        raise Refusal(f"Line {line} holds the invisible {code_point(unseen[0])}: remove it.")
    return pattern


def _first_guarded(paths: str, files: Iterable[str]) -> str:
    guarded = _matcher(paths)
    for file in files:
        try:
            if guarded.search(unicodedata.normalize("NFC", file), timeout=_MATCH_SECONDS):
                return file
        except TimeoutError:  # An agent chooses the names, so doubt must not let one through.
            return file
    return ""


@lru_cache(maxsize=64)
def _matcher(paths: str) -> regex.Pattern[str]:
    expressions = []
    for pattern in parse_paths(unicodedata.normalize("NFC", paths)):
        # With its final slash, a folder's pattern would miss a submodule or link of that name.
        pattern = pattern.removesuffix("/") or "**"
        # Brackets are a choice in *.[ch], and part of the name in app/[id]/.
        for reading in {pattern, pattern.replace("[", r"\[")}:
            expressions += _expressions(reading)
    # Case is ignored, as it is by the disks of many who will check the commit out.
    return regex.compile("|".join(expressions) or "(?!)", regex.IGNORECASE | regex.DOTALL)


def _expressions(pattern: str) -> list[str]:
    try:
        parsed = GitIgnoreSpec.from_lines([pattern], backend="simple").patterns
    except (ValueError, re.error):  # Such as [z-a], which leaves the literal reading.
        return []
    return [f"(?:{each.regex.pattern})" for each in parsed if each.regex]

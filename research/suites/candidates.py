"""Commits that change both source and tests, as instances that have yet to be tried."""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from agents.adapters.context.languages import count_languages
from agents.adapters.context.test_files import is_test_file
from agents.adapters.workspace.git import git, git_text, split_paths
from agents.text.cleaning import storable
from research.suites.instances import Instance

MOST_FILES = 50
_LARGEST_PATCH = 1_000_000
# Whatever the operator's git configuration says, a patch must come out in the usual form.
_PLAIN = ("-r", "--no-renames", "--no-ext-diff", "--no-textconv", "--no-color")
_TRAILER = re.compile(r"(?im)^(?:[\w-]+-by|change-id|git-svn-id): .*$|^\(cherry picked from .*$")
_QUOTED_DIFF = re.compile(r"(?m)^[ \t]*(?:diff --git |--- a/|@@ -\d).*(?:\n.+)*")
_SHORTEST_GIVEAWAY = 12  # Characters. Shorter lines of code turn up in prose by chance.


class Dropped(Exception):
    """Why a commit is no instance, in words that are the same for all such commits."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(f"{reason}: {detail}" if detail else reason)
        self.reason = reason


@dataclass(frozen=True)
class Commit:
    id: str
    parent: str  # Empty for the first one.
    date: str
    message: str


def commits_of(history: Path, tip: str, most: int, skip: Container[str] = ()) -> Iterator[Commit]:
    """The commits, newest first. Merges are left out: their changes are in other commits."""
    for commit in git_text(history, "rev-list", "--no-merges", f"-{most}", tip, "--").split():
        if commit in skip:
            continue
        shown = ("rev-list", "-1", "--encoding=UTF-8", "--format=%P%n%aI%n%B", commit, "--")
        _, parent, date, message = git(history, *shown).decode(errors="replace").split("\n", 3)
        yield Commit(commit, parent, date, message)


def candidate(history: Path, commit: Commit, template: Instance) -> Instance:
    """`template` with the commit's base, statement and patches. Raises Dropped."""
    if not commit.parent:
        raise Dropped("has no parent")
    between = ("diff-tree", *_PLAIN, commit.parent, commit.id)
    paths = split_paths(git(history, *between, "-z", "--name-only"))
    tests = [path for path in paths if is_test_file(path)]
    others = [path for path in paths if not is_test_file(path)]
    if not tests:
        raise Dropped("changes no test")
    if not count_languages(others):
        raise Dropped("changes no source")
    if len(paths) > MOST_FILES:
        raise Dropped(f"changes more than {MOST_FILES} files")

    def patch_of(chosen: list[str]) -> str:
        literal = (f":(literal){path}" for path in chosen)
        patch = git(history, *between, "-p", "--binary", "--", *literal)
        if len(patch) > _LARGEST_PATCH:
            raise Dropped("has a patch of more than a megabyte")
        text = patch.decode(errors="surrogateescape")
        if storable(text) != text:
            raise Dropped("changes text that is not UTF-8")
        return text

    patch, test_patch = patch_of(others), patch_of(tests)
    if not (statement := problem_statement(commit.message, patch)):
        raise Dropped("has a message that says nothing but its code")
    return replace(
        template,
        base_commit=commit.parent,
        problem_statement=statement,
        patch=patch,
        test_patch=test_patch,
        created_at=commit.date,
    )


def problem_statement(message: str, patch: str) -> str:
    """The message without its trailers, any diff that it quotes, and the lines of code it adds."""
    added = set()
    for part in re.split(r"(?m)^diff --git ", patch):
        # A changelog's new line is often the message itself.
        if count_languages([part.partition("\n")[0].rpartition(" b/")[2]]):
            added |= {line[1:].strip() for line in part.split("\n") if line.startswith("+")}
    code = {line for line in added if len(line) >= _SHORTEST_GIVEAWAY and re.search(r"[=(]", line)}
    code |= {line for line in added if re.match(r"return .*[-+*/%<>\[]", line)}

    text = _QUOTED_DIFF.sub("", _TRAILER.sub("", storable(message).replace("\r\n", "\n")))
    for line in sorted(code, key=len, reverse=True):
        text = text.replace(line, "[...]")
    text = re.sub(r"\n\s*\n", "\n\n", text).strip()
    return text if re.search(r"\w", text) else ""

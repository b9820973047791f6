"""The researcher's log, blame and show tools, limited to the task's commit and its ancestors.

No text of a model is an argument by itself, except a path after `--`. A commit is passed to git
as the full id that it was found to have.
"""

import re
from contextlib import suppress

from agents.adapters.files.display import PAGE_CHARACTERS, count, excerpt, printable
from agents.adapters.files.text import split_lines
from agents.adapters.workspace.git import GitFailed
from agents.harness.tools.tool import ToolProblem
from agents.text.cleaning import clipped
from research.answers.source import Source, Unreadable, is_one_line, is_plain_path

USUAL_COMMITS, MOST_COMMITS, MOST_SKIPPED = 30, 200, 10_000
USUAL_BLAMED, MOST_BLAMED = 100, 400
_MOST_LISTED_FILES = 100
_MOST_CHANGED_LINES = 20_000
_LONGEST_MESSAGE = 4000
_WIDEST_LINE = 300
_REVISION = re.compile(r"(\w(?:[\w+/-]|[.@](?![.{])){0,200})((?:[~^][0-9]{0,6}){0,8})")
_ID = re.compile(r"[0-9a-fA-F]{4,64}")
_BLAMED_LINE = re.compile(r"([0-9a-f]{40,64}) \d+ (\d+)")
_ONE_LINE = ("--abbrev=12", "--decorate-refs=refs/tags", "--format=%h %as%d %an: %s")
_PLAIN_DIFF = ("--no-ext-diff", "--no-textconv", "--find-renames", "--diff-merges=first-parent")


class History:
    def __init__(self, source: Source) -> None:
        self._source = source

    def log(
        self,
        path: str = "",
        message: str = "",
        code: str = "",
        commit: str = "",
        limit: int = USUAL_COMMITS,
        skip: int = 0,
    ) -> str:
        if not is_one_line(message + code):
            raise ToolProblem("`message` and `code` must each be one line of text.")
        # Not --skip, which counts wrongly beside --follow.
        end = int(skip) + min(int(limit), MOST_COMMITS)
        options = [*_ONE_LINE, f"--max-count={end + 1}", "--fixed-strings"]
        options += ["--regexp-ignore-case", f"--grep={message}"] if message else []
        options += [f"-S{code}"] if code else []
        paths = _pathspec(path)
        options += ["--follow"] if paths else []
        found = split_lines(self._text("log", *options, self._ancestor(commit), "--", *paths))
        if found and skip >= len(found):
            raise ToolProblem(f"That skips all of the {count(len(found), 'commit')} found.")
        shown = _fitting(found[int(skip) : end])
        if (reached := int(skip) + len(shown)) < len(found):
            shown.append(f"[There are older ones. Read on with skip={reached}.]")
        elif self._source.is_shallow:
            shown.append("[This is a shallow clone: older commits are missing.]")
        return "\n".join(shown) or "No commit matches."

    def blame(self, path: str, offset: int = 1, limit: int = USUAL_BLAMED, commit: str = "") -> str:
        commit, first = self._ancestor(commit), int(offset) or 1
        try:
            total = len(self._source.lines(path, commit))
        except Unreadable as why:
            raise ToolProblem(f"{path} {why}.") from None
        if first > total:
            raise ToolProblem(f"{path} has {count(total, 'line')}: offset {first} is past its end.")
        last = min(first + min(int(limit), MOST_BLAMED) - 1, total)
        options = ("--porcelain", "--no-textconv", f"-L{first},{last}")
        blamed, origin, number = [], "", ""
        for row in split_lines(self._text("blame", *options, commit, "--", path)):
            if heading := _BLAMED_LINE.match(row):
                origin, number = heading.groups()
            elif row.startswith("\t"):
                blamed.append((origin, number + row.removesuffix("\r")))
        origins = list(dict.fromkeys(origin for origin, _ in blamed))
        described = self._text("log", "--no-walk=unsorted", *_ONE_LINE, *origins, "--")
        headings = dict(zip(origins, split_lines(described), strict=True))
        rows = []
        for position, (origin, line) in enumerate(blamed):
            if not position or origin != blamed[position - 1][0]:
                rows.append(f"[{headings[origin]}]")
            rows.append(line)
        shown = _fitting(rows)
        last = first - 1 + sum(not row.startswith("[") for row in shown)
        if last < total:
            shown.append(f"[Lines {first}-{last} of {total}. Read on with offset={last + 1}.]")
        return "\n".join(shown)

    def show(self, commit: str, path: str = "", offset: int = 1) -> str:
        commit, paths, first = self._ancestor(commit), _pathspec(path), int(offset) or 1
        shape = "--format=commit %h%nParents: %p%nAuthor: %an, %as%n%n%B"
        about = self._text("log", "--max-count=1", "--abbrev=12", shape, commit, "--")
        changes = ("--format=", *_PLAIN_DIFF, commit, "--", *paths)
        files = split_lines(self._text("show", "--numstat", *changes))
        lines = split_lines(clipped(about.strip(), _LONGEST_MESSAGE))
        lines += ["", *self._first_release(commit)]
        scope = f" at {path}" if paths else ""
        lines += [f"{count(len(files), 'file')} changed{scope} (lines added, removed, path):"]
        lines += files[:_MOST_LISTED_FILES]
        changed = sum(int(n) for row in files for n in row.split("\t")[:2] if n.isdigit())
        if len(files) > _MOST_LISTED_FILES or changed > _MOST_CHANGED_LINES:
            lines.append("[Too large to show at once. Give a file or a small folder as `path`.]")
        else:
            lines += ["", *split_lines(self._text("show", "--patch", *changes))]
        if first > len(lines):
            raise ToolProblem(f"There are {len(lines)} lines: offset {first} is past the end.")
        shown = _fitting(lines[first - 1 :])
        if (following := first + len(shown)) <= len(lines):
            shown.append(f"[There is more. Give a `path`, or read on with offset={following}.]")
        return "\n".join(shown)

    def _first_release(self, commit: str) -> list[str]:
        between = (f"--contains={commit}", f"--merged={self._source.commit}")
        tags = self._text("tag", "--list", "--sort=creatordate", *between)
        return [f"The oldest tag that includes it: {tag}" for tag in split_lines(tags)[:1]]

    def _ancestor(self, name: str) -> str:
        """Resolve a revision. A later commit is refused in the same words as a missing one."""
        pinned = self._source.commit
        if revision := _REVISION.fullmatch(name.strip() or "HEAD"):
            base, back = revision.groups()
            starts = [pinned] if base == "HEAD" else [f"refs/tags/{base}"]
            for start in [base, *starts] if _ID.fullmatch(base) else starts:
                with suppress(GitFailed):
                    self._source.git("merge-base", "--is-ancestor", start, pinned)
                    found = self._source.git("rev-parse", "--verify", f"{start}{back}^{{commit}}")
                    return found.decode().strip()
        raise ToolProblem(
            f"That is not commit {pinned[:12]} or one of its ancestors. "
            "Give an id or a tag from git_log, or HEAD. ID~1 is the commit before ID."
        )

    def _text(self, *arguments: str) -> str:
        try:
            return printable(self._source.git(*arguments).decode(errors="replace"))
        except GitFailed as failure:
            raise ToolProblem(f"git failed ({failure.detail}). Ask for less at once.") from None


def _pathspec(path: str) -> list[str]:
    if path in ("", "."):
        return []
    if not is_plain_path(path):
        raise ToolProblem("Give `path` from the repository's root, such as src/app.py.")
    return [path]


def _fitting(lines: list[str]) -> list[str]:
    """As many of the first lines as fit on one page."""
    shown, size = [], 0
    for line in lines:
        shown.append(excerpt(line, 0, _WIDEST_LINE))
        size += len(shown[-1]) + 1
        if size >= PAGE_CHARACTERS // 2:
            break
    return shown

"""Which of a directory's files hold some text. Only names come back, so callers read them anew."""

import os
from collections.abc import Sequence
from pathlib import Path

from agents.adapters.workspace.clone import PrivateClone
from agents.adapters.workspace.git import GitFailed, split_paths

_TIME_LIMIT_SECONDS = 10
_WIDE_MARK = os.fsdecode(b"\xff")  # In the mark of UTF-16 and UTF-32, and never in UTF-8.
# git reads each file whole. Given a larger one it gives up, and leaves the memory alone.
_LIMITS = {"GIT_ALLOC_LIMIT": "256m", "LC_ALL": "C"}


def files_holding(
    clone: PrivateClone, files: Path, any_of: Sequence[str], ignore_case: bool
) -> list[str] | None:
    """The files with any of the texts, and those in UTF-16 or 32. None if git cannot tell."""
    options = ["--no-index", "--exclude-standard", "--text", "--fixed-strings", "-l", "-z"]
    options += ["--ignore-case"] if ignore_case else []
    patterns = [part for text in (*any_of, _WIDE_MARK) for part in ("-e", text)]
    try:
        found = clone.run_on(
            files,
            Path(os.devnull),
            *("grep", *options, *patterns),
            variables=_LIMITS,
            accept=(0, 1),
            timeout=_TIME_LIMIT_SECONDS,
        )
    except GitFailed:
        return None
    return split_paths(found)

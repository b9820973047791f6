"""Which of a directory's files hold some text. Only names come back, so callers read them anew."""

import os
from pathlib import Path

from agents.adapters.files.sieve import Sieve
from agents.adapters.workspace.clone import PrivateClone
from agents.adapters.workspace.git import GitFailed, split_paths

_TIME_LIMIT_SECONDS = 10
# git reads each file whole. Given a larger one it gives up, and leaves the memory alone.
_LIMITS = {"GIT_ALLOC_LIMIT": "256m", "LC_ALL": "C"}


def files_holding(clone: PrivateClone, files: Path, sieve: Sieve) -> list[str] | None:
    """The files that pass the sieve. None if git cannot tell, as when it was built without PCRE."""
    options = ["--no-index", "--exclude-standard", "--text", "-l", "-z"]
    options += ["--perl-regexp" if sieve.is_regex else "--fixed-strings"]
    options += ["--ignore-case"] if sieve.ignore_case else []
    patterns = [part for text in sieve.any_of for part in ("-e", text)]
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

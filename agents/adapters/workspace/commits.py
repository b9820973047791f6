"""Reading commits exactly as a repository stores them."""

from dataclasses import dataclass
from pathlib import Path

from agents.adapters.workspace.git import GitFailed, git, git_text
from agents.text.cleaning import headline, storable

# A replacement ref would let one commit pass under another's id.
_AS_STORED = {"GIT_NO_REPLACE_OBJECTS": "1"}


@dataclass(frozen=True)
class Commit:
    id: str
    tree: str
    parents: list[str]
    message: str
    author: str  # As the commit says, which nothing vouches for.


def commit_ids(repository: Path, revision: str) -> list[str] | None:
    """The commits that a revision or a range A..B names. None if it names nothing."""
    options = ["--reverse"] if ".." in revision else ["--max-count=1"]
    try:
        listed = git_text(
            repository,
            *("rev-list", *options, "--end-of-options", revision, "--"),
            environment=_AS_STORED,
        )
    except GitFailed:
        return None
    return listed.split()


def read_commit(repository: Path, commit_id: str) -> Commit:
    stored = git(repository, "cat-file", "commit", commit_id, environment=_AS_STORED)
    head, _, message = stored.decode(errors="replace").partition("\n\n")
    fields = [line.partition(" ")[::2] for line in head.split("\n")]
    return Commit(
        id=commit_id,
        tree=fields[0][1],
        parents=[value for name, value in fields if name == "parent"],
        message=message,
        author=headline(storable(dict(fields).get("author", "").partition(" <")[0])),
    )

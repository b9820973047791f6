import shutil
from pathlib import Path

from agents.adapters.workspace.clone import COMMITTER
from agents.adapters.workspace.git import ISOLATED, git
from agents.disk import file_lock, remove, rename_flushed


def create_repository_once(path: Path, files: Path) -> None:
    """A repository at `path` with one commit of `files`, unless it is there already."""
    with file_lock(path.with_suffix(".lock")):
        if path.exists():
            return
        draft = path.with_suffix(".draft")
        remove(draft)
        shutil.copytree(
            files,
            draft,
            ignore=shutil.ignore_patterns("__pycache__"),
            copy_function=shutil.copyfile,
        )
        identity = {"user.name": COMMITTER.name, "user.email": COMMITTER.email}
        for arguments in (
            ("init", "--quiet", "--initial-branch=main"),
            ("add", "."),
            ("commit", "--quiet", "--message=feat: split a bill between people"),
        ):
            git(draft, *arguments, environment=ISOLATED, config=identity)
        rename_flushed(draft, path)

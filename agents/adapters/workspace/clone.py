"""Our private copy of a repository, in which trees and commits are made out of agents' reach.

It is two bare repositories. `history` holds only what came from the target, so a sandbox may read
it. `changes` borrows from it and adds the work of all tasks, which no sandbox may see.
"""

import os
import shutil
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

from agents.adapters.files.places import PROOF_FOLDER
from agents.adapters.workspace.flushing import flush_repository
from agents.adapters.workspace.git import ISOLATED, git, is_object_id
from agents.adapters.workspace.lfs_store import LfsStore
from agents.adapters.workspace.partial import prepare_copy, promisor_of
from agents.adapters.workspace.signing import Signer
from agents.adapters.workspace.target import Target
from agents.disk import file_lock, flush_tree, remove, rename_flushed, replace_text

# A repository's own attributes could alter bytes on their way into a tree, or hide them in a diff.
EXACT_BYTES = "* -text -filter -ident -working-tree-encoding !diff\n"
# Left by running code in a repository that does not ignore them. Its own rules still come first.
LITTER = (
    "__pycache__/\n*.pyc\n*.egg-info/\n.pytest_cache/\n.mypy_cache/\n.ruff_cache/\n.hypothesis/\n"
    f".tox/\n.venv/\n.coverage\nnode_modules\n{PROOF_FOLDER}\n"
)
_CONFIG = {
    "core.excludesFile": os.devnull,
    "core.attributesFile": os.devnull,
    "checkout.workers": "0",  # One for each core.
    "checkout.thresholdForParallelism": "1000",
}


@dataclass(frozen=True)
class Person:
    name: str
    email: str


COMMITTER = Person("Daedalus", "daedalus@daedalus.invalid")


class PrivateClone:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.history = directory / "history.git"
        self.changes = directory / "changes.git"
        self.lfs = LfsStore(self.changes / "lfs")

    def take_head(self, target: Target, branch: str = "", *, at_origin: bool = False) -> str:
        """Copy in the target's head, or that branch's, with its history, and return its id."""
        with (
            target.start(branch, at_origin=at_origin) as (source, head),
            file_lock(self.directory / "clone.lock"),
        ):
            if not self.changes.exists():
                self._create(Target(source).object_format())
            for left_by_a_kill in (
                *self.history.glob("*.lock"),
                *self.history.glob("refs/**/*.lock"),
            ):
                left_by_a_kill.unlink()
            if promisor_of(source):
                for root in prepare_copy(source, head, self.history, target.origin):
                    self._copy(source, root, "--depth=1")
            self._copy(source, head, "--update-shallow")
            flush_repository(self.history, f"refs/bases/{head}")
            if (self.history / "shallow").exists():
                replace_text(self.changes / "shallow", (self.history / "shallow").read_text())
        return head

    def run(self, *arguments: str | Path, **options: Any) -> bytes:
        return self._run(self.changes, {}, *arguments, **options)

    def text(self, *arguments: str | Path, **options: Any) -> str:
        return self.run(*arguments, **options).decode().strip()

    def run_on(
        self,
        files: Path,
        index: Path,
        *arguments: str,
        variables: dict[str, str] | None = None,
        **options: Any,
    ) -> bytes:
        """Run git with `files` as the work tree. Any `.git` in there is neither read nor run."""
        work_tree = {"GIT_WORK_TREE": str(files), "GIT_INDEX_FILE": str(index)}
        return self._run(files, work_tree | (variables or {}), *arguments, **options)

    def tree_of(self, commit: str) -> str:
        ask = _tree_of if is_object_id(commit) else _tree_of.__wrapped__
        return ask(self.directory, commit)

    def keep(self, object_id: str) -> None:
        """Pin a tree or commit and put it on the disk, so that a row may name it."""
        _pin(self.changes, f"refs/kept/{object_id}", object_id)

    def keep_in_history(self, ref: str, tree: str) -> None:
        """Pin a tree of approved files, which sandboxes may read."""
        _pin(self.history, ref, tree)

    def commit(
        self,
        tree: str,
        parent: str,
        message: str,
        author: Person,
        when: datetime,
        *,
        merged: str = "",
        signer: Signer | None = None,
    ) -> str:
        """Make a commit. Unless it is signed, the same arguments always give the same id."""
        committer = replace(COMMITTER, email=signer.email) if signer and signer.email else COMMITTER
        identity = dict(signer.git_environment) if signer else {}
        for part, person in (("AUTHOR", author), ("COMMITTER", committer)):
            identity[f"GIT_{part}_NAME"] = person.name
            identity[f"GIT_{part}_EMAIL"] = person.email
            identity[f"GIT_{part}_DATE"] = f"{int(when.timestamp())} +0000"
        parents = ("-p", parent, *(("-p", merged) if merged else ()))
        command = ("commit-tree", *(["--gpg-sign"] if signer else []), tree, *parents)
        made = self._run(self.changes, identity, *command, stdin=message.encode())
        commit = made.decode().strip()
        self.keep(commit)
        return commit

    def _run(
        self, directory: Path, environment: dict[str, str], *arguments: str | Path, **options: Any
    ) -> bytes:
        environment = {**ISOLATED, "GIT_DIR": str(self.changes), **environment}
        config = _CONFIG | options.pop("config", {})
        return git(directory, *arguments, environment=environment, config=config, **options)

    def _copy(self, source: Path, commit: str, depth: str) -> None:
        # Not isolated: the operator's configuration may be what makes the target readable.
        git(
            self.history,
            *("fetch", "--quiet", depth, "--no-write-fetch-head"),
            *(source, f"{commit}:refs/bases/{commit}"),
            environment={"GIT_DIR": str(self.history)},
            config={"protocol.file.allow": "always", "fetch.fsckObjects": "false"},
        )

    def _create(self, object_format: str) -> None:
        draft = self.directory / "draft.git"
        for path in (draft, self.history):
            remove(path)
        git(
            self.directory,
            *(
                "init",
                "--quiet",
                "--bare",
                "--template=",
                f"--object-format={object_format}",
                draft,
            ),
            environment=ISOLATED,
        )
        shutil.copytree(draft, self.history)
        replace_text(draft / "objects/info/alternates", "../../history.git/objects\n", drafts=draft)
        replace_text(draft / "info/attributes", EXACT_BYTES, drafts=draft)
        replace_text(draft / "info/exclude", LITTER, drafts=draft)
        flush_tree(self.history)
        rename_flushed(draft, self.changes)


def _pin(repository: Path, ref: str, object_id: str) -> None:
    flush_repository(repository, ref)
    # Written directly, since git's own lock file would outlive a kill.
    replace_text(repository / ref, f"{object_id}\n", drafts=repository)


@lru_cache(maxsize=256)
def _tree_of(directory: Path, commit: str) -> str:
    return PrivateClone(directory).text("rev-parse", f"{commit}^{{tree}}")

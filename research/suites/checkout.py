"""An instance's throw-away repository, which knows nothing that came after its base commit."""

import os
from pathlib import Path

from agents.adapters.workspace.clone import COMMITTER, EXACT_BYTES
from agents.adapters.workspace.git import ISOLATED, git, git_text, join_paths
from agents.adapters.workspace.target import Target
from agents.disk import file_lock, is_file, remove, rename_flushed, replace_text
from agents.faults import Fault
from research.suites.instances import Instance
from research.suites.sources import history_with

_BRANCH = "main"
_DEPTH = 100  # Enough for a log and a blame, where all of a long history would fill the disk.
_SAME_EACH_TIME = {
    f"GIT_{part}_{fact}": value
    for part in ("AUTHOR", "COMMITTER")
    for fact, value in (
        ("NAME", COMMITTER.name),
        ("EMAIL", COMMITTER.email),
        ("DATE", "2000-01-01T00:00:00Z"),
    )
}


def make_repository(instance: Instance, directory: Path, cache: Path) -> str:
    """Make a bare repository with no remote, unless it exists, and return its base commit."""
    directory = directory.resolve()
    draft = directory.with_name(f"{directory.name}.draft")
    with file_lock(directory.with_name(f"{directory.name}.lock")):
        if not (directory / "HEAD").exists():
            remove(draft)
            try:
                if instance.is_exercise:
                    _commit_stub(instance, draft)
                else:
                    _copy_history(instance, draft, cache)
                rename_flushed(draft, directory)
            finally:
                remove(draft)
    return Target(directory).head()


def _copy_history(instance: Instance, draft: Path, cache: Path) -> None:
    with history_with(instance.repo, instance.base_commit, cache) as (source, commit):
        _create(draft, Target(source).object_format())
        # A fetch sends only what the commit leads to, where a local clone would copy every object.
        # Not isolated: the operator's configuration may be what makes the source readable.
        git(
            draft,
            *("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", f"--depth={_DEPTH}"),
            *("--update-shallow", source, f"{commit}:refs/heads/{_BRANCH}"),
            environment={"GIT_DIR": str(draft)},
            config={
                "protocol.file.allow": "always",
                "protocol.version": "2",  # The first serves only the tips of branches.
                "fetch.fsckObjects": "false",
                "core.logAllRefUpdates": "false",
            },
        )


def _commit_stub(instance: Instance, draft: Path) -> None:
    folder = Path(instance.repo)
    if gone := [name for name in instance.stub_files if not is_file(folder / name)]:
        raise Fault(f"{folder / gone[0]} is gone: restore the exercise's files.")
    _create(draft, "sha1")
    replace_text(draft / "info/attributes", EXACT_BYTES, drafts=draft)
    places = {"GIT_DIR": str(draft), "GIT_WORK_TREE": str(folder)}

    def run(*arguments: str, stdin: bytes = b"") -> str:
        environment = ISOLATED | _SAME_EACH_TIME | places
        return git_text(folder, *arguments, stdin=stdin, environment=environment)

    run("update-index", "--add", "-z", "--stdin", stdin=join_paths(list(instance.stub_files)))
    commit = run("commit-tree", run("write-tree"), "-m", "Add the stub")
    replace_text(draft / "refs/heads" / _BRANCH, f"{commit}\n", drafts=draft)
    os.remove(draft / "index")


def _create(draft: Path, object_format: str) -> None:
    options = ("--bare", "--template=", f"--object-format={object_format}", "-b", _BRANCH)
    git(draft.parent, "init", "--quiet", *options, draft, environment=ISOLATED)

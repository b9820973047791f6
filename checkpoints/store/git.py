"""The few jobs for which the store runs git, isolated from the user's configuration."""

import os
import subprocess
from collections.abc import Sequence

from checkpoints.store.errors import StoreError
from checkpoints.store.files import read_if_present, remove


def list_tracked(git_directory: str, work_tree: str) -> list[str] | None:
    """The paths in a repository's index, or None if git cannot read it. Submodules end in "/"."""
    arguments = ["--work-tree=.", "ls-files", "--stage", "-z"]
    try:
        result = _run(git_directory, arguments, work_tree, timeout=20)
    except subprocess.TimeoutExpired:
        return None
    if result.returncode:
        return None
    rows = os.fsdecode(result.stdout).split("\0")[:-1]
    return [row.partition("\t")[2] + ("/" if row.startswith("160000") else "") for row in rows]


def list_staged(git_directory: str, work_tree: str) -> dict[str, str]:
    """Each path that the index changes from HEAD, with its blob's id, or "" if it is deleted."""
    arguments = ["--work-tree=.", "diff-index", "--cached", "--no-renames", "-z", "HEAD", "--"]
    fields = os.fsdecode(_run(git_directory, arguments, work_tree).stdout).split("\0")
    rows = zip(fields[1::2], map(str.split, fields[::2]), strict=False)
    return {path: "" if status == "D" else blob for path, (*_, blob, status) in rows}


def ask_for_head(git_directory: str) -> tuple[str, str]:
    """The ref that HEAD names and its commit. Either may be empty."""
    ref, commit = (
        os.fsdecode(_run(git_directory, [*command, "-q", "HEAD"], git_directory).stdout).strip()
        for command in (["symbolic-ref"], ["rev-parse", "--verify"])
    )
    return ref, commit


def index_pack(directory: str, name: str) -> bytes:
    """A new index for the pack of this name. Empty if the pack is damaged."""
    draft = f"{directory}/drafts/tmp_{os.urandom(8).hex()}.idx"
    arguments = ["index-pack", "--no-rev-index", "-o", draft, f"{name}.pack"]
    try:
        return b"" if _run(directory, arguments, directory).returncode else read_if_present(draft)
    finally:
        remove(draft)


def diff_trees(
    directory: str, old: str, new: str, paths: Sequence[str], hidden: Sequence[str], form: list[str]
) -> bytes:
    specs = [f":(literal){path}" for path in paths] + [f":(literal,exclude){p}" for p in hidden]
    options = ["-r", "--no-ext-diff", "--no-textconv", *form]
    result = _run(directory, ["diff-tree", *options, old, new, "--", *specs], directory)
    if result.returncode:
        cause = result.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise StoreError(f"Cannot compare these checkpoints (git: {cause}): choose others.")
    return result.stdout


def _run(
    git_directory: str, arguments: list[str], cwd: str, timeout: float | None = None
) -> subprocess.CompletedProcess[bytes]:
    environment = {
        "PATH": os.environ.get("PATH", os.defpath),
        "GIT_DIR": git_directory,
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_NO_LAZY_FETCH": "1",
        "GIT_ALLOW_PROTOCOL": "",
        "GIT_OPTIONAL_LOCKS": "0",
    }
    settings = ["core.fsmonitor=false", "core.quotePath=false", f"core.hooksPath={os.devnull}"]
    command = ["git", *(word for setting in settings for word in ("-c", setting)), *arguments]
    try:
        return subprocess.run(
            command,
            cwd=cwd,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=timeout,
        )
    except FileNotFoundError as error:
        raise StoreError("Cannot run git: install it and put it on PATH.") from error

"""The `.git` that agents and builds see. The host writes it, and never reads or runs it."""

import shutil
from contextlib import suppress
from pathlib import Path

from agents.adapters.workspace.attributes import Attributes
from agents.adapters.workspace.clone import LITTER, PrivateClone
from agents.adapters.workspace.git import ISOLATED, git, join_paths
from agents.adapters.workspace.lfs_files import lfs_pointers, own_lfs_rules
from agents.adapters.workspace.submodules import Submodules
from agents.disk import remove

_UNFLUSHED = {"core.fsync": "none"}  # A snapshot keeps whatever of it must last.


def write_disposable_git(
    attributes: Attributes,
    files: Path,
    index: Path,
    submodules: Submodules,
    *,
    base: str,
    head: str,
    staged: str = "",
) -> None:
    """Replace `files/.git` by one whose HEAD is `head` and whose index is a copy of `index`.

    `staged` is the tree or commit that the index holds, if that is known.
    """
    clone = attributes.clone
    draft = index.with_name(f"{index.name}.git")
    _lay_out(clone, draft)
    config = (clone.history / "config").read_text().replace("bare = true", "bare = false")
    (draft / "config").write_text(config)
    (draft / "HEAD").write_text("ref: refs/heads/work\n")
    (draft / "refs/heads/work").write_text(f"{head}\n")
    (draft / "info/attributes").write_bytes(attributes.info_file)
    (draft / "info/exclude").write_text(LITTER)
    (draft / "packed-refs").write_bytes(_tags(clone.history))
    if (clone.history / "shallow").exists():
        shutil.copy(clone.history / "shallow", draft)

    # The history cannot lend this task's own commits and staged files, so they are copied.
    staged = staged or clone.run_on(files, index, "write-tree").decode().strip()
    if {head, staged} != {base}:
        own = clone.run(
            *("pack-objects", "--quiet", "--revs", "--local", "--stdout"),
            stdin=f"{head}\n{staged}^{{tree}}\n^{base}\n^{base}^{{tree}}\n".encode(),
        )
        place = ISOLATED | {"GIT_DIR": str(draft)}
        git(draft, "unpack-objects", "-q", stdin=own, environment=place, config=_UNFLUSHED)
    shutil.copy2(index, draft / "index")
    # This git has no LFS filter. It would call the real files changed, and put pointers back.
    own_rules = own_lfs_rules(attributes, staged)
    if real := list(lfs_pointers(attributes, staged) | lfs_pointers(own_rules, staged)):
        hide = ("update-index", "-z", "--skip-worktree", "--stdin")
        clone.run_on(files, draft / "index", *hide, stdin=join_paths(real))
    submodules.tell_git(draft)

    remove(files / ".git")
    shutil.move(draft, files / ".git")


def restore_disposable_git(clone: PrivateClone, files: Path, saved: dict[str, bytes]) -> None:
    """Replace `files/.git` by one that a snapshot holds."""
    directory = files / ".git"
    _lay_out(clone, directory)
    for name, content in saved.items():
        # Whatever an agent did to it, it must not keep the task from going on.
        with suppress(FileExistsError, NotADirectoryError):
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            with (directory / name).open("xb") as file:
                file.write(content)


def _tags(history: Path) -> bytes:
    """The repository's tags as packed refs, since builds take their version from them."""
    if not any(any(history.glob(place)) for place in ("refs/tags/*", "packed-refs", "reftable")):
        return b""
    return git(
        history,
        *("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags"),
        environment=ISOLATED | {"GIT_DIR": str(history)},
    )


def _lay_out(clone: PrivateClone, directory: Path) -> None:
    remove(directory)
    for folder in ("objects/info", "objects/pack", "refs/heads", "info"):
        (directory / folder).mkdir(parents=True)
    (directory / "objects/info/alternates").write_text(f"{clone.history / 'objects'}\n")

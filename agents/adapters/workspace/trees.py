"""Between directories and git trees, without trusting anything in the directory."""

import filecmp
import os
import stat
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from agents.adapters.files.places import PROOF_FOLDER
from agents.adapters.workspace.attributes import Attributes
from agents.adapters.workspace.clone import PrivateClone
from agents.adapters.workspace.git import GitFailed, git_version, join_paths, split_paths
from agents.adapters.workspace.lfs_files import store_contents, write_contents

_ADD = ("update-index", "-z", "--add", "--replace", "--stdin")
# New files for one pack. Git compares each with all before it in the pack, so there is a most.
LEAST_PACKED, MOST_PACKED = 1000, 20_000


class Unconvertible(Exception):
    """A file is not in its working-tree-encoding, or was written into a submodule."""


def check_out(attributes: Attributes, tree: str, files: Path, index: Path) -> None:
    """Write each of the tree's files into the directory `files`."""
    files.mkdir(parents=True, exist_ok=True)
    index.unlink(missing_ok=True)
    with attributes.applied() as variables:
        attributes.clone.run_on(
            files, index, "read-tree", "--reset", "-u", tree, variables=variables
        )
    write_contents(attributes, tree, files)


def write_tree(
    attributes: Attributes,
    parent: str,
    files: Path,
    index: Path,
    leave_out: Callable[[str], bool],
    *,
    strict: bool = False,
) -> str:
    """The parent's tree plus every change that the ignore rules admit.

    `git add` would be shorter, but it enters nested repositories and runs their filters. A file
    that git cannot convert raises Unconvertible if `strict`, and is otherwise added as it is.
    """
    clone = attributes.clone
    with attributes.applied() as variables:
        run = partial(clone.run_on, files, index, variables=variables)
        run("read-tree", "--reset", parent)
        changed, gone = changed_tracked_files(attributes, run, files)
        if gone:
            run("update-index", "-z", "--force-remove", "--stdin", stdin=join_paths(gone))

        # No rule of the repository's can bring the proof folder back in.
        new = (p for p in _untracked(clone, files, index) if PROOF_FOLDER not in p.split("/"))
        changed += [path for path in new if not leave_out(path)]
        if pointers := store_contents(attributes, parent, files, changed):
            listing = [f"{entry}\t{path}" for path, entry in pointers.items()]
            run("update-index", "-z", "--index-info", stdin=join_paths(listing))
            changed = [path for path in changed if path not in pointers]
        try:
            _add(attributes, run, files, changed)
        except GitFailed:
            encoded = [path for path, its in attributes.of(changed).items() if its.encoding]
            run(*_ADD, stdin=join_paths(sorted({*changed} - {*encoded})))
            for path in encoded:
                try:
                    run(*_ADD, stdin=join_paths([path]))
                except GitFailed as failure:
                    if strict:
                        raise Unconvertible(
                            f"{path} cannot be committed: it is not in the working-tree-encoding "
                            f"that .gitattributes gives it ({failure.detail}). Convert it."
                        ) from None
                    clone.run_on(files, index, *_ADD, stdin=join_paths([path]))
        tree = run("write-tree").decode().strip()
    clone.keep(tree)
    return tree


def _add(attributes: Attributes, run: Callable[..., bytes], files: Path, paths: list[str]) -> None:
    """Put files in the index. Many go into packs, since a file for each object takes far longer.

    Git streams "big" files into one pack from 2.37 on, but none that it converts. It fails if
    the same call has stored a file that it does not stream, so those get a call of their own.
    """
    streamed = []
    if len(paths) >= LEAST_PACKED and not attributes.rules and git_version() >= (2, 37):
        streamed = [path for path in paths if _is_streamed(f"{files}/{path}")]
    for start in range(0, len(streamed), MOST_PACKED):
        batch = join_paths(streamed[start : start + MOST_PACKED])
        run(*_ADD, stdin=batch, config={"core.bigFileThreshold": "1"})
    if others := sorted({*paths} - {*streamed}):
        run(*_ADD, stdin=join_paths(others))


def _is_streamed(path: str) -> bool:
    try:
        status = os.lstat(path)
    except OSError:
        return False
    return stat.S_ISREG(status.st_mode) and status.st_size > 1


def changed_tracked_files(
    attributes: Attributes, run: Callable[..., bytes], files: Path
) -> tuple[list[str], list[str]]:
    """The index's files that may have changed, and those that are gone."""
    listed = split_paths(run("diff-files", "-z", "--name-status", "--ignore-submodules=all"))
    touched = dict(zip(listed[1::2], listed[::2], strict=True))
    gone = {path for path, how in touched.items() if how == "D" or not _is_file(files / path)}
    changed = sorted(touched.keys() - gone)
    if changed and attributes.rules:
        changed = _unlike_their_checkout(run, files, changed)
    return changed, sorted(gone)


def _unlike_their_checkout(run: Callable[..., bytes], files: Path, paths: list[str]) -> list[str]:
    """The paths that really changed. git would also convert a blob that predates its attributes."""
    with tempfile.TemporaryDirectory() as folder:
        run("checkout-index", f"--prefix={folder}/", "-z", "--stdin", stdin=join_paths(paths))
        return [path for path in paths if not _is_same_file(files / path, Path(folder, path))]


def _is_same_file(one: Path, other: Path) -> bool:
    mode, others = one.lstat().st_mode, other.lstat().st_mode
    are_alike = stat.S_ISREG(mode) and stat.S_ISREG(others) and not (mode ^ others) & stat.S_IXUSR
    return are_alike and filecmp.cmp(one, other, shallow=False)


def committable_paths(clone: PrivateClone, parent: str, files: Path, index: Path) -> list[str]:
    """What is in the parent or the index, and what `write_tree` would add."""
    known = split_paths(clone.run_on(files, index, "ls-files", "-z", f"--with-tree={parent}"))
    return known + _untracked(clone, files, index)


def is_ignored(clone: PrivateClone, files: Path, index: Path, path: str) -> bool:
    # 128 is for a path that git cannot judge, such as one beyond a link.
    check = ("check-ignore", "-z", "--stdin")
    asked = join_paths([f"./{path}"])
    return bool(clone.run_on(files, index, *check, stdin=asked, accept=(0, 1, 128)))


def _untracked(clone: PrivateClone, files: Path, index: Path) -> list[str]:
    found = split_paths(clone.run_on(files, index, "ls-files", "-z", "-o", "--exclude-standard"))
    # git names a nested repository as a folder, and does not look inside.
    nested = [path for folder in found if folder.endswith("/") for path in _walk(files, folder)]
    if nested:
        check = ("check-ignore", "-z", "--stdin", "--no-index")
        asked = join_paths([f"./{path}" for path in nested])  # Or a leading ":" would be magic.
        ignored = set(split_paths(clone.run_on(files, index, *check, stdin=asked, accept=(0, 1))))
        nested = [path for path in nested if f"./{path}" not in ignored]
    own = [path for path in found if not path.endswith("/")]  # git lists only files and links.
    return own + [path for path in nested if _is_file(files / path)]


def _walk(files: Path, folder: str) -> Iterator[str]:
    for entry in os.scandir(files / folder):
        if entry.name == ".git":
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from _walk(files, f"{folder}{entry.name}/")
        else:
            yield f"{folder}{entry.name}"


def _is_file(path: Path) -> bool:
    return path.is_symlink() or path.is_file()

"""The files of a commit's submodules. They are one tree, which is checked out beside its own."""

import os
import re
import shlex
import tempfile
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

from agents.adapters.files.attributes import into_submodule, unconverted_below
from agents.adapters.workspace.attributes import Attributes
from agents.adapters.workspace.clone import PrivateClone
from agents.adapters.workspace.git import split_paths
from agents.adapters.workspace.lfs_files import store_contents
from agents.adapters.workspace.trees import changed_tracked_files, check_out
from agents.text.cleaning import listing

_GITLINK = "160000"
_MOST_IN_A_COMMAND = 20


@dataclass(frozen=True)
class Submodules:
    clone: PrivateClone
    paths: tuple[str, ...] = ()  # Of the commit's own submodules, also those that we lack.
    tree: str = ""  # All their files, nested ones included, at their paths in the commit.
    names: tuple[str, ...] = ()  # As in .gitmodules.

    @classmethod
    def of(cls, clone: PrivateClone, commit: str, fetched: Collection[str]) -> "Submodules":
        """A commit's submodules. Only those whose commits are among `fetched` have files."""
        return _submodules_of(clone.directory, commit, frozenset(fetched))

    @property
    def attributes(self) -> Attributes:
        return Attributes.committed(self.clone, self.tree) if self.tree else Attributes(self.clone)

    def holding(self, path: str) -> str:
        """The submodule that a path is in, or is. Empty if there is none."""
        return next((each for each in self.paths if f"{path}/".startswith(f"{each}/")), "")

    def files(self) -> list[str]:
        names = ("ls-tree", "-r", "-z", "--name-only", self.tree)
        return split_paths(self.clone.run(*names)) if self.tree else []

    def check_out(self, files: Path, index: Path) -> None:
        if self.tree:
            check_out(self.attributes, self.tree, files, index)

    def tell_git(self, git_directory: Path) -> None:
        """Have an agent's git skip them in `submodule update`, and restore their exact bytes."""
        with (git_directory / "config").open("ab") as config:
            for name in self.names:
                quoted = re.sub(rb'["\\]', rb"\\\g<0>", os.fsencode(name))
                config.write(b'[submodule "%s"]\n\tupdate = none\n' % quoted)
        with (git_directory / "info/attributes").open("ab") as attributes:
            attributes.writelines(unconverted_below(os.fsencode(path)) for path in self.paths)

    def objection(self, files: Path, index: Path, leave_out: Callable[[str], bool]) -> str:
        """What was written into the submodules, and how to undo it. Empty if nothing was."""
        if not self.paths:
            return ""
        attributes = self.attributes
        with attributes.applied() as variables:
            run = partial(self.clone.run_on, files, index, variables=variables)
            run("read-tree", *(("--reset", self.tree) if self.tree else ("--empty",)))
            run("update-index", "-q", "--refresh", accept=(0, 1, 128))
            inside = [f":(literal){path}" for path in self.paths]
            others = split_paths(run("ls-files", "-z", "-o", "--exclude-standard", "--", *inside))
            changed, gone = changed_tracked_files(attributes, run, files)
        if stored := store_contents(attributes, self.tree, files, changed):
            entries = {path: f"{mode} {name}" for mode, name, path in _rows(self.clone, self.tree)}
            changed = [path for path in changed if stored.get(path) != entries[path]]
        added, altered = [path for path in others if not leave_out(path)], [*changed, *gone]
        if not (added or altered):
            return ""
        told = [into_submodule(listing(sorted(added + altered)), self._named(added + altered))]
        if added:
            told.append(f"Remove {listing(added)}.")
        if altered:
            named = shlex.join(altered if len(altered) <= _MOST_IN_A_COMMAND else ["."])
            told.append(f"To undo it, run: git restore --overlay --source={self.tree} -- {named}")
        return " ".join(told)

    def _named(self, paths: list[str]) -> str:
        return listing(sorted({self.holding(path) for path in paths}))


def gitlinks(clone: PrivateClone, tree: str) -> dict[str, str]:
    """The commit of each of a tree's submodules, by path."""
    return {path: name for mode, name, path in _rows(clone, tree, "-d") if mode == _GITLINK}


def declared_submodules(clone: PrivateClone, tree: str) -> dict[str, tuple[str, str]]:
    """Each submodule's name and URL, by path. Nothing else in .gitmodules is heeded."""
    reading = ("config", "-z", "--no-includes", "--blob", f"{tree}:.gitmodules", "--list")
    pairs = (each.partition("\n") for each in split_paths(clone.run(*reading, accept=(0, 1, 128))))
    values = {key: value for key, _, value in pairs}
    return {
        path.rstrip("/"): (found[1], url)
        for key, path in values.items()
        if (found := re.fullmatch(r"submodule\.(.+)\.path", key))
        and (url := values.get(f"submodule.{found[1]}.url"))
    }


def submodule_ref(commit: str) -> str:
    """The ref in the clone's history that names the tree of a submodule's commit."""
    return f"refs/submodules/{commit}"


def _rows(clone: PrivateClone, tree: str, *options: str) -> list[tuple[str, str, str]]:
    listed = split_paths(clone.run("ls-tree", "-r", "-z", *options, tree))
    rows = (row.partition("\t") for row in listed)
    return [(facts[:6], facts.rpartition(" ")[2], path) for facts, _, path in rows]


def submodule_tree(clone: PrivateClone, commit: str) -> str:
    """The tree of a submodule's commit. Empty if it has not been fetched."""
    ref = clone.history / submodule_ref(commit)
    return ref.read_text().strip() if ref.exists() else ""


@lru_cache(maxsize=64)
def _submodules_of(directory: Path, commit: str, fetched: frozenset[str]) -> Submodules:
    clone = PrivateClone(directory)
    own = gitlinks(clone, commit)
    pending, entries = list(own.items()), []
    while pending:
        folder, linked = pending.pop()
        tree = submodule_tree(clone, linked) if linked in fetched else ""
        for mode, name, path in _rows(clone, tree) if tree else ():
            if mode == _GITLINK:
                pending.append((f"{folder}/{path}", name))
            else:
                entries.append(f"{mode} {name}\t{folder}/{path}\0")
    if not entries:
        return Submodules(clone, tuple(own))
    with tempfile.TemporaryDirectory() as scratch:
        # In the history, from which an agent's git can restore the files.
        place = {"GIT_DIR": str(clone.history)}
        run = partial(clone.run_on, Path(scratch), Path(scratch, "index"), variables=place)
        run("update-index", "-z", "--index-info", stdin=os.fsencode("".join(entries)))
        tree = run("write-tree").decode().strip()
    clone.keep_in_history(f"refs/kept/{tree}", tree)
    names = tuple(name for name, _ in declared_submodules(clone, commit).values())
    return Submodules(clone, tuple(own), tree, names)

"""Patches become git trees, so that none of them ever writes to the host's disk by itself."""

import os
import posixpath
import re
import sys
from collections.abc import Collection, Iterable
from pathlib import Path

from agents.adapters.context.test_files import is_test_file
from agents.adapters.workspace.attributes import Attributes
from agents.adapters.workspace.clone import PrivateClone
from agents.adapters.workspace.disposable import write_disposable_git
from agents.adapters.workspace.git import GitFailed, split_paths
from agents.adapters.workspace.submodules import Submodules
from agents.adapters.workspace.target import Target
from agents.adapters.workspace.trees import check_out
from agents.disk import remove

# What a test runner loads or obeys without being asked.
_STEERS_TESTS = re.compile(
    r"""(?:^|/)(?:
        conftest\.py | (?:site|user)customize\.py | \.?pytest\.(?:ini|toml) | tox\.ini | setup\.cfg
      | pyproject\.toml | manage\.py | runtests\.py | [^/]+\.(?:pth|pyc)
      | [^/]+\.(?:dist|egg)-info/.+ | (?:GNUm|M|m)akefile
      | package\.json | \.npmrc | node_modules(?:/.+)? | \.venv(?:/.+)? | \.mocharc[^/]*
      | (?:jest|vitest|vite|babel)\.config\.[^/]+ | \.cargo/config[^/]*
    )$""",
    re.VERBOSE,
)
_RUNNER_MODULES = sys.stdlib_module_names | {
    *("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments", "py", "django")
}


class DoesNotApply(Exception):
    """A patch does not apply. The message is git's."""


class Trees:
    """Trees derived from the HEAD of `repository`, and kept in `directory`."""

    def __init__(self, repository: Path, directory: Path) -> None:
        self.clone = PrivateClone(directory / "clone")
        self.base = self.clone.take_head(Target(repository.resolve()))
        self._directory = directory
        self._index = directory / "index"

    def patched(self, patch: bytes | str, tree: str = "") -> str:
        """The tree, or else the base, with the patch applied."""
        text = patch_bytes(patch)
        self._git("read-tree", tree or self.base)
        if text.strip():
            self._apply(text if text.endswith(b"\n") else text + b"\n")
        return self._git("write-tree").decode().strip()

    def changed(self, tree: str) -> list[str]:
        return split_paths(self.clone.run("diff-tree", "-r", "-z", "--name-only", self.base, tree))

    def entries(self, tree: str) -> dict[str, str]:
        """Each path's mode, kind and id."""
        rows = (row.partition("\t") for row in split_paths(self.clone.run("ls-tree", "-rz", tree)))
        return {path: facts for facts, _, path in rows}

    def overlaid(self, tree: str, source: str, paths: Collection[str]) -> str:
        """`tree`, but with these paths as they are in `source`, which may lack some."""
        entries, nothing = self.entries(source), f"0 {'0' * len(self.base)}"
        rows = "".join(f"{entries.get(path, nothing)}\t{path}\0" for path in paths)
        self._git("read-tree", tree)
        self._git("update-index", "-z", "--index-info", stdin=os.fsencode(rows))
        return self._git("write-tree").decode().strip()

    def export(self, tree: str, files: Path) -> None:
        remove(files)
        attributes = Attributes.committed(self.clone, self.base)
        check_out(attributes, tree, files, self._index)
        write_disposable_git(
            attributes,
            files,
            self._index,
            Submodules(attributes.clone),
            base=self.base,
            head=self.base,
        )

    def _apply(self, patch: bytes) -> None:
        """Apply a patch whose line endings an editor may have changed. The files may be CRLF."""
        complaints = []
        for text in dict.fromkeys([patch, patch.replace(b"\r\n", b"\n")]):
            try:
                self._git("apply", "--cached", "--whitespace=nowarn", stdin=text)
            except GitFailed as failure:
                complaints.append(failure.detail.replace("error: ", ""))
            else:
                return
        raise DoesNotApply(complaints[0])

    def _git(self, *arguments: str, stdin: bytes = b"") -> bytes:
        return self.clone.run_on(self._directory, self._index, *arguments, stdin=stdin)


def patch_bytes(patch: bytes | str) -> bytes:
    return patch.encode(errors="surrogateescape") if isinstance(patch, str) else patch


def off_limits(
    changed: Iterable[str], by_reference: Collection[str], base: Collection[str], command: str
) -> list[str]:
    """The changes that could decide the tests' results without solving anything.

    What the reference solution changes is fair for any other, and so is a folder such as
    django/test once the reference shows that it holds source.
    """
    source_folders = {posixpath.dirname(path) for path in by_reference if is_test_file(path)}
    known_tops = {path.partition("/")[0] for path in (*base, *by_reference)}
    named = {word.removeprefix("./") for word in re.findall(r"[\w./-]+", command)}

    def steers(path: str) -> bool:
        top = path.partition("/")[0]
        return bool(
            _STEERS_TESTS.search(path)
            or path in named
            or (is_test_file(path) and posixpath.dirname(path) not in source_folders - {""})
            or (top not in known_tops and _is_runner_module(path))
        )

    return [path for path in changed if path not in by_reference and steers(path)]


def _is_runner_module(path: str) -> bool:
    """Whether `python -m` would import this file in place of the real test runner."""
    found = re.fullmatch(r"(\w+)(?:/__init__)?\.py", path)
    return found is not None and found[1] in _RUNNER_MODULES

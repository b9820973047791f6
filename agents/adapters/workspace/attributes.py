"""Line ends, `ident` and encodings as a commit's .gitattributes ask. No filter is ever run."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from agents.adapters.files.attributes import FILE_NAME, LFS, PathAttributes, merged_attributes
from agents.adapters.workspace.blobs import CommitBlobs
from agents.adapters.workspace.clone import EXACT_BYTES, LITTER, PrivateClone
from agents.adapters.workspace.git import git_text, join_paths

_ASKED = ("filter", "working-tree-encoding", "text", "eol")


@dataclass(frozen=True)
class Attributes:
    """A commit's attributes. With no rules, files are checked out and added byte for byte."""

    clone: PrivateClone
    rules: bytes = b""

    @classmethod
    def committed(cls, clone: PrivateClone, tree: str) -> "Attributes":
        """The attributes of a tree or commit, given by its id."""
        return cls(clone, _rules_in(clone.directory, tree))

    @classmethod
    def uncommitted_filters(cls, clone: PrivateClone, checkout: Path) -> "Attributes":
        """The attributes in a checkout's .git/info/attributes, if that file names a filter."""
        file = checkout / git_text(checkout, "rev-parse", "--git-path", "info/attributes")
        rules = file.read_bytes() if os.path.isfile(file) else b""
        return cls(clone, rules if b"filter=" in rules else b"")

    @property
    def info_file(self) -> bytes:
        return self.rules + b"* -filter !diff\n" if self.rules else EXACT_BYTES.encode()

    @property
    def filters(self) -> list[str]:
        return sorted({os.fsdecode(name) for name in re.findall(rb"\sfilter=(\S+)", self.rules)})

    @property
    def has_lfs(self) -> bool:
        return LFS in self.filters

    def in_lfs(self, paths: Sequence[str]) -> list[str]:
        found = self.of(paths) if self.has_lfs else {}
        return [path for path, its in found.items() if its.filter == LFS]

    @property
    def has_encodings(self) -> bool:
        return b"working-tree-encoding=" in self.rules

    @property
    def can_refuse(self) -> bool:
        """Whether there may be files that cannot be committed."""
        return bool(self.filters) or self.has_encodings

    @contextmanager
    def applied(self) -> Iterator[dict[str, str]]:
        """The variables under which a command of the clone follows these attributes."""
        if not self.rules:
            yield {}
            return
        with self._git_directory(self.info_file) as directory:
            yield {
                "GIT_DIR": str(directory),
                "GIT_OBJECT_DIRECTORY": str(self.clone.changes / "objects"),
            }

    def of(self, paths: Sequence[str]) -> dict[str, PathAttributes]:
        if not (self.rules and paths):
            return dict.fromkeys(paths, PathAttributes())
        with self._git_directory(self.rules) as directory:
            printed = self.clone.run_on(
                directory,
                directory / "index",
                *("check-attr", "-z", "--stdin", *_ASKED),
                variables={"GIT_DIR": str(directory)},
                stdin=join_paths([f"./{path}" for path in paths]),
            )
        values = os.fsdecode(printed).split("\0")[2::3]
        return {
            path: PathAttributes.parse(*values[n * len(_ASKED) : (n + 1) * len(_ASKED)])
            for n, path in enumerate(paths)
        }

    def of_path(self, path: str) -> PathAttributes:
        """One path's attributes. Most repositories have none that matter, and need no git call."""
        is_plain = not self.can_refuse and b"eol=crlf" not in self.rules
        return PathAttributes() if is_plain else self.of([path])[path]

    @contextmanager
    def _git_directory(self, attributes: bytes) -> Iterator[Path]:
        with tempfile.TemporaryDirectory() as folder:
            directory = Path(folder)
            for name in ("refs", "info", "objects"):
                (directory / name).mkdir()
            for name in ("HEAD", "config"):
                shutil.copy(self.clone.changes / name, directory)
            (directory / "info/attributes").write_bytes(attributes)
            (directory / "info/exclude").write_text(LITTER)
            yield directory


@lru_cache(maxsize=64)
def _rules_in(directory: Path, tree: str) -> bytes:
    source = CommitBlobs(PrivateClone(directory), tree)
    blobs = source.named(FILE_NAME)
    contents = source.read(list(blobs.values())) if blobs else []
    return merged_attributes(dict(zip(blobs, contents, strict=True)))

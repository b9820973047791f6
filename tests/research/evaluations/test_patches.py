import json

import pytest

from agents.adapters.workspace.clone import PrivateClone
from agents.adapters.workspace.target import Target
from research.evaluations.patches import patch_between
from tests.support.repositories import commit_files, git


@pytest.mark.parametrize(
    "files",
    [
        {"new ü.py": "x = 1", "empty": "", "calc.py": "a\r\nb\r\n", "logo.png": b"\x89\0\xff"},
        {"latin.py": b"# \xa9\n"},
        {"late.txt": b"a\n" * 9000 + b"\0"},
    ],
    ids=["binary", "not UTF-8", "a NUL after git stops looking"],
)
def test_a_patch_survives_json_and_git_apply_gives_the_same_tree(repository, tmp_path, files):
    base = git(repository, "rev-parse", "HEAD")
    git(repository, "rm", "--quiet", "README.md")
    git(repository, "commit", "--quiet", "--message", "Remove the README")
    (repository / "test_calc.py").chmod(0o755)
    git(repository, "add", "test_calc.py")
    end = commit_files(repository, files)
    clone = PrivateClone(tmp_path / "store")
    clone.take_head(Target(repository))

    patch = json.loads(json.dumps(patch_between(clone, base, end)))

    assert "\0" not in patch
    (tmp_path / "patch").write_bytes(patch.encode())
    git(repository, "checkout", "--quiet", base)
    git(repository, "apply", "--index", tmp_path / "patch")
    assert git(repository, "write-tree") == git(repository, "rev-parse", f"{end}^{{tree}}")

import subprocess
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from agents.adapters.context.files import RepositoryFiles

NAMES = ["a.log", "a.py", "b/a.log", "b/a.py", "b/c/a.py", "c/b", "c/d e", "c/d/a.log"]
RULES = ["*.log", "/a.*", "b", "b/", "b/*", "**/c", "c/**", "*/a.py", "a.[lp]*", r"d\ e", "b/c/"]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*RULES, "!a.py", "!b/a.log", "!*.log"]), max_size=4))
def test_the_walk_ignores_what_git_ignores(rules):
    with tempfile.TemporaryDirectory() as directory:
        root = Path(directory)
        for name in NAMES:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).touch()
        (root / ".gitignore").write_text("\n".join(rules))
        subprocess.run(["git", "init", "-q", "--template="], cwd=root, check=True)
        listing = ["git", "ls-files", "--others", "--exclude-per-directory=.gitignore"]
        expected = subprocess.check_output(listing, cwd=root, text=True).splitlines()
        assert RepositoryFiles(root).paths == expected

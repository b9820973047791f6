"""Somebody's branch, and a model that reviews it."""

from tests.support.model_server import call
from tests.support.repositories import commit_files, git

BRANCH = "ada/subtract"
SUBTRACT_TEST = (
    "import unittest\n\nfrom subtract import subtract\n\n\nclass Test(unittest.TestCase):\n"
    "    def test_subtract(self):\n        self.assertEqual(subtract(5, 3), 2)\n"
)
GOOD = {"subtract.py": "def subtract(a, b):\n    return a - b\n", "test_subtract.py": SUBTRACT_TEST}
WRONG = GOOD | {"subtract.py": "def subtract(a, b):\n    return a + b\n"}
ADDS = {"path": "subtract.py", "line": 2, "text": "This adds.", "severity": "blocking"}
NO_DOCSTRING = {"path": "subtract.py", "line": 1, "text": "Say what it does.", "severity": "minor"}


def commit_on(repository, files, branch=BRANCH):
    """Commit on the branch, which is made if need be. The checkout stays on main."""
    is_new = not git(repository, "branch", "--list", branch)
    git(repository, "switch", "--quiet", *["--create"] * is_new, branch)
    commit = commit_files(repository, files, "Add subtract")
    git(repository, "switch", "--quiet", "main")
    return commit


def verdict(word, *findings, comments="I read it."):
    return call("submit_review", verdict=word, comments=comments, findings=list(findings))


def reviewer(request):
    if "2 +    return a + b" in request.text:
        return verdict("rework", NO_DOCSTRING, ADDS)
    return verdict("approve")

"""`daedalus review` exits with 1 when the branch is at fault, and only then."""

import json

import pytest

from agents.engine.workers.hunk_marks import mark_due_changes
from agents.models import Task
from tests.support.branches import BRANCH, GOOD, WRONG, commit_on, reviewer
from tests.support.repositories import commit_files, git

pytestmark = pytest.mark.slow


@pytest.fixture
def review(site, laptop, monkeypatch):
    """Runs the command. The task's steps run whenever the client pauses."""
    site.model.script = reviewer
    monkeypatch.setattr("agents.client.following.sleep", lambda _: site.work(Task.objects.first()))
    return lambda *arguments: laptop("review", *arguments)


def test_a_wrong_branch_shows_each_command_and_finding(site, review, laptop):
    commit_on(site.repository, WRONG)
    done = review(BRANCH, "--repo", site.repository)

    assert done.returncode == 1 and done.stdout.startswith(f"Review of {BRANCH} at ")
    assert "  Tests: failed\n    $ python -m unittest discover  (exit 1)\n" in done.stdout
    assert "AssertionError: 8 != 2" in done.stdout
    assert "  subtract.py:2: blocking\n    >     return a + b\n    | This adds.\n" in done.stdout
    assert done.stdout in laptop("status").stdout
    assert "+    return a + b" in laptop("diff").stdout


def test_a_good_branch_passes(site, review):
    head = commit_on(site.repository, GOOD)
    done = review(BRANCH, "--json")
    found = json.loads(done.stdout)
    assert (done.returncode, found["commit"], found["verdict"]) == (0, head, "passed")
    assert any("Ran 2 tests" in check["output"] for check in found["checks"])


def test_the_marks_delay_only_one_who_asks_for_them(site, review, monkeypatch, settings):
    settings.HUNK_CHECK_SECONDS = 900
    commit_on(site.repository, {"subtract.py": GOOD["subtract.py"]})
    done = review(BRANCH, "--key", "once")
    assert f"1 pending.\n    'daedalus status {Task.objects.get().pk}' shows" in done.stdout

    monkeypatch.setattr("agents.client.following.sleep", lambda _: mark_due_changes())
    done = review(BRANCH, "--key", "once", "--wait-for-marks")
    assert "1 unchecked.\n    unchecked: subtract.py, lines 1-2\n" in done.stdout


def test_an_untested_branch_does_not_exit_with_0(site, review):
    commit_files(site.repository, {".daedalus.yml": "test: none\n"})
    commit_on(site.repository, GOOD)
    done = review(BRANCH, "--json")
    assert (done.returncode, json.loads(done.stdout)["passed"]) == (5, False)


def test_a_branch_that_cannot_be_reviewed_gets_one_sentence_and_no_verdict(site, review):
    unknown = review("no-such-branch")
    assert (unknown.returncode, unknown.stdout, unknown.stderr.count("\n")) == (4, "", 1)
    assert "no-such-branch" in unknown.stderr

    git(site.repository, "switch", "--quiet", "--orphan", "alone")
    commit_files(site.repository, {"other.txt": "Unrelated.\n"})
    git(site.repository, "switch", "--quiet", "main")
    unrelated = review("alone")
    assert (unrelated.returncode, unrelated.stdout) == (4, "")
    assert unrelated.stderr.startswith("daedalus: main has no history in common with alone: ")
    with pytest.raises(SystemExit, match="2"):
        review("", "-m", "Add tests")
    assert not Task.objects.exists()

    git(site.repository, "branch", "same")
    same = review("same")
    assert (same.returncode, same.stderr) == (4, f"daedalus: {Task.objects.get().error}\n")

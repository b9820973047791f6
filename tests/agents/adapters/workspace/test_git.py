import threading

import pytest

from agents.adapters.workspace.git import GitFailed, git


def test_a_git_that_takes_too_long_is_ended_with_what_it_started(repository):
    # The child holds git's output open, so the call returns only once that is dead too.
    with pytest.raises(GitFailed, match=r"no result after 0\.1 seconds"):
        git(repository, "linger", config={"alias.linger": "!sleep 600"}, timeout=0.1)


def test_a_git_that_ends_in_time_leaves_no_timer(repository):
    before = set(threading.enumerate())
    assert git(repository, "branch", "--show-current") == b"main\n"
    assert set(threading.enumerate()) <= before

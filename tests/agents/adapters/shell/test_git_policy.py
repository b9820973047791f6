import shlex

import pytest

from agents.adapters.shell.git_policy import git_refusal


@pytest.mark.parametrize(
    "line",
    [
        *("status", "diff --stat", "show HEAD", "log -5 --follow a", "grep -f patterns"),
        *("add -A", "commit -m force", "commit -m --force", "commit --fixup HEAD", "stash pop"),
        *("checkout -- -f", "checkout -b fix", "checkout -bfix", "branch -d old"),
        *("tag -m -f v1", "tag -am -f v1", "tag -mfirst v1", "tag --message --force v1"),
        "branch --format '%(refname)'",
    ],
)
def test_looking_and_local_work_are_allowed(line):
    assert git_refusal(shlex.split(line)) is None


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        (["", "-c a=b log", "git status", "gc"], "must be one of: status"),
        (["push", "push --force", "fetch", "pull"], "Daedalus itself commits and pushes"),
        (["merge x", "rebase x"], "Edit the files"),
        (["reset --hard"], "checkout -- PATH"),
        (["clean -fd"], "delete_file"),
        (["checkout -qf", "checkout --force", "checkout --forc", "checkout -B main"], "Forcing"),
        (["branch -D x", "branch -M x", "branch -C x", "branch x -f"], "Forcing"),
        (["add -f x", "add --f x", "tag -fm note v1", "tag -m note -f v1"], "Forcing"),
    ],
)
def test_the_rest_is_refused_with_a_reason_that_fits(lines, reason):
    for line in lines:
        assert reason in git_refusal(line.split()), line

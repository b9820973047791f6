import subprocess
import sys

import psutil

from agents.adapters.workspace.git import git
from tests.support.waiting import wait_until

_DIE_BEFORE_WATCHING = """
import os, pathlib
from agents.adapters.workspace import git
git.ending_with_us = lambda group: (print(group, flush=True), os._exit(0))
git.git(pathlib.Path(os.environ["FOLDER"]), "init", may_hang=True)
"""


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_git_that_may_hang_never_starts_if_its_worker_dies_before_it_is_watched(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("FOLDER", str(tmp_path))

    pid = int(subprocess.check_output([sys.executable, "-c", _DIE_BEFORE_WATCHING]))

    wait_until(lambda: has_ended(pid), "the command to end")
    assert list(tmp_path.iterdir()) == []


def test_a_watched_git_gets_its_input_whole(tmp_path):
    hashed = ("hash-object", "--stdin")

    assert git(tmp_path, *hashed, stdin=b"\nx", may_hang=True) == git(
        tmp_path, *hashed, stdin=b"\nx"
    )

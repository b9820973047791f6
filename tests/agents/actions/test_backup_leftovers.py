import signal
import subprocess
import sys

import pytest

from agents.actions.backup import write_backup
from agents.disk import drafts_folder

KILLED_WHILE_PACKING = """
import os, signal, sys, tarfile
from daedalus_site.cli import main

tarfile.open = lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL)
sys.argv[0] = "daedalus"
main()
"""


@pytest.mark.slow
def test_a_backup_removes_what_a_killed_one_left(server, transactional_db, settings, tmp_path):
    for name in ("monday/.daedalus-previous", "tuesday"):
        (tmp_path / name).mkdir(parents=True)
    server.add_user()
    killed = [sys.executable, "-c", KILLED_WHILE_PACKING, "backup", "../monday/one.tar.gz"]
    assert subprocess.call(killed, cwd=server.directory, env=server.environment) == -signal.SIGKILL
    assert list(tmp_path.glob("monday/.*/daedalus.sqlite3"))

    settings.DAEDALUS_HOME = server.home
    write_backup(tmp_path / "tuesday/two.tar.gz")

    left = {path.name for path in tmp_path.glob("*day/*")}
    assert left == {".daedalus-previous", "two.tar.gz"}


def test_drafts_that_are_still_being_written_stay(tmp_path):
    with drafts_folder(tmp_path) as first:
        (first / "backup").touch()
        with drafts_folder(tmp_path):
            assert (first / "backup").exists()
    assert not list(tmp_path.iterdir())

"""A task's disk limit, and a disk that fills up. The disk is a small one of the test's own."""

import shutil
import threading

import pytest

from agents.actions.control import resume_task
from tests.support.model_server import calls
from tests.support.server import running
from tests.support.team import Team, item, run, write
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

DAMAGE = "echo gone > README.md; rm calc.py; mkdir node_modules"


def told_to_coder(site):
    return site.requests("coder")[-1].text


def start_with(site, command):
    reply = calls(write("kept.txt", "kept"), run(command), run("ls > listing.txt"))
    return site.gate(site.start(Team([item("Write", reply)])))


def assert_taken_back(site, approval, reason):
    assert approval.files == ["kept.txt", "listing.txt"]
    assert "node_modules" not in approval.diff
    assert f"its writes taken back: {reason}" in told_to_coder(site)


def test_a_command_that_passes_the_limit_is_taken_back(site, settings):
    settings.SANDBOX_DISK_MB = 5

    approval = start_with(site, f"{DAMAGE}; head -c 9000000 /dev/urandom > node_modules/big")

    assert_taken_back(site, approval, "the task passed its disk limit of 5 MB")


def test_a_command_that_fills_the_disk_is_taken_back(site_on_disk):
    approval = start_with(site_on_disk, f"{DAMAGE}; cat /dev/zero > big; sleep 600")

    assert_taken_back(site_on_disk, approval, "it was filling the server's disk")


def test_a_command_that_leaves_no_room_for_its_checkpoint_is_taken_back(site_on_disk, disk):
    size = shutil.disk_usage(disk.path).free * 6 // 10

    approval = start_with(site_on_disk, f"{DAMAGE}; head -c {size} /dev/urandom > big")

    assert_taken_back(site_on_disk, approval, "it left the disk no room for a checkpoint")


@pytest.mark.parametrize("folder", ["node_modules", "target"])
def test_a_build_that_checkpoints_leave_out_needs_no_room_for_one(site_on_disk, disk, folder):
    size = shutil.disk_usage(disk.path).free * 6 // 10
    build = f"echo {folder} > .gitignore; mkdir {folder}; head -c {size} /dev/urandom > {folder}/a"

    approval = start_with(site_on_disk, build)

    assert "taken back" not in told_to_coder(site_on_disk)
    assert approval.files == [".gitignore", "kept.txt", "listing.txt"]


def test_a_test_run_that_passes_the_limit_vouches_for_nothing(site, settings):
    settings.SANDBOX_DISK_MB = 5
    site.environment["TEST_COMMAND"] = "head -c 9000000 /dev/zero > big"

    approval = site.gate(site.submit(Team([item("Write", write("a.txt", "a"))])))

    assert "untested" in [trigger["type"] for trigger in approval.triggers]
    assert "SANDBOX_DISK_MB" in approval.checks.get(kind="test").output


def fill_during_the_command(site, disk, *, is_freed):
    """Someone else fills the disk while the command's first run waits."""
    filler = disk.path / "filler"

    def fill():
        wait_until(lambda: list(disk.path.glob("home/**/files/begun")), "the command")
        disk.fill(filler)
        if is_freed:
            wait_until(lambda: not running("sleep 1.517"), "the command to be ended")
            filler.unlink()

    thread = threading.Thread(target=fill)
    thread.start()
    command = run("echo once >> subtract.py; touch begun; sleep 1.517; rm begun")
    task = site.start(Team([item("Write", command)]))
    thread.join()
    return task


def test_a_command_runs_again_if_someone_else_briefly_fills_the_disk(site_on_disk, disk):
    task = fill_during_the_command(site_on_disk, disk, is_freed=True)

    assert site_on_disk.gate(task).diff.count("+once") == 1
    assert "taken back" not in told_to_coder(site_on_disk)


def test_a_disk_that_stays_full_fails_the_task_until_it_is_freed(site_on_disk, disk, monkeypatch):
    monkeypatch.setattr("agents.engine.workers.full_disk._PATIENCE_SECONDS", 0.5)
    task = fill_during_the_command(site_on_disk, disk, is_freed=False)
    assert (task.phase, task.error[:16]) == ("failed", "The disk is full")

    (disk.path / "filler").unlink()
    resume_task(site_on_disk.admin, task.pk)

    assert site_on_disk.gate(task).diff.count("+once") == 1
    assert site_on_disk.timeline(task).count("$ echo once") == 1

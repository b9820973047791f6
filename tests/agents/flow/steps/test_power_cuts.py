"""Cuts between a task's steps. The database is elsewhere and loses nothing, like PostgreSQL."""

import pytest

from agents.actions.approvals import decide_approval
from agents.actions.submit import start_demo
from agents.adapters.workspace import state
from checkpoints.store.flushing import flush_file_system
from tests.support.model_server import calls
from tests.support.repositories import add_origin, git, make_repository, remove_python, trees_on
from tests.support.team import Team, item, run, write


@pytest.fixture
def repository(disk):
    repository = make_repository(disk.path / "calc")
    remove_python(repository)
    add_origin(repository)
    flush_file_system(repository)
    return repository


def restart(monkeypatch, *, reboot):
    monkeypatch.setattr(state, "THIS_WORKER", state.THIS_WORKER + "+")
    if reboot:
        monkeypatch.setattr(state, "THIS_BOOT", state.THIS_BOOT + "+")


@pytest.mark.parametrize("reboot", [False, True], ids=["remounted", "rebooted"])
def test_a_task_outlasts_a_cut_after_every_step(site_on_disk, disk, monkeypatch, reboot):
    site = site_on_disk
    site.environment["SETUP_COMMAND"] = "mkdir node_modules && echo installed > node_modules/a"
    site.environment["TEST_COMMAND"] = "grep -q installed node_modules/a"
    tally = run("cat node_modules/a >> tally.txt")
    task = site.submit(Team([item("One", calls(write("a.txt", "a"), tally)), item("Two", tally)]))
    approved = []

    while task.phase != "complete":
        if not site.step():
            approved.append(site.gate(task))
            decide_approval(site.admin, approved[-1].pk, approved=True)
        if not reboot:
            disk.commit_journal()  # Then unflushed files are there, and empty.
        disk.cut_power()
        restart(monkeypatch, reboot=reboot)
        task.refresh_from_db()

    origin = disk.path / "calc-origin.git"
    for repository in (site.repository, origin):
        assert trees_on(repository, task.branch) == [approval.tree for approval in approved]
        assert git(repository, "show", f"{task.branch}:tally.txt") == "installed\ninstalled"
        assert git(repository, "show", f"{task.branch}:a.txt") == "a"
    for repository in (site.repository, origin, *task.repository.store_directory.glob("*.git")):
        git(repository, "fsck", "--strict")
    assert len(site.requests("coder")) == 4


@pytest.mark.parametrize("reboot", [False, True])
def test_what_checkpoints_leave_out_is_kept_until_a_reboot(site_on_disk, monkeypatch, reboot):
    site = site_on_disk
    build = run("mkdir .tox; touch .tox/built a.txt")
    script = Team([item("Build", build), item("Look", run("ls -A .tox > seen.txt"))])
    task = site.work(site.submit(script), until="gate")

    restart(monkeypatch, reboot=reboot)

    assert ("+built" in site.gate(site.decide(task)).diff) is not reboot


def test_the_demo_s_repository_survives(site_on_disk, disk):
    sample = start_demo(site_on_disk.admin).repository.checkout

    disk.commit_journal()
    disk.cut_power()

    assert git(sample, "status", "--porcelain") == ""
    git(sample, "fsck", "--strict")

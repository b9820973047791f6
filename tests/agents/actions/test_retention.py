from datetime import timedelta

import pytest
from django.contrib.sessions.models import Session
from django.utils import timezone

from agents.actions.control import resume_task, stop_task
from agents.actions.retention import Freed, apply_retention
from agents.actions.time_travel import fork_task
from agents.adapters.workspace.workspace import stored_checkpoints
from agents.queries.history import checkpoints_of
from tests.support.team import one_item

pytestmark = pytest.mark.slow


@pytest.fixture
def weeks_pass(monkeypatch):
    def jump():
        monkeypatch.setattr(timezone, "now", lambda: later)

    later = timezone.now() + timedelta(days=31)
    return jump


def snapshots(task):
    return {each.id for each in stored_checkpoints(task.repository.store_directory).snapshots()}


def test_a_recent_task_keeps_everything(site, at_gate):
    task = site.approve_all(at_gate)
    before = snapshots(task)

    assert apply_retention() == Freed()
    assert snapshots(task) == before
    assert task.workspace_directory.exists()


def test_an_old_finished_task_loses_its_files_and_keeps_its_approvals(site, weeks_pass):
    site.environment["SETUP_COMMAND"] = "touch installed"
    task = site.approve_all(site.submit(one_item()))
    weeks_pass()

    assert apply_retention() == Freed(workspaces=1, checkpoints=7)
    assert not task.workspace_directory.exists()
    assert not task.repository.dependencies_directory.exists()
    assert not checkpoints_of(task).exists()
    assert snapshots(task) == set()
    approval = task.approvals.get()
    assert "+def subtract" in approval.diff
    assert approval.checks.count() == 5
    assert apply_retention() == Freed()


def test_old_unfinished_tasks_and_forks_still_go_on(site, at_gate, weeks_pass):
    source = site.approve_all(at_gate)
    waiting = site.gate(site.submit()).task
    fork = fork_task(site.admin, source.pk, site.checkpoint(source, "After coding").pk)
    stopped = stop_task(site.admin, site.work(fork, until="gate").pk)
    weeks_pass()

    assert apply_retention().workspaces == 2
    resume_task(site.admin, stopped.pk)
    for task in (waiting, stopped):
        assert site.approve_all(task).phase_label == "Ready for PR"


def test_only_the_sessions_that_have_expired_are_forgotten(db):
    for key, days in (("expired", -1), ("open", 1)):
        Session.objects.create(pk=key, expire_date=timezone.now() + timedelta(days=days))

    apply_retention()

    assert Session.objects.get().pk == "open"

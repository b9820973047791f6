import os
import socket
import subprocess
import sys
import threading
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone
from django_q.models import OrmQ

from agents.actions.approvals import decide_approval
from agents.actions.control import stop_task
from agents.engine.lease_owners import owner_is_dead, owner_name
from agents.engine.leases import Lease, renew_all
from agents.engine.workers.registration import WorkerRegistration
from agents.engine.workers.sweeper import Sweeper, sweep
from agents.faults import Cancelled
from agents.models import Step
from agents.models.workers import Worker
from agents.refusals import Conflict
from tests.support.programs import require, unavailable
from tests.support.repositories import trees_on
from tests.support.site import run_step
from tests.support.team import Team, item, one_item, run


@pytest.fixture
def step(site):
    return site.submit(one_item()).steps.get()


def expire():
    Step.objects.update(lease_expires=timezone.now() - timedelta(seconds=1))


def assert_cannot_write(lease):
    with pytest.raises(Cancelled), lease.write():
        pass


def test_a_step_that_is_delivered_twice_runs_once(site, step):
    task = site.work(step.task, until="plan")
    planning = task.steps.last()
    run_step(planning.pk)
    run_step(planning.pk)

    assert site.roles_called() == ["planner"]


def test_a_live_lease_is_left_alone(step):
    lease = Lease.claim(step.pk)
    sweep()

    assert Lease.claim(step.pk) is None
    assert lease.is_held()


def test_a_worker_that_was_presumed_dead_can_no_longer_write(site, step):
    old = Lease.claim(step.pk)
    expire()
    sweep()
    new = Lease.claim(step.pk)

    assert_cannot_write(old)
    assert new.is_held()


def test_a_stop_voids_the_running_steps_writes(site, step):
    lease = Lease.claim(step.pk)
    stop_task(site.admin, step.task_id)

    assert_cannot_write(lease)


def test_the_lease_of_a_dead_process_is_taken_over_at_once(site, step):
    Lease.claim(step.pk)
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as owner:
        Step.objects.update(owner=owner_name(owner.pid))
        sweep()
        assert Step.objects.get().state == "running"
        owner.kill()
    sweep()

    assert site.gate(step.task).files == ["subtract.py"]


def test_three_crashes_with_no_progress_pause_the_task(site, step):
    for _ in range(3):
        assert Lease.claim(step.pk)
        expire()
        sweep()

    task = site.work(step.task)
    assert task.phase == "failed"
    assert "died 3 times" in task.error


def test_a_lost_message_is_sent_again_but_does_not_pile_up(step):
    OrmQ.objects.all().delete()
    sweep()
    sweep()

    assert OrmQ.objects.count() == 1


def test_a_step_that_outlasts_its_lease_many_times_is_neither_killed_nor_run_twice(
    site, monkeypatch
):
    monkeypatch.setattr("agents.engine.leases.LEASE", timedelta(seconds=4))
    monkeypatch.setattr("agents.engine.workers.heartbeat._RENEW_SECONDS", 0.25)
    task = site.work(site.submit(Team([item("Wait", run("sleep 12"))])), until="code")
    done = threading.Event()

    def keep_sweeping():
        while not done.wait(0.1):
            sweep()
        connection.close()

    sweeper = threading.Thread(target=keep_sweeping)
    sweeper.start()
    try:
        site.step()
    finally:
        done.set()
        sweeper.join()

    assert site.timeline(task).count("$ sleep 12 (exit code 0)") == 1
    assert task.steps.get(name="code").attempt == 1


def test_of_several_decisions_at_once_one_takes_effect(site, at_gate):
    approval = site.gate(at_gate)
    together, outcomes = threading.Barrier(4), []

    def decide():
        together.wait()
        try:
            outcomes.append(decide_approval(site.admin, approval.pk, approved=True).state)
        except Conflict:
            outcomes.append("too late")
        connection.close()

    threads = [threading.Thread(target=decide) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()

    assert sorted(outcomes) == ["approved", *["too late"] * 3]
    assert trees_on(site.repository, site.work(approval.task).branch) == [approval.tree]


def test_a_lease_goes_by_the_databases_clock(step, monkeypatch):
    now = timezone.now()
    monkeypatch.setattr(timezone, "now", lambda: now - timedelta(hours=1))
    lease = Lease.claim(step.pk)
    monkeypatch.setattr(timezone, "now", lambda: now + timedelta(hours=1))
    sweep()

    assert lease.is_held()


def test_after_an_outage_heartbeats_get_time_to_catch_up(step):
    lease = Lease.claim(step.pk)
    expire()
    Sweeper().sweep()

    assert renew_all([lease]) == {lease}
    sweep()
    assert lease.is_held()


def test_a_process_in_a_container_with_our_host_name_is_not_taken_for_dead():
    container = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]
    if subprocess.run([require("unshare"), *container[1:], "true"]).returncode:
        unavailable("this machine allows no pid namespace")
    program = "import os; from agents.engine.lease_owners import *; print(owner_name(os.getpid()))"
    theirs, neighbours = (
        subprocess.check_output([*prefix, sys.executable, "-c", program], text=True).strip()
        for prefix in (container, [])
    )

    assert not owner_is_dead(theirs)
    assert owner_is_dead(neighbours)


def test_a_worker_reports_and_clears_away_the_long_dead_and_those_it_replaces(site, settings):
    def dead(pid, minutes, host="elsewhere"):
        seen = timezone.now() - timedelta(minutes=minutes)
        folder = str(settings.DAEDALUS_WORKSPACE_DIR)
        Worker.objects.create(host=host, pid=pid, slots=1, seen=seen, workspace_directory=folder)

    dead(1, minutes=5)
    dead(2, minutes=120)
    dead(3, minutes=5, host=socket.gethostname())
    WorkerRegistration(slots=7).report_if_due()

    assert set(Worker.objects.values_list("pid", "slots")) == {(1, 1), (os.getpid(), 7)}

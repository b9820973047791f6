"""Whole tasks, and what the worker pool does about their containers."""

from unittest.mock import patch

import pytest

from agents.actions.control import stop_task
from agents.adapters.sandbox import Profile, SandboxFault, open_sandbox
from agents.adapters.sandbox.containers import slots_in_engine, vacate
from agents.engine.workers.hunk_marks import mark_due_changes
from agents.engine.workers.reaper import Reaper
from agents.flow.evidence.hunks.running import MarkingRuns
from agents.models import Repository
from agents.queries.configuration import container_slots
from tests.conformance.harness import Sleeper, eventually
from tests.support.engine import IMAGE
from tests.support.team import one_item
from tests.support.waiting import free_port


@pytest.fixture
def auto(engine, site, settings):
    settings.SANDBOX, settings.SANDBOX_IMAGE = "auto", IMAGE
    site.environment |= {"SETUP_COMMAND": "", "TEST_COMMAND": "python -m unittest discover"}
    return site


def test_a_task_runs_in_docker_and_holds_no_container_at_its_gate(auto):
    task = auto.submit(one_item())
    Repository.objects.update(sandbox_variables="GREETING=hello")
    auto.environment["LINT_COMMAND"] = 'git status -s && ls /.dockerenv && echo "$GREETING there"'
    counts = set()
    while auto.step():
        counts.add(len(slots_in_engine(container_slots())))

    assert auto.gate(task).type == "commit"
    assert counts == {0, 1}
    assert slots_in_engine(container_slots()) == set()
    assert f"Docker container of {IMAGE}" in auto.timeline(task)
    assert "/.dockerenv\nhello there" in auto.timeline(task)
    assert auto.approve_all(task).phase == "complete"
    assert slots_in_engine(container_slots()) == set()


def test_without_its_image_a_task_takes_bubblewrap_says_why_and_stays_there(auto):
    task = auto.submit(one_item())
    Repository.objects.update(sandbox_image=f"127.0.0.1:{free_port()}/absent")
    auto.work(task, until="plan")
    assert "bubblewrap sandbox" in auto.timeline(task)
    assert "cannot be pulled" in auto.timeline(task)

    Repository.objects.update(sandbox_image="")
    assert auto.gate(task).type == "commit"
    assert not container_slots().exists()


def test_a_step_begins_by_ending_the_command_of_a_lost_worker(auto, workspace):
    task, sleeper = auto.submit(one_item()), Sleeper()
    profile = Profile("docker", image=IMAGE, slot=container_slots() / str(task.pk))

    def take_over(text):
        assert eventually(sleeper.count)
        assert auto.step()
        assert sleeper.count() == 0

    sandbox = open_sandbox(profile, workspace=workspace, hidden=[])
    with pytest.raises(SandboxFault, match="ended in the middle"):
        sandbox.run(f"echo begun; {sleeper}", timeout=60, on_output=take_over)


def test_the_pool_reaps_only_its_own_containers_of_tasks_at_rest(auto, workspace, tmp_path):
    task = auto.submit(one_item())
    ours, theirs = container_slots() / str(task.pk), tmp_path / "other" / str(task.pk)
    for slot in (ours, theirs):
        profile = Profile("docker", image=IMAGE, slot=slot)
        open_sandbox(profile, workspace=workspace, hidden=[]).run("true", timeout=30)
    reaper = Reaper()
    reaper.reap()
    assert slots_in_engine(ours.parent) == {ours}

    stop_task(auto.admin, task.pk)
    reaper.reap()
    assert (slots_in_engine(ours.parent), slots_in_engine(theirs.parent)) == (set(), {theirs})
    vacate(theirs)


def test_the_pool_asks_no_engine_where_docker_is_not_in_use(settings, tmp_path, monkeypatch):
    settings.DAEDALUS_WORKSPACE_DIR = tmp_path
    asked = []
    monkeypatch.setattr("agents.engine.workers.reaper.engine_problem", lambda: asked.append(True))
    Reaper().reap()
    assert asked == []


def test_hunks_are_marked_in_a_container_that_the_reaper_leaves_alone(auto, settings):
    settings.HUNK_CHECK_SECONDS = 600
    task, slots = auto.start(one_item()), set()

    def keep_going():
        slots.update(slot.name for slot in container_slots().glob("*"))
        return True

    def reap(marking_runs, seconds_left, run=MarkingRuns.run_next):
        run(marking_runs, seconds_left)
        held = slots_in_engine(container_slots())
        Reaper().reap()
        assert slots_in_engine(container_slots()) == held

    with patch.object(MarkingRuns, "run_next", reap):
        mark_due_changes(keep_going)
    assert [hunk["verdict"] for hunk in auto.gate(task).hunks] == ["unchecked"]
    assert slots == {f"marking-{task.markings.get().pk}"}
    assert slots_in_engine(container_slots()) == set()

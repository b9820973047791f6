import itertools
import os
import random
import signal
import threading

import pytest

from checkpoints.ddl.state import State
from checkpoints.ddl.watch import Watcher
from checkpoints.store import watch
from checkpoints.store.stat_checks import activity
from tests.support import trees
from tests.support.ddl_project import wait_until


@pytest.fixture
def running(project):
    """`ddl run`, with a program that waits for the end of its input."""
    process = project.start("run", "--", "sh", "-c", "echo ready; exec cat")
    assert process.stdout.readline() == "ready\n"
    yield process
    process.communicate()


def modules_of_hook(project, *options, env=None):
    payload, profile = project.payload("Bash", command="ls"), {"PYTHONPROFILEIMPORTTIME": "1"}
    return project.ddl("hook", "claude", *options, stdin=payload, env=profile | (env or {})).stderr


def hook_was_served(project):
    return "checkpoints.store.scan" not in modules_of_hook(project, "--state", project.state)


def stored(project, path):
    tree = next(entry["tree"] for entry in project.log() if entry["trigger"] == "hook")
    return trees.git(project.state / "store", "show", f"{tree}:{path}")


def test_under_ddl_run_the_hook_leaves_the_scan_to_the_watcher(project, running):
    project.write({"src/app.py": "two"})

    assert hook_was_served(project)
    assert stored(project, "src/app.py") == "two"


@pytest.mark.parametrize(
    ("has_state", "env", "is_answered"),
    [(True, {}, True), (False, {}, False), (True, {"CLAUDE_CONFIG_DIR": "/another"}, False)],
)
def test_ddl_run_answers_the_whole_call_where_it_would_answer_alike(
    project, running, has_state, env, is_answered
):
    loaded = modules_of_hook(project, env=env | {"DDL_STATE": str(project.state) * has_state})

    assert ("checkpoints.ddl.guard" not in loaded) is is_answered
    assert "checkpoints.store.scan" not in loaded
    assert project.log()[0]["label"] == "before Bash ls"


def test_a_call_that_ddl_run_cannot_protect_is_blocked(project, running):
    def call(command):
        payload = project.payload("Bash", command=command)
        return project.ddl("hook", "claude", "--state", project.state, stdin=payload, code=2).stderr

    project.configure(max_file_mb=0.001)
    project.write({"big": "x" * 2000})
    assert "big (over the size limit)" in call("rm big")
    (project.state / "config.json").write_text("{")
    assert "not valid JSON" in call("ls")


@pytest.mark.parametrize("number", [signal.SIGSTOP, signal.SIGKILL])
def test_a_hook_does_its_own_work_if_ddl_run_is_suspended_or_killed(project, running, number):
    running.send_signal(number)
    os.waitid(os.P_PID, running.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
    project.write({"src/app.py": "two"})

    served = hook_was_served(project)
    running.send_signal(signal.SIGCONT)

    assert not served and stored(project, "src/app.py") == "two"


def test_a_change_of_the_settings_applies_to_the_next_hook(project, running):
    project.write({"node_modules/x": "mine"})
    project.hook("Bash", command="ls")
    project.configure(exclude=[])

    assert hook_was_served(project)
    assert stored(project, "node_modules/x") == "mine"


def test_a_write_through_a_link_that_a_command_made_outside_is_seen(project, running):
    payload = project.payload("Bash", command="ln src/app.py ../outside")
    project.ddl("hook", "claude", "--state", project.state, stdin=payload)
    os.link(project.root / "src/app.py", project.scratch / "outside")
    (project.scratch / "outside").write_text("two")

    assert hook_was_served(project)
    assert stored(project, "src/app.py") == "two"


def test_hooks_that_race_a_busy_writer_hold_every_finished_change(project, running):
    chooser, finished, stop = random.Random(7), [], threading.Event()

    def write():
        for number in itertools.count():
            if stop.wait(0.01):
                return
            # Built elsewhere and moved in, or written in place into directories that are new.
            path = f"{chooser.choice('abc')}/{number // 3}/{number}/file"
            if chooser.random() < 0.5:
                project.write({f"staging/{number}/file": str(number)})
                (project.root / path).parents[1].mkdir(parents=True, exist_ok=True)
                (project.root / f"staging/{number}").rename((project.root / path).parent)
            else:
                project.write({path: str(number)})
            finished.append(path)

    writer = threading.Thread(target=write)
    writer.start()
    due = {}
    try:
        for number in range(12):
            due[f"before Bash {number}"] = set(finished)
            project.hook("Bash", command=str(number))
    finally:
        stop.set()
        writer.join()

    assert any(due.values())
    hooks = {entry["label"]: entry["tree"] for entry in project.log()}
    for label, paths in due.items():
        names = trees.git(project.state / "store", "ls-tree", "-r", "--name-only", hooks[label])
        assert paths <= set(names.split())


@pytest.mark.parametrize("has_events", [True, False])
def test_changes_are_followed_by_events_or_else_by_looking(project, monkeypatch, has_events):
    if not has_events:
        monkeypatch.setattr(watch, "LOCAL_FILE_SYSTEMS", set())
    looks = []
    monkeypatch.setattr("checkpoints.store.store.activity", counted(looks))
    state = State.at(str(project.state))
    with Watcher(state) as watcher:
        project.save()
        watcher.follow("after changes", {}, lambda: True)
        for number in (2, 3):
            project.write({f"new/{number}": ""})
            wait_until(lambda number=number: project.checkpoint_count() == number)

    assert project.checkpoint_count() == 3
    assert bool(looks) is not has_events
    assert os.listdir(project.state / "watchers") == []


def counted(looks):
    return lambda *given: looks.append(given) or activity(*given)

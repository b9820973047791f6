import json
import socket
import subprocess

import httpx
import psutil
import pytest

from tests.support.model_server import hang, in_turn
from tests.support.server import Api, running
from tests.support.team import Team, item, one_item, role_of, run
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow


def test_a_task_from_the_terminal_with_a_doctor_before_and_after(server, model, repository):
    model.script = one_item()
    del server.environment["TARGET_REPO_PATH"]
    server.migrate()
    assert "There is no user yet" in server.command("task", "Add x", check=False).stderr
    server.add_user()
    before = server.command("doctor", check=False)
    assert before.returncode == 1
    assert "PROBLEM  workers: No worker is running: start them with 'daedalus up'." in before.stdout

    server.start()
    followed = server.command("task", "Add subtract", "--repo", repository, "--follow").stdout

    assert "Coder 1: write_file subtract.py" in followed
    assert followed.endswith(f"It needs you: open {server.url}/tasks/1/\n")
    assert "0 of 1 items done" in server.command("task", "status").stdout
    assert "ok       repository calc" in server.command("doctor").stdout
    assert "/setup/" not in server.output


def test_bad_input_gets_one_sentence(server, tmp_path):
    server.add_user()

    def complaint(*arguments):
        done = server.command(*arguments, check=False)
        assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
        return done.stderr

    with socket.create_server(("127.0.0.1", server.port)):
        assert f"Port {server.port} is already in use" in complaint("up")
    assert "The task is empty" in complaint("task", " ")
    assert "is not a git repository" in complaint("task", "Add x", "--repo", tmp_path)
    assert "already exists" in complaint("user", "add", "Admin")
    assert "There is no user named nobody" in complaint("token", "nobody")
    (server.directory / ".env").write_text("MAX_ITERATIONS_PER_ITEM=many\n")
    assert "MAX_ITERATIONS_PER_ITEM is 'many'" in complaint("up")


def test_the_web_process_alone_prints_the_link_for_the_first_admin(server):
    server.migrate()
    options = {"cwd": server.directory, "env": server.environment, "text": True}
    with subprocess.Popen([server.program, "web"], stdout=subprocess.PIPE, **options) as web:
        try:
            link = next(line.strip() for line in web.stdout if "/setup/" in line)
            wait_until(Api(server.url, "none").is_serving, "the web process")
            assert "Create account" in httpx.get(link, timeout=60, trust_env=False).text
        finally:
            web.kill()


def test_inspect_needs_no_home(server, repository):
    found = json.loads(server.command("inspect", repository, "--json").stdout)

    assert (found["languages"], found["test_frameworks"]) == (["python"], ["unittest"])
    assert not server.home.exists()


def test_stop_ends_what_is_running_and_continue_resumes_after_a_restart(server, model):
    sleep = f"sleep 1000.{server.port}"
    model.script = Team([item("Wait", run(sleep))], overrides={"planner": in_turn(hang(), None)})
    api = server.add_user()
    server.start()
    task = api.submit()

    silent = wait_until(lambda: model.requests, "the planner's call")[0]
    api.post(f"/api/v1/tasks/{task}/stop/")
    assert silent.closed.wait(30)
    api.post(f"/api/v1/tasks/{task}/resume/")
    wait_until(lambda: running(sleep), "the command to start")
    api.post(f"/api/v1/tasks/{task}/stop/")
    wait_until(lambda: not running(sleep), "the command to end", seconds=30)

    processes = psutil.Process(server.process.pid).children(recursive=True)
    assert server.stop() == 0
    assert psutil.wait_procs(processes, timeout=10)[1] == []
    server.start()
    assert api.status(task)["phase"] == "stopped"
    assert api.post("/api/task", task="continue") == {
        "task_id": task,
        "intent": "resume",
        "answer": f"Task #{task} is resumed (coding).",
    }
    wait_until(lambda: running(sleep), "the command to start again")
    assert [role_of(request) for request in model.requests] == ["planner", "planner", "coder"]


def test_up_restarts_what_dies_and_leaves_no_orphans_when_it_is_killed_itself(server, model):
    model.script = one_item()
    api = server.add_user()
    server.start()
    pool = server.part("worker")
    wait_until(lambda: len(pool.children()) == min(2, psutil.cpu_count()), "the workers")
    for process in (*pool.children(), server.part("web")):
        process.kill()

    wait_until(api.is_serving, "the web process to come back")
    assert api.settle(api.submit())["phase"] == "waiting_for_approval"

    processes = psutil.Process(server.process.pid).children(recursive=True)
    server.process.kill()
    wait_until(lambda: not any(map(is_alive, processes)), "its children to end")


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False

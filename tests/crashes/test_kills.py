"""A quick set of kills. `python -m benchmarks.crashes` runs 200. The checks are in `Crashes`."""

import itertools
import os
import signal
import socket
import threading
from contextlib import ExitStack
from functools import cache, partial

import pytest

from tests.support.crashes import SERVERS, WORKERS, crashing_installation, random_plan
from tests.support.model_server import hang
from tests.support.repositories import add_origin, feature_branches, git
from tests.support.second_host import SecondHost
from tests.support.server import running
from tests.support.team import REVIEWERS, Team, finish, item, one_item, role_of, run, write
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

# The backends share the kills between them, which keeps the set quick.
BOUNDARIES = {
    "sqlite": ["in a model call", "at a gate", "commit"],
    "postgres": ["in a tool", "push", "after a reply"],
}
EVERYTHING_AT = {"sqlite": ["in a tool", "push"], "postgres": ["at a gate", "commit"]}
WHO_WORKS = (
    "SELECT workspace_directory, is_draining FROM agents_worker w "
    "JOIN agents_step s ON s.worker_id = w.id WHERE s.state = 'running'"
)
on_both = pytest.mark.parametrize("crashes", ["sqlite", "postgres"], indirect=True)


@pytest.fixture(scope="module")
def installations(tmp_path_factory):
    """Shared, since each test leaves them running and at rest."""
    with ExitStack() as stack:

        @cache
        def installation(backend):
            folder = tmp_path_factory.mktemp("crashes")
            return stack.enter_context(crashing_installation(folder, backend))

        yield installation


@pytest.fixture
def crashes(installations, request):
    return installations(getattr(request, "param", "postgres"))


@on_both
def test_killing_the_workers_at_each_boundary_loses_and_doubles_nothing(crashes):
    for seed, moment in enumerate(BOUNDARIES[crashes.server.backend]):
        outcome = crashes.run_task([(moment, "workers")] * 2, seed)

        assert [kill[0] for kill in outcome.kills] == [moment, moment]
        if moment in ("in a tool", "at a gate", "commit", "push"):
            assert outcome.repeated_calls == 0


@on_both
def test_killing_everything_loses_and_doubles_nothing(crashes):
    moments = EVERYTHING_AT[crashes.server.backend]

    outcome = crashes.run_task([(moment, "everything") for moment in moments])

    assert [kill[0] for kill in outcome.kills] == moments
    assert outcome.repeated_calls == 0


@on_both
def test_kills_at_random_moments_lose_and_double_nothing(crashes):
    plan = random_plan(1, crashes.server.backend)

    assert crashes.run_task(itertools.islice(plan, 3), seed=1).kills


@pytest.mark.parametrize("victim", SERVERS)
def test_restarting_postgresql_or_redis_in_mid_task_repeats_no_call(crashes, victim):
    processes = [crashes.server.part(name).pid for name in ("web", "worker")]
    plan = [(moment, victim) for moment in ("in a model call", "in a tool", "commit")]

    outcome = crashes.run_task(plan)

    assert [kill[:2] for kill in outcome.kills] == plan
    assert outcome.repeated_calls == 0
    assert [crashes.server.part(name).pid for name in ("web", "worker")] == processes


def test_a_task_that_keeps_killing_its_process_is_paused_and_its_neighbours_are_not(crashes):
    server, api, team = crashes.server, crashes.api, one_item(intent="research")
    is_over = threading.Event()

    def script(request):
        is_over.wait(90)
        return team(request)

    def claimed(attempt):
        steps = "SELECT task_id, owner FROM agents_step WHERE state = 'running' AND attempt = %s"
        owners = dict(server.query(steps, attempt))
        pids = {task: int(owner.split()[-2]) for task, owner in owners.items()}
        return pids if len(pids) == WORKERS else None

    def all_wait(times):
        return len(crashes.model.requests) == times * WORKERS and claimed(times)

    crashes.model.script = script
    crashes.model.requests.clear()
    guilty, *neighbours = [api.submit("The calculator") for _ in range(WORKERS)]
    for attempt in (1, 2):
        for pid in set(wait_until(partial(all_wait, attempt), "all to wait").values()):
            os.kill(pid, signal.SIGKILL)
    pids = wait_until(partial(all_wait, 3), "all to wait, each in its own process")
    os.kill(pids[guilty], signal.SIGKILL)
    is_over.set()

    assert len(set(pids.values())) == WORKERS
    assert "died 3 times" in api.settle(guilty)["error"]
    assert [api.settle(task)["error"] for task in neighbours] == [None] * len(neighbours)


def test_a_task_moves_to_a_second_host_and_comes_back_when_that_is_drained(crashes, tmp_path):
    first, api, model = crashes.server, crashes.api, crashes.model
    second = SecondHost(first, tmp_path)
    turns = [write(f"{name}.txt", name) for name in "ab"] + [run("cat a.txt b.txt > c.txt")]
    team, may_answer = one_item(), threading.Semaphore(0)

    def script(request):
        if role_of(request) != "coder":
            return team(request)
        turn = sum(message["role"] == "assistant" for message in request.messages)
        if turn == 1 and len(coder_calls()) == 2:
            return hang()
        if turn == 2:
            may_answer.acquire(timeout=90)
        return [*turns, finish()][turn]

    def coder_calls():
        return [request for request in model.requests if role_of(request) == "coder"]

    refusal = second.command("worker", check=False).stderr
    assert "is not the folder that holds" in refusal and "secret key" in refusal
    second.share_stores_and_key()
    model.script = script
    model.requests.clear()
    task = api.submit()
    wait_until(lambda: len(coder_calls()) == 2, "the coder's second call")

    with second.working() as worker:
        first.kill()
        wait_until(lambda: len(coder_calls()) == 4, "the second host to go on")
        assert second.files() == ["a.txt", "b.txt"]
        assert first.query(WHO_WORKS) == [(str(second.workspaces), False)]

        worker.terminate()
        wait_until(lambda: first.query(WHO_WORKS)[0][1], "the second host to drain")
        may_answer.release()
        assert worker.wait(60) == 0
    folders = first.query("SELECT workspace_directory FROM agents_worker")
    assert (str(second.workspaces),) not in folders
    assert len(coder_calls()) == 4

    first.start(WORKERS)
    _, status = api.approve_all(task)
    assert git(crashes.repository, "show", f"{status['branch']}:c.txt") == "ab"
    assert len(coder_calls()) == 5, "Only the call in flight at the kill is repeated"


def test_a_kill_among_the_judges_repeats_only_the_calls_in_flight(server, model):
    model.script = one_item(overrides=dict.fromkeys(("peer_reviewer", "tester"), lambda _: hang()))
    api = server.add_user()
    server.start()
    task = api.submit()

    def asked():
        return [sum(role_of(each) == role for each in model.requests) for role in REVIEWERS]

    def stored(table):
        return len(server.query(f"SELECT id FROM agents_{table} WHERE task_id = %s", task))

    wait_until(lambda: asked() == [1, 1, 1] and stored("check") == 3, "two judges to be left")
    runs = stored("commandrun")
    server.kill()
    model.script = one_item()
    server.start()

    assert api.settle(task)["pending_approval"]
    assert (asked(), stored("check"), stored("commandrun")) == ([2, 1, 2], 5, runs)


def test_no_command_outlives_its_killed_worker(server, model):
    sleep = f"sleep 1000.{server.port}"
    model.script = Team([item("Wait", run(f"setsid {sleep} & wait"))])
    api = server.add_user()
    server.start()
    api.submit()

    wait_until(lambda: running(sleep), "the command to start")
    server.kill()

    wait_until(lambda: not running(sleep), "the command to end", seconds=30)


def test_a_push_to_a_silent_server_does_not_outlive_its_killed_worker(server, model, repository):
    model.script = one_item()
    api = server.add_user()
    server.start()
    origin = add_origin(repository)
    task = api.submit()
    api.settle(task)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        git(
            repository, "remote", "set-url", "origin", f"git://127.0.0.1:{silent.getsockname()[1]}/"
        )
        api.post("/api/approve", approved=True)
        assert "Origin is now" in api.settle(task)["question"]
        api.post(f"/api/v1/tasks/{task}/resume/")
        silent.settimeout(60)
        with silent.accept()[0] as connection:
            server.kill()
            connection.settimeout(30)
            while connection.recv(4096):  # Until git hangs up.
                pass
    assert feature_branches(origin) == []

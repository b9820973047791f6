"""Kills an installation or cuts its power in mid-task, and checks that nothing came of it."""

import os
import random
import shutil
import signal
import threading
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from agents.flow.table import JUDGES
from checkpoints.store.flushing import flush_file_system
from tests.support.disks import own_disk
from tests.support.model_server import ModelServer, calls
from tests.support.repositories import add_origin, git, make_repository, trees_on
from tests.support.server import Server, running
from tests.support.team import MULTIPLY, REVIEWERS, SUBTRACT, Team, item, role_of, run, write
from tests.support.waiting import wait_until

MOMENTS = ("in a model call", "after a reply", "in a tool", "at a gate", "commit", "push", "random")
VICTIMS = ("workers", "pool", "web", "everything")
SERVERS = ("postgres", "redis")
POWER = "power"
WORKERS = 4

# Stands before git on PATH. It runs the real one, and when asked to, holds back the news of a
# commit or push for as long as it takes to kill whoever is waiting for it.
_GIT = """#!/bin/sh
{git} "$@" || exit
case " $* " in
    *" update-ref "*) moment=commit ;;
    *" push "*) moment=push ;;
    *) exit 0 ;;
esac
mv "{signals}/$moment" "{signals}/reached" 2>/dev/null || exit 0
while [ -e "{signals}/reached" ]; do sleep 0.02; done
"""
# The agents' command. Asked to, it lasts until the kill. Sandboxes can read the folders on PATH.
_PAUSE = """#!/bin/sh
{pause}
while [ -e "{signals}/in a tool" ]; do {held}; done
"""
_SIGNALLED = ("in a tool", "commit", "push")


@dataclass
class Outcome:
    kills: list = field(default_factory=list)  # Of (moment, victim, seconds until it went on).
    repeated_calls: int = 0


class Crashes:
    def __init__(self, server, model, repository, disk=None):
        """`disk`, if given, holds the home, the repository and its origin."""
        self.server, self.model, self.repository = server, model, repository
        self.disk = disk
        self.origin = add_origin(repository)
        self._signals = server.directory / "signals"
        self._signals.mkdir()
        self._pause, self._held = f"sleep 0.5{server.port}", f"sleep 0.1{server.port}"
        for name, script in {
            "git": _GIT.format(git=shutil.which("git"), signals=self._signals),
            "pause": _PAUSE.format(pause=self._pause, held=self._held, signals=self._signals),
        }.items():
            (self._signals / name).write_text(script)
            (self._signals / name).chmod(0o755)
        server.environment["PATH"] = f"{self._signals}:{server.environment['PATH']}"

        # Appending is not idempotent: a command that counted twice would change the tree.
        tally = run("echo once >> tally.txt; pause")
        self._team = Team(
            [
                item("Add subtract", calls(write("subtract.py", SUBTRACT), tally)),
                item("Add multiply", tally, write("multiply.py", MULTIPLY)),
                item("Add a note", write("NOTES.md", "It multiplies.\n")),
            ]
        )
        model.script = self._answer
        self._moment = None
        self._reached, self._killed = threading.Event(), threading.Event()
        self.api = server.add_user()
        if disk:
            flush_file_system(disk.path)
        server.start(WORKERS)

        self._approved, self._has_sent_back = [], False
        self._drive(task := self.api.submit())
        self._undisturbed_trees = trees_on(repository, self.api.status(task)["branch"])
        self._undisturbed_calls = len(model.requests)
        self._undisturbed_roles = Counter(map(role_of, model.requests))
        assert len(self._undisturbed_trees) == 3

    def run_task(self, plan, seed=0):
        """Each (moment, victim) in turn, for as long as the task lasts."""
        self._random = random.Random(seed)
        self.model.script = self._answer
        self.model.requests.clear()
        self._approved, self._has_sent_back = [], False
        outcome = Outcome()
        task = None
        for moment, victim in plan:
            self._arm(moment)
            task = task or self.api.submit()
            if not self._drive(task):
                break
            outcome.kills.append((moment, victim, self._kill_and_recover(task, victim)))
        self._arm(None)
        self._drive(task)
        outcome.repeated_calls = len(self.model.requests) - self._undisturbed_calls
        self._check(task, outcome)
        return outcome

    def _answer(self, request):
        answer = self._team(request)
        if self._moment == "in a model call":
            self._moment = None
            self._reached.set()
            self._killed.wait(60)
        elif self._moment == "after a reply":
            self._moment = None
            threading.Timer(self._random.uniform(0.005, 0.08), self._reached.set).start()
        return answer

    def _arm(self, moment):
        self._reached, self._killed = threading.Event(), threading.Event()
        self._deadline = time.monotonic() + self._random.uniform(0, 1)
        for name in _SIGNALLED:
            (self._signals / name).unlink(missing_ok=True)
        if moment in _SIGNALLED:
            (self._signals / moment).touch()
        self._moment = moment

    def _drive(self, task):
        """Decide until the armed moment comes (True) or the task is complete (False)."""
        gives_up = time.monotonic() + 180
        while not self._reached.wait(0.03):
            phase, error = self._query("SELECT phase, error FROM agents_task WHERE id = %s", task)
            assert phase not in ("failed", "stopped", "waiting_for_input"), (phase, error)
            assert time.monotonic() < gives_up, f"The task is stuck in {phase}"
            if phase == "complete":
                return False
            if (
                (self._signals / "reached").exists()
                or (self._moment == "at a gate" and phase == "waiting_for_approval")
                or (self._moment == "in a tool" and running(self._held))
                or (self._moment == "random" and time.monotonic() > self._deadline)
            ):
                return True
            if phase == "waiting_for_approval" or (not self._approved and self._progress(task)[1]):
                self._decide(task)
        return True

    def _decide(self, task):
        """Approve the first change while agents work. At rest, send the second back, so that the
        third is merged onto its rework, and then approve both in one decision."""
        stack = self.api.status(task)["stack"]
        if self._approved and not self._has_sent_back:
            rework = {"approved": False, "rework": True, "comment": "Multiply too."}
            self.api.post("/api/approve", approval_id=stack[0]["approval_id"], **rework)
            self._has_sent_back = True
            return
        trees = [each["tree"] for each in (stack if self._approved else stack[:1])]
        self.api.post(f"/api/v1/tasks/{task}/approve/", trees=trees)
        self._approved += trees

    def _kill_and_recover(self, task, victim):
        if victim in SERVERS:
            return self._restart(task, victim)
        pool = self.server.part("worker")
        doomed = {
            "workers": pool.children(),
            "pool": [pool, *pool.children()],
            "web": [self.server.part("web")],
        }
        if victim == "everything":
            self.server.kill()
        if victim == POWER:
            self._cut_power()
        for process in doomed.get(victim, ()):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        killed_at = time.monotonic()
        head, pending = self._progress(task)
        self._let_go()
        if victim in ("everything", POWER):
            self.server.start(WORKERS)
        return self._recover(task, victim, head, pending, killed_at)

    def _cut_power(self):
        os.killpg(self.server.process.pid, signal.SIGSTOP)
        # git and the sandboxes have process groups of their own.
        others = psutil.Process(self.server.process.pid).children(recursive=True)
        self.disk.lose_power()
        for process in others:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.server.kill()
        self.disk.start_again()
        self._check_repositories()

    def _check_repositories(self):
        names = ("history.git", "changes.git", "checkpoints")
        own = [store for name in names for store in self.server.home.glob(f"stores/*/{name}")]
        for repository in (self.repository, self.origin, *own):
            git(repository, "fsck", "--strict")

    def _restart(self, task, victim):
        """Whatever was in flight arrives while the server is down."""
        service = getattr(self.server, victim)
        head, pending = self._progress(task)
        service.stop()
        try:
            self._let_go()
            for path in ("/api/status", "/healthz"):
                assert self.api.http.get(path).status_code == (200 if victim == "redis" else 503)
            time.sleep(1)
        finally:
            service.start()
        return self._recover(task, victim, head, pending, time.monotonic())

    def _let_go(self):
        self._killed.set()
        for name in ("reached", "in a tool"):
            (self._signals / name).unlink(missing_ok=True)

    def _recover(self, task, victim, head, pending, killed_at):
        def has_gone_on():
            (phase,) = self._query("SELECT phase FROM agents_task WHERE id = %s", task)
            return phase in ("waiting_for_approval", "complete") or self._progress(task)[0] != head

        wait_until(has_gone_on, f"task {task} to go on after the kill of {victim}")
        seconds = None if pending else time.monotonic() - killed_at
        wait_until(self.api.is_serving, "the web process")
        wait_until(lambda: (pool := self.server.part("worker")) and pool.children(), "workers")
        assert pending in (None, self._progress(task)[1]), "A pending approval was lost"
        return seconds

    def _check(self, task, outcome):
        status = self.api.status(task)
        branch = status["branch"]
        assert status["phase"] == "complete"
        assert trees_on(self.repository, branch) == self._undisturbed_trees, outcome
        assert self._approved == self._undisturbed_trees, outcome
        commits = git(self.repository, "rev-list", "--reverse", f"main..{branch}").split()
        assert [each["commit"] for each in status["todo_items"]] == commits, outcome
        assert git(self.origin, "rev-parse", branch) == commits[-1], outcome

        if self.disk:
            self._check_repositories()

        logs = self.api.logs(task)
        assert [log["seq"] for log in logs] == list(range(1, len(logs) + 1)), outcome
        assert sum(log["kind"] == "commit" for log in logs) == 6, "Three commits and three pushes"
        worker_kills = sum(victim not in ("web", *SERVERS) for _, victim, _ in outcome.kills)
        # One call is in flight at a time, or else one for each reviewer.
        (among_reviewers,) = self._query(
            "SELECT coalesce(sum(attempt - 1), 0) FROM agents_step "
            f"WHERE task_id = %s AND attempt > 1 AND name IN {tuple(map(str, JUDGES))}",
            task,
        )
        in_flight = worker_kills + min(worker_kills, among_reviewers) * (len(REVIEWERS) - 1)
        assert 0 <= outcome.repeated_calls <= in_flight, outcome
        repeated = Counter(map(role_of, self.model.requests)) - self._undisturbed_roles
        assert max(repeated.values(), default=0) <= worker_kills, outcome
        (answered,) = self._query(
            "SELECT count(*) FROM agents_modelcall WHERE task_id = %s AND NOT unfinished", task
        )
        assert answered == self._undisturbed_calls, "A reply was stored twice"
        assert 0 <= status["usage"]["calls"] - answered <= in_flight, "Only the calls in flight"
        assert self.model.refusals == [], "A history was left invalid"
        assert running(self._pause) == [], "A dead worker's command is still running"

    def _progress(self, task):
        """The head of the task's history, and its pending approval."""
        return self._query(
            "SELECT head_id, (SELECT id FROM agents_approval WHERE task_id = t.id AND "
            "state = 'pending') FROM agents_task t WHERE id = %s",
            task,
        )

    def _query(self, sql, task):
        # Not through the API, whose process may be the victim.
        return self.server.query(sql, task)[0]


@contextmanager
def crashing_installation(directory, backend="sqlite", *, may_lose_power=False):
    with ExitStack() as stack:
        disk = stack.enter_context(own_disk(directory, 512)) if may_lose_power else None
        repository = make_repository((disk.path if disk else directory) / "calc")
        model = stack.enter_context(ModelServer(None))
        settings = model.environment() | {"TARGET_REPO_PATH": repository}
        if disk:
            settings["DAEDALUS_HOME"] = disk.path / "home"
        server = stack.enter_context(Server(directory / "server", settings, backend=backend))
        server.home = Path(server.environment["DAEDALUS_HOME"])
        yield Crashes(server, model, repository, disk)


def random_plan(seed, backend="sqlite", victim=None):
    chooser = random.Random(seed)
    weights = (1, 1, 2, 1, 1, 1, 3) if victim == POWER else (2, 2, 1, 1, 1, 1, 8)
    while True:
        moment = chooser.choices(MOMENTS, weights=weights)[0]
        restarts = (2, 1) if backend == "postgres" else (0, 0)
        chosen = chooser.choices(VICTIMS + SERVERS, weights=(5, 2, 1, 2, *restarts))[0]
        yield moment, victim or chosen

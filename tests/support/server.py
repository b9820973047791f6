"""A real installation: `daedalus up` and its children as processes, and a client of its API."""

import atexit
import functools
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import httpx
import psutil

from agents.adapters.sandbox.availability import bubblewrap_problem
from tests.support.migrated import copy_migrated_database
from tests.support.programs import past_shims
from tests.support.services import Redis, copy_database, run_sql, shared_postgres
from tests.support.waiting import free_port, wait_until

DAEDALUS = Path(sys.executable).with_name("daedalus")
AT_REST = ("waiting_for_approval", "waiting_for_input", "complete", "stopped", "failed")
PASSWORD = "a long test password"

_LINES_SHOWN = 60

# The developer's own keys and models must never reach a test.
_INHERITED = ("PATH", "HOME", "LANG", "TMPDIR")

# Nor must the developer's own engine. The `engine` fixture gives a test another.
NO_ENGINE = "unix:///nonexistent/docker.sock"


def sandbox_setting():
    """The flow is tested in bubblewrap where that works, and CI insists that it does."""
    return "bubblewrap" if os.environ.get("CI") or not bubblewrap_problem() else "local"


def running(command_line):
    """The processes that have exactly this command line."""
    processes = psutil.process_iter(["cmdline"])
    return [each for each in processes if each.info["cmdline"] == command_line.split()]


class Server:
    """`settings` are environment variables. The working directory is not the checkout.

    The backend "postgres" gives it an empty database on `postgres`, and a `redis` of its own.
    """

    def __init__(self, directory, settings=(), program=DAEDALUS, backend="sqlite"):
        self.directory = Path(directory)
        self.directory.mkdir(parents=True, exist_ok=True)
        self.home = self.directory / "home"
        self.program = program
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.environment = {
            **{name: os.environ[name] for name in _INHERITED if name in os.environ},
            "DAEDALUS_HOME": str(self.home),
            "WEB_PORT": str(self.port),
            "DOCKER_HOST": NO_ENGINE,
            "SANDBOX": sandbox_setting(),
            "HUNK_CHECK_SECONDS": "0",
            **{name: str(value) for name, value in dict(settings).items()},
        }
        if program == DAEDALUS:  # One that was installed elsewhere meets the PATH as it is.
            self.environment["PATH"] = past_shims(self.environment["PATH"])
        self.postgres = self.redis = None
        if backend == "postgres":
            self.postgres, self.redis = shared_postgres(), Redis()
            self.environment["DAEDALUS_DATABASE_URL"] = self.postgres.new_database()
            self.environment["DAEDALUS_REDIS_URL"] = self.redis.url
        self.backend = backend
        self.process = None
        self._log = self.directory / "up.log"

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.kill()
        if self.redis:
            self.redis.stop()
        # pytest shows this if the test fails. Trouble comes first, since CI cuts long output.
        lines = self.output.splitlines()
        print(*(line for line in lines if " INFO " not in line), sep="\n")
        print("The last lines:", *lines[-_LINES_SHOWN:], sep="\n")

    def command(self, *arguments, stdin="", check=True):
        return self._run([self.program, *arguments], self.directory, stdin, check)

    def _run(self, command, folder, stdin="", check=True):
        done = subprocess.run(
            list(map(str, command)),
            cwd=folder,
            env=self.environment,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    def manage(self, *arguments, check=True):
        """Runs manage.py on this installation."""
        command = [sys.executable, Path(__file__).parents[2] / "manage.py", *arguments]
        return self._run(command, self.directory, check=check)

    def ddl(self, folder, *arguments):
        """What `ddl` prints in that folder, with this installation's home."""
        return self._run([self.program.with_name("ddl"), *arguments], folder).stdout.strip()

    def start(self, workers=2):
        greetings = self.output.count("Ctrl-C")
        with self._log.open("a") as log:
            self.process = subprocess.Popen(
                [self.program, "up", "--workers", str(workers)],
                cwd=self.directory,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

        def greeted():
            assert self.process.poll() is None, self.output
            return self.output.count("Ctrl-C") > greetings

        wait_until(greeted, "the server to start")
        return self

    def stop(self):
        self.process.terminate()
        exit_code, self.process = self.process.wait(30), None  # Its id may soon be another's.
        return exit_code

    def kill(self):
        """kill -9 of the supervisor, the web process and all workers at once."""
        if self.process:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
            self.process = None

    def part(self, name):
        """The child that runs `daedalus web` or `daedalus worker`, if it is alive."""
        for child in psutil.Process(self.process.pid).children():
            with suppress(psutil.Error):
                if name in child.cmdline():
                    return child
        return None

    @property
    def database_url(self):
        return self.environment.get("DAEDALUS_DATABASE_URL")

    def query(self, sql, *parameters):
        """Rows straight from its database. Parameters are written as %s."""
        if self.database_url:
            return run_sql(self.database_url, sql, parameters)
        file = self.home / "daedalus.sqlite3"
        with closing(sqlite3.connect(file, timeout=20)) as database, database:
            return database.execute(sql.replace("%s", "?"), parameters).fetchall()

    @property
    def output(self):
        return self._log.read_text() if self._log.exists() else ""

    @property
    def first_link(self):
        return re.search(r"http://\S+/setup/\S+", self.output)[0]

    def migrate(self):
        """Saves the first command the seconds that migrating takes, where the backend is SQLite."""
        if not self.database_url:
            self.home.mkdir(mode=0o700)
            copy_migrated_database(self.home / "daedalus.sqlite3")

    def add_user(self, name="admin", role="admin"):
        if (self.program, name, role) != (DAEDALUS, "admin", "admin") or self.home.exists():
            return Api(self.url, self._token_of_new_user(name, role))
        template, token = _installation_with_admin(self.backend)
        shutil.copytree(template.home, self.home)
        if self.database_url:
            copy_database(template.database_url, self.database_url)
        return Api(self.url, token)

    def _token_of_new_user(self, name, role):
        self.command("user", "add", name, "--role", role, "--password-stdin", stdin=PASSWORD)
        return self.command("token", name).stdout.strip()


@functools.cache
def _installation_with_admin(backend):
    """Made once, since the two commands take seconds."""
    folder = tempfile.mkdtemp(prefix="daedalus-template-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    with Server(folder, backend=backend) as server:
        server.migrate()
        return server, server._token_of_new_user("admin", "admin")


class Api:
    def __init__(self, url, token):
        self.token = token
        self.http = httpx.Client(
            base_url=url, headers={"Authorization": f"Token {token}"}, timeout=30, trust_env=False
        )

    def get(self, path, **query):
        return self.http.get(path, params=query).raise_for_status().json()

    def post(self, path, **body):
        response = self.http.post(path, json=body)
        assert response.is_success, response.text
        return response.json()

    def is_serving(self):
        try:
            return self.http.get("/healthz").is_success
        except httpx.TransportError:
            return False

    def submit(self, text="Add subtract and multiply", **options):
        return self.post("/api/task", task=text, **options)["task_id"]

    def status(self, task):
        return self.get("/api/status", task=task)

    def logs(self, task):
        return self.get("/api/logs", task=task)["logs"]

    def settle(self, task):
        """The task's status once it needs a person or has ended."""

        def at_rest():
            status = self.status(task)
            return status if status["phase"] in AT_REST else None

        # Asked more often, the web process would take a core from the workers.
        return wait_until(at_rest, lambda: f"task {task}: {self.logs(task)[-3:]}", every=0.25)

    def approve_all(self, task):
        """The approvals that were given, and the status after the last."""
        given = []
        while approval := (status := self.settle(task))["pending_approval"]:
            self.post("/api/approve", approved=True, approval_id=approval["id"])
            given.append(approval)
        return given, status

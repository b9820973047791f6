import contextlib
import os
import subprocess
import sys
import time
import uuid
import warnings
from pathlib import Path

import psutil
import pytest

import agents
from agents.adapters.sandbox import Profile, install_dependencies
from agents.adapters.sandbox.availability import bubblewrap_problem
from agents.adapters.sandbox.containers import vacate
from agents.adapters.sandbox.engine import engine
from tests.support.engine import IMAGE, NoEngine, shared_engine
from tests.support.programs import unavailable


def require_backend(name):
    if name == "bubblewrap" and (problem := bubblewrap_problem()):
        unavailable(problem)
    return name


def docker_engine():
    """Points DOCKER_HOST at the one engine that all of this test run shares."""
    return using_engine(_shared_engine(), "DOCKER")


@contextlib.contextmanager
def _shared_engine():
    yield shared_engine(os.getppid() if "PYTEST_XDIST_WORKER" in os.environ else os.getpid())


@contextlib.contextmanager
def using_engine(service, name):
    """`service` is a context manager that gives a DOCKER_HOST."""
    with contextlib.ExitStack() as stack:
        try:
            host = stack.enter_context(service)
        except NoEngine as reason:
            warning = f"{name} IS NOT TESTED: this machine cannot run an engine ({reason})"
            warnings.warn(warning, stacklevel=1)
            pytest.skip(warning)
        stack.enter_context(pytest.MonkeyPatch.context()).setenv("DOCKER_HOST", host)
        yield engine()


@contextlib.contextmanager
def profile_for(name, tmp_path_factory):
    if name != "docker":
        yield Profile(require_backend(name))
        return
    with docker_engine():
        slot = tmp_path_factory.mktemp("containers") / "1"
        yield Profile(name, image=IMAGE, slot=slot)
        vacate(slot)


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
        if text.startswith("#!"):
            (root / name).chmod(0o755)
    return root


def install(backend, cache, command, files=None, key="key", **options):
    return install_dependencies(
        backend,
        command=command,
        cache=cache,
        key=key,
        **{
            "export": lambda tree: write(tree, files or {}),
            "hidden": [],
            "timeout": 120,
            **options,
        },
    )


class Sleeper:
    """A `sleep` that can be told from every other process by its duration."""

    def __init__(self):
        self.seconds = f"90.{uuid.uuid4().int % 10**9}"

    def __str__(self):
        return f"sleep {self.seconds}"

    def count(self):
        return sum(
            process.info["cmdline"] == ["sleep", self.seconds]
            for process in psutil.process_iter(["cmdline"])
        )

    def as_daemon(self):
        """Leaves its parent, process group and session."""
        code = f"import subprocess as s; s.Popen({str(self).split()}, start_new_session=True)"
        return f'python -c "{code}"'


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


@contextlib.contextmanager
def worker(code):
    """A process that uses the sandbox, and is killed with SIGKILL when the block ends."""
    imports = "from pathlib import Path, PosixPath; from agents.adapters.sandbox import *\n"
    root = Path(agents.__file__).parent.parent
    with subprocess.Popen([sys.executable, "-c", imports + code], cwd=root) as process:
        try:
            yield process
        finally:
            process.kill()

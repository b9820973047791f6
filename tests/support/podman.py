"""A Podman service of the test's own, behind its Docker-compatible socket."""

import os
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

from tests.support.engine import IMAGE, NoEngine, image_files
from tests.support.programs import require
from tests.support.waiting import wait_until

# runc also runs where control groups are of both versions. The limits need no privilege to raise.
_CONFIGURATION = """
[containers]
default_ulimits = ["nofile=1024:1024", "nproc=4096:4096"]
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
lock_type = "file"
exit_command_delay = 10
[network]
network_config_dir = "{directory}/networks"
"""
_IDLE_SECONDS = 300  # Then it ends by itself, even if the test was killed.


@contextmanager
def podman_service(**variables):
    """Yields its DOCKER_HOST. Its network is its own, so its bridge leaves this machine's alone."""
    if os.geteuid() != 0:
        raise NoEngine("starting one takes root")
    require("podman")
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="podman-")))
        stack.callback(wait_until, lambda: not _is_in_use(directory), "Podman to end")
        (directory / "conf").write_text(_CONFIGURATION.format(directory=directory))
        environment = os.environ | variables | {"CONTAINERS_CONF": str(directory / "conf")}
        podman = ["unshare", "--net", "--mount", "podman"]
        podman += [f"--{name}={directory / name}" for name in ("root", "runroot", "tmpdir")]

        def run(*arguments, **options):
            command = [*podman, *arguments]
            return subprocess.run(command, env=environment, capture_output=True, **options)

        archive = ["tar", "-cC", "/", *image_files()]
        with subprocess.Popen(archive, stdout=subprocess.PIPE) as tar:
            done = run("import", "-", IMAGE, stdin=tar.stdout)
        if not done.returncode:
            done = run("run", "--rm", "--network=none", IMAGE, "true")
        if done.returncode:
            raise NoEngine(f"no container starts: {done.stderr[-500:].decode()}")

        host = f"unix://{directory}/socket"
        command = [*podman, "system", "service", f"--time={_IDLE_SECONDS}", host]
        service = stack.enter_context(subprocess.Popen(command, env=environment, cwd=directory))
        stack.callback(service.terminate)
        wait_until((directory / "socket").exists, "Podman to listen")
        yield host


def _is_in_use(directory):
    """Podman clears up after a container in a process of its own, which outlasts the service."""
    lines = (each.info["cmdline"] or [] for each in psutil.process_iter(["cmdline"]))
    return any(str(directory) in word for line in lines for word in line)

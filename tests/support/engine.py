"""A Docker engine of the test run's own, with an image made of this machine's programs.

As a script, it keeps an engine in DIRECTORY until process PID ends, and then removes all of it.
"""

import contextlib
import fcntl
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from uv import find_uv_bin

IMAGE = "daedalus-tests:latest"

_PROGRAMS = """
    sh bash cat chmod cp echo env find git grep head id ls mkdir mv node npm nproc python3 readlink
    rm seq sleep stat tee timeout touch tr true wc whoami yes
"""
_LIBRARIES = """
    usr/lib/python3.* usr/share/python-wheels usr/share/git-core
    usr/lib/node_modules/npm usr/share/nodejs usr/share/npm
"""
# The engine leaves this machine's network alone.
_NO_NETWORK = "--bridge=none --iptables=false --ip6tables=false --ip-forward=false --ip-masq=false"


class NoEngine(Exception):
    pass


def shared_engine(owner):
    """DOCKER_HOST of the engine that lasts as long as process `owner`, started if need be."""
    if not shutil.which("dockerd") or os.geteuid() != 0:
        raise NoEngine("starting one takes dockerd and root")
    started = int(psutil.Process(owner).create_time())
    directory = Path(tempfile.gettempdir(), f"daedalus-engine-{owner}-{started}")
    directory.mkdir(mode=0o700, exist_ok=True)
    host, verdict = f"unix://{directory}/docker.sock", directory / "verdict"
    with (directory / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not verdict.exists():
            verdict.write_text(_start(directory, host, owner))
    if problem := verdict.read_text():
        raise NoEngine(problem)
    return host


def _start(directory, host, owner):
    """What went wrong, if the machine is to blame."""
    with (directory / "log").open("w") as log:
        subprocess.Popen(
            [sys.executable, "-I", __file__, directory, str(owner)],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    docker = ["docker", "--host", host]
    deadline = time.monotonic() + 90
    while subprocess.run([*docker, "version"], capture_output=True).returncode:
        if (directory / "ended").exists() or time.monotonic() > deadline:
            return "dockerd did not start: " + (directory / "log").read_text()[-500:]
        time.sleep(0.2)
    with subprocess.Popen(["tar", "-cC", "/", *image_files()], stdout=subprocess.PIPE) as tar:
        subprocess.run(
            [*docker, "import", "-", IMAGE], stdin=tar.stdout, capture_output=True, check=True
        )
    trial = [*docker, "run", "--rm", "--network=none", IMAGE, "true"]
    done = subprocess.run(trial, capture_output=True, text=True)
    return f"no container starts: {done.stderr}" if done.returncode else ""


def image_files(more_programs=(), more_libraries=""):
    found = (shutil.which(name, path="/usr/bin:/bin:/usr/local/bin") for name in _PROGRAMS.split())
    programs = [*filter(None, found), *more_programs]
    patterns = f"{_LIBRARIES} {more_libraries}".split()
    libraries = [path for pattern in patterns for path in Path("/").glob(pattern)]
    modules = [path for library in libraries for path in library.glob("lib-dynload/*.so")]
    modules.append(Path(find_uv_bin()))  # Tests bring uv along, and it needs its libraries.
    linked = subprocess.run(["ldd", *programs, *modules], capture_output=True, text=True).stdout
    pending = [Path(name) for name in (*programs, *re.findall(r"(/\S+) \(0x", linked))]
    files = {path for path in map(Path, ("/bin", "/lib", "/lib64")) if path.is_symlink()}
    while pending:
        path = pending.pop()
        files.add(path := path.parent.resolve() / path.name)
        if path.is_symlink():
            pending.append(path.parent / path.readlink())
    files = {path for path in files if not any(map(path.is_relative_to, libraries))}
    unused = ["--exclude=config-3*", "--exclude=test"]
    return [*unused, *(str(path.relative_to("/")) for path in sorted({*files, *libraries}))]


def _keep(directory, owner):
    (directory / "daemon.json").write_text("{}")
    engine = subprocess.Popen(
        [
            *("dockerd", f"--host=unix://{directory}/docker.sock", *_NO_NETWORK.split()),
            *(f"--data-root={directory}/data", f"--exec-root={directory}/exec"),
            *(f"--pidfile={directory}/pid", f"--config-file={directory}/daemon.json"),
            *(f"--cgroup-parent=/{directory.name}", "--exec-opt=native.cgroupdriver=cgroupfs"),
            "--shutdown-timeout=1",
        ]
    )
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        with contextlib.suppress(psutil.NoSuchProcess):
            while owner.is_running() and owner.status() != psutil.STATUS_ZOMBIE:
                if engine.poll() is not None:
                    (directory / "ended").touch()
                time.sleep(0.2)
    finally:
        engine.terminate()
        engine.wait()
        for mount in reversed(psutil.disk_partitions(all=True)):
            if Path(mount.mountpoint).is_relative_to(directory):
                subprocess.run(["umount", mount.mountpoint])
        shutil.rmtree(directory, ignore_errors=True)
        for pattern in (directory.name, f"*/{directory.name}"):
            for group in Path("/sys/fs/cgroup").glob(pattern):
                with contextlib.suppress(OSError):
                    group.rmdir()


if __name__ == "__main__":
    _keep(Path(sys.argv[1]), psutil.Process(int(sys.argv[2])))

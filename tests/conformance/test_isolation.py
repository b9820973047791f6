"""Promises that only the isolating backends make."""

import os
import socket
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from agents.adapters.sandbox import Limits, open_sandbox
from agents.adapters.sandbox.confinement import limits_in_force
from tests.conformance.harness import install, profile_for, write


@pytest.fixture(
    scope="module", params=[pytest.param("docker", marks=pytest.mark.slow), "bubblewrap"]
)
def backend(request, tmp_path_factory):
    with profile_for(request.param, tmp_path_factory) as profile:
        yield profile


@pytest.fixture(scope="module")
def untouched(backend, tmp_path_factory):
    """For tests that only look."""
    return open_sandbox(backend, workspace=tmp_path_factory.mktemp("workspace"), hidden=[])


def limited(backend, workspace, **limits):
    return open_sandbox(replace(backend, limits=Limits(**limits)), workspace=workspace, hidden=[])


def test_neither_a_command_nor_the_setup_run_shares_the_hosts_network(backend, sandbox, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"echo > /dev/tcp/127.0.0.1/{server.getsockname()[1]}"
        assert "refused" in sandbox.run(connect, timeout=30).output
        assert "refused" in install(backend, tmp_path / "cache", connect)[1].output


def test_a_command_is_not_root_and_can_gain_nothing(untouched):
    status = untouched.run("whoami; cat /proc/self/status", timeout=30).output
    assert status.startswith("daedalus\n")
    assert "Uid:\t0\t" not in status
    assert "Gid:\t0\t" not in status
    assert "CapEff:\t0000000000000000" in status
    assert "CapPrm:\t0000000000000000" in status
    assert "NoNewPrivs:\t1" in status


def test_a_command_has_its_own_process_namespace(untouched):
    seen = untouched.run("readlink /proc/self/ns/pid", timeout=30).output.strip()
    assert seen.startswith("pid:")
    assert seen != os.readlink("/proc/self/ns/pid")


def test_the_system_is_read_only_and_etc_shows_no_private_file(untouched):
    probe = "for p in / /usr /usr/bin /etc/passwd /sandbox; do [ -w $p ] && echo $p; done"
    assert untouched.run(probe, timeout=30).output == ""
    names = set(untouched.run("ls /etc /etc/ssl", timeout=30).output.split())
    assert "passwd" in names
    assert not names & {"shadow", "ssh", "private", "environment", "pip.conf", "npmrc"}


def test_temporary_files_in_the_usual_places_last_for_one_command(untouched):
    assert untouched.run("touch /tmp/mark /dev/shm/mark", timeout=30).exit_code == 0
    assert untouched.run("ls /tmp/mark /dev/shm/mark", timeout=30).output.count("No such") == 2


def test_the_servers_home_and_settings_are_invisible(untouched, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    write(tmp_path, {".ssh/key": "planted", ".daedalus/secret": "planted", ".env": "planted"})
    result = untouched.run(f"cat {tmp_path}/{{.ssh/key,.daedalus/secret,.env}}", timeout=30)
    assert result.output.count("No such file") == 3


def test_running_out_of_memory_is_said_and_spares_the_next_command(backend, workspace):
    sandbox = limited(backend, workspace, memory_mb=64)
    result = sandbox.run("python3 -c \"print(len(b'x' * 200_000_000))\"", timeout=60)
    assert result.exit_code != 0
    assert "Out of memory" in result.output or "MemoryError" in result.output
    assert sandbox.run("echo fine", timeout=30).output == "fine\n"


def test_processes_are_limited(backend, workspace):
    code = """
import subprocess
started = []
try:
    while len(started) < 60:
        started.append(subprocess.Popen(["sleep", "60"]))
except BlockingIOError:
    print(len(started))
"""
    result = limited(backend, workspace, processes=30).run(["python3", "-c", code], timeout=60)
    assert 20 <= int(result.output) < 30


def test_cpu_time_is_limited(backend, workspace):
    sandbox = limited(backend, workspace, cpus=0.25)
    if backend.backend == "bubblewrap" and "CPUs (affinity)" in limits_in_force(Limits()):
        assert sandbox.run("nproc", timeout=30).output == "1\n"
        return
    spin = "TIMEFORMAT=%P; time timeout 1 sh -c 'while :; do :; done'"
    assert float(sandbox.run(spin, timeout=60).output) < 40


def test_other_tasks_are_invisible_even_through_a_symlink(sandbox, workspace, tmp_path):
    other = write(tmp_path / "other-task", {"file": "planted"})
    (workspace / "link").symlink_to(other)
    result = sandbox.run(f"cat {other}/file link/file ../other-task/file", timeout=30)
    assert result.output.count("No such file") == 3


def test_read_only_paths_show_under_a_hidden_one(backend, workspace, tmp_path):
    state = write(tmp_path / "state", {"objects/pack": "pack\n", "key": "planted"})
    sandbox = open_sandbox(
        backend, workspace=workspace, hidden=[state], read_only=[state / "objects"]
    )
    result = sandbox.run(f"cd {state}; ls; cat objects/pack; echo x > objects/pack", timeout=30)
    assert result.output.startswith("objects\npack\n")
    assert "Read-only file system" in result.output


def test_a_read_only_path_in_a_temporary_folder_outlasts_the_first_command(backend, workspace):
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        objects = write(Path(home, "objects"), {"pack": "pack\n"})
        sandbox = open_sandbox(backend, workspace=workspace, hidden=[], read_only=[objects])
        assert sandbox.run(f"touch {home}/mark", timeout=30).exit_code == 0
        assert sandbox.run(f"ls {home}; cat {objects}/*", timeout=30).output == "objects\npack\n"


def test_a_task_cannot_change_what_setup_installed(backend, workspace, tmp_path):
    setup = "mkdir -p node_modules/a && echo original | tee node_modules/a/index.js generated"
    dependencies, _ = install(backend, tmp_path / "cache", setup)
    sandbox = open_sandbox(backend, workspace=workspace, hidden=[], dependencies=dependencies)
    cached = [dependencies.tree / "node_modules/a/index.js", dependencies.tree / "generated"]
    sandbox.run(f"echo x | tee node_modules/a/index.js generated {cached[1]}", timeout=30)
    assert [path.read_text() for path in cached] == ["original\n", "original\n"]

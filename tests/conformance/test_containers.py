"""The life of a task's container, on a real engine."""

import contextlib
import os
import select
import shutil
import socket
import threading
from dataclasses import replace

import pytest

from agents.adapters.sandbox import Limits, Profile, SandboxFault, open_sandbox
from agents.adapters.sandbox.containers import installation_label, is_mid_command, vacate
from agents.adapters.sandbox.images import docker_problem
from tests.conformance.harness import Sleeper, eventually, install, write
from tests.support.engine import IMAGE
from tests.support.waiting import free_port


@pytest.fixture
def backend(engine, tmp_path):
    profile = Profile("docker", image=IMAGE, slot=tmp_path / "containers" / "1")
    yield profile
    vacate(profile.slot)


@pytest.fixture
def containers(engine, backend):
    label = f"daedalus.installation={installation_label(backend.slot.parent)}"
    return lambda: [each["Id"] for each in engine.containers(all=True, filters={"label": label})]


@contextlib.contextmanager
def relay(path):
    """Stands between a client and the engine. Yields the function that cuts it, as a crash does."""
    engine_socket = os.environ["DOCKER_HOST"].removeprefix("unix://")
    server = socket.create_server(str(path), family=socket.AF_UNIX)
    peers, cut = {}, threading.Event()

    def serve():
        while not cut.is_set():
            for ready in select.select([server, *peers], [], [], 0.02)[0]:
                if ready is server:
                    client, upstream = server.accept()[0], socket.socket(socket.AF_UNIX)
                    upstream.connect(engine_socket)
                    peers.update({client: upstream, upstream: client})
                elif ready in peers and (data := ready.recv(65536)):
                    peers[ready].sendall(data)
                elif ready in peers:
                    peers.pop(other := peers.pop(ready)).close()
                    other.close()
        for each in (server, *peers):
            each.close()

    thread = threading.Thread(target=serve)
    thread.start()
    try:
        yield cut.set
    finally:
        cut.set()
        thread.join()


def test_one_container_serves_until_its_directory_or_limits_change(
    backend, sandbox, workspace, containers
):
    sandbox.run("exit 1", timeout=30)
    (first,) = containers()
    open_sandbox(backend, workspace=workspace, hidden=[]).run("true", timeout=30)
    assert containers() == [first]

    shutil.rmtree(workspace)
    write(workspace, {"restored": ""})
    assert sandbox.run("ls", timeout=30).output == "restored\n"
    (second,) = containers()
    smaller = replace(backend, limits=Limits(memory_mb=200))
    open_sandbox(smaller, workspace=workspace, hidden=[]).run("true", timeout=30)
    (third,) = containers()
    assert len({first, second, third}) == 3

    vacate(backend.slot, is_wanted=lambda: True)
    assert containers() == [third]
    vacate(backend.slot)
    assert (containers(), backend.slot.exists()) == ([], False)


def test_packages_are_mounted_again_after_their_place_was_deleted(
    backend, workspace, tmp_path, containers
):
    dependencies, _ = install(backend, tmp_path / "cache", "mkdir -p node_modules/a")
    assert containers() == []  # Set-up's own is not kept.
    sandbox = open_sandbox(backend, workspace=workspace, hidden=[], dependencies=dependencies)
    sandbox.run("true", timeout=30)
    (workspace / "node_modules").rmdir()
    assert sandbox.run("ls node_modules", timeout=30).output == "a\n"


def test_a_successor_ends_the_command_of_a_worker_that_hangs(backend, sandbox, tmp_path):
    sleeper = Sleeper()

    def take_over(text):
        assert is_mid_command(backend.slot)
        elsewhere = write(tmp_path / "next", {"file": ""})
        assert sandbox.run("ls", timeout=30, directory=elsewhere).output == "file\n"
        assert sleeper.count() == 0

    with pytest.raises(SandboxFault, match="ended in the middle"):
        sandbox.run(f"echo begun; {sleeper}", timeout=60, on_output=take_over)
    assert not is_mid_command(backend.slot)  # The loser left the successor's container alone.


def test_a_stopped_container_is_a_fault_and_the_next_command_gets_another(
    engine, sandbox, containers
):
    with pytest.raises(SandboxFault, match="ended in the middle"):
        sandbox.run(
            "echo begun; sleep 60", timeout=60, on_output=lambda _: engine.kill(*containers())
        )
    assert sandbox.run("echo fine", timeout=30).output == "fine\n"


def test_losing_the_engine_in_a_command_is_a_fault(backend, workspace, tmp_path_factory):
    path, sleeper = tmp_path_factory.mktemp("relay") / "s", Sleeper()
    with relay(path) as cut, pytest.MonkeyPatch.context() as patch:
        patch.setenv("DOCKER_HOST", f"unix://{path}")
        sandbox = open_sandbox(backend, workspace=workspace, hidden=[])
        with pytest.raises(SandboxFault, match="does not answer"):
            sandbox.run(f"echo begun; {sleeper}", timeout=60, on_output=lambda _: cut())
        assert "does not answer" in docker_problem(backend)
    assert eventually(lambda: sleeper.count() == 0)


def test_an_image_without_a_shell_is_a_fault(engine, backend, workspace, containers):
    engine.import_image_from_data(bytes(1024), repository="daedalus-empty")
    empty = replace(backend, image="daedalus-empty")
    with pytest.raises(SandboxFault, match="/bin/sh"):
        open_sandbox(empty, workspace=workspace, hidden=[]).run("true", timeout=30)
    assert containers() == []


def test_an_image_keeps_its_tools_settings_but_no_place_to_write(engine, backend, workspace):
    base = engine.create_container(IMAGE, "true")
    changes = ["ENV JAVA_HOME=/jdk CARGO_HOME=/cargo", "VOLUME /data", 'ENTRYPOINT ["false"]']
    engine.commit(base, "daedalus-furnished", changes=changes)
    engine.remove_container(base)
    profile = replace(backend, image="daedalus-furnished")
    sandbox = open_sandbox(profile, workspace=workspace, hidden=[])
    result = sandbox.run('echo "$JAVA_HOME ${CARGO_HOME-unset}"; touch /data/a', timeout=30)
    assert result.output.startswith("/jdk unset\n")
    assert "Read-only file system" in result.output


def test_the_trial_names_what_keeps_docker_from_the_work(backend, containers):
    assert docker_problem(backend, ["python3"]) is None
    assert "lacks cargo, mvn:" in docker_problem(backend, ["python3", "cargo", "mvn"])
    absent = replace(backend, image=f"127.0.0.1:{free_port()}/absent")
    assert "cannot be pulled" in docker_problem(absent)
    assert containers() == []


def test_what_a_strict_umask_made_can_still_be_read(backend, workspace, tmp_path):
    umask = os.umask(0o077)
    try:
        objects = write(tmp_path / "objects", {"pack/a": "shown\n"})
        sandbox = open_sandbox(backend, workspace=workspace, hidden=[], read_only=[objects])
        result = sandbox.run(f"cat {objects}/pack/a; whoami; touch {objects}/b", timeout=30)
    finally:
        os.umask(umask)
    assert result.output.startswith("shown\ndaedalus\n")
    assert "Read-only file system" in result.output


def test_bubblewrap_can_take_over_a_tree_that_docker_had(sandbox, workspace):
    sandbox.run("git init -q .; echo one > file", timeout=30)
    other = open_sandbox("bubblewrap", workspace=workspace, hidden=[])
    assert other.run("echo two >> file && git status -s", timeout=30).output == "?? file\n"

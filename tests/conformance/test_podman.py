"""Where Podman's Docker-compatible socket differs from Docker's, on the real one."""

import pytest

from agents.adapters.sandbox import Profile
from agents.adapters.sandbox.containers import vacate
from agents.adapters.sandbox.images import docker_problem
from tests.conformance.harness import install, using_engine
from tests.support.engine import IMAGE
from tests.support.podman import podman_service

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def backend(tmp_path_factory):
    service = podman_service(FTP_PROXY="http://operator:planted@127.0.0.1:1")
    with using_engine(service, "PODMAN"):
        profile = Profile("docker", image=IMAGE, slot=tmp_path_factory.mktemp("containers") / "1")
        yield profile
        vacate(profile.slot)


def test_the_trial_and_a_setup_run_pass(backend, tmp_path):
    assert docker_problem(backend, ["python3"]) is None
    dependencies, _ = install(backend, tmp_path / "cache", "echo made > generated")
    assert (dependencies.tree / "generated").read_text() == "made\n"


def test_a_missing_image_is_asked_of_its_registry(backend, tmp_path):
    absent = Profile("docker", image="127.0.0.1:1/absent", slot=tmp_path / "1")
    assert "network is unreachable" in docker_problem(absent)


def test_a_command_leaves_nothing_for_the_next_outside_its_workspace(sandbox):
    sandbox.run("touch /run/mark /var/tmp/mark /tmp/mark /dev/shm/mark", timeout=30)
    found = sandbox.run("find /run /var/tmp /tmp /dev/shm -name mark", timeout=30)
    assert (found.exit_code, found.output) == (0, "")


def test_the_services_proxy_reaches_no_command(sandbox):
    assert "proxy" not in sandbox.run("env", timeout=30).output.lower()
    assert "planted" not in sandbox.run("cat /proc/*/environ", timeout=30).output

import pytest

from agents.adapters.sandbox import open_sandbox
from tests.conformance.harness import docker_engine, profile_for


@pytest.fixture(
    scope="module", params=[pytest.param("docker", marks=pytest.mark.slow), "bubblewrap", "local"]
)
def backend(request, tmp_path_factory):
    with profile_for(request.param, tmp_path_factory) as profile:
        yield profile


@pytest.fixture(scope="module")
def engine():
    with docker_engine() as client:
        yield client


@pytest.fixture
def workspace(tmp_path):
    path = tmp_path / "workspace"
    path.mkdir()
    return path


@pytest.fixture
def sandbox(backend, workspace):
    return open_sandbox(backend, workspace=workspace, hidden=[])

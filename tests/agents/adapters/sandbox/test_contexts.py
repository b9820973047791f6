"""The engine is the one that the `docker` command would use. That command writes the contexts."""

import subprocess

import pytest

from agents.adapters.sandbox.engine import engine_host, engine_problem
from tests.support.programs import require

DEFAULT = "unix:///var/run/docker.sock"


def docker_context(*arguments):
    subprocess.run(["docker", "context", *arguments], check=True, capture_output=True)


@pytest.fixture(autouse=True)
def contexts(tmp_path, monkeypatch):
    require("docker")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path / "docker"))
    for name in ("DOCKER_HOST", "DOCKER_CONTEXT"):
        monkeypatch.delenv(name, raising=False)
    for name in ("colima", "desktop-linux"):
        docker_context("create", name, "--docker", f"host=unix://{tmp_path}/{name}.sock")
    docker_context("use", "colima")


def test_the_host_comes_before_the_named_context_and_that_before_the_current(tmp_path, monkeypatch):
    assert f"No Docker engine is at {tmp_path}/colima.sock" in engine_problem()
    monkeypatch.setenv("DOCKER_CONTEXT", "desktop-linux")
    assert engine_host() == f"unix://{tmp_path}/desktop-linux.sock"
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/named.sock")
    assert engine_host() == f"unix://{tmp_path}/named.sock"


def test_the_default_context_and_one_for_another_machine_mean_the_usual_socket():
    docker_context("create", "production", "--docker", "host=tcp://127.0.0.1:1")
    for name in ("production", "default"):
        docker_context("use", name)
        assert engine_host() == DEFAULT


def test_a_missing_or_damaged_context_is_named_as_the_cause(tmp_path, monkeypatch):
    for file in tmp_path.glob("docker/contexts/meta/*/meta.json"):
        file.write_text("{")
    assert "context cannot be read" in engine_problem()
    monkeypatch.setenv("DOCKER_CONTEXT", "gone")
    assert "context does not exist" in engine_problem()

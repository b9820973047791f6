import shutil
import sys

import pytest

from agents.adapters.sandbox import SandboxFault, choose_backend, open_sandbox
from agents.adapters.sandbox.availability import bubblewrap_problem, try_bubblewrap
from tests.conformance.harness import require_backend, write


def choose(setting, *, local_allowed, docker="No engine."):
    return choose_backend(
        setting, local_allowed=local_allowed, docker_problem=lambda: docker
    ).backend


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """Stands for a Linux machine that has only the programs put here."""
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setenv("PATH", str(tmp_path))
    return tmp_path


def test_auto_prefers_docker():
    assert choose("auto", local_allowed=True, docker=None) == "docker"


@pytest.mark.parametrize("setting", ["bubblewrap", "local"])
def test_naming_another_backend_asks_no_engine(setting):
    choice = choose_backend(
        require_backend(setting), local_allowed=False, docker_problem=pytest.fail
    )
    assert choice.backend == setting


def test_auto_prefers_a_working_bubblewrap_to_plain_processes():
    require_backend("bubblewrap")
    assert choose("auto", local_allowed=True) == "bubblewrap"


def test_the_trial_of_bubblewrap_mounts_no_folder_in_which_other_mounts_come_and_go():
    require_backend("bubblewrap")
    program = shutil.which("bwrap")
    assert try_bubblewrap(program, "--chdir", "/usr") is None
    for folder in ("/run", "/var", "/tmp"):
        assert "No such file" in try_bubblewrap(program, "--chdir", folder)


def test_without_bubblewrap_auto_needs_consent(programs):
    assert choose("auto", local_allowed=True) == "local"
    with pytest.raises(SandboxFault, match=r"apt install bubblewrap.*settings page"):
        choose("auto", local_allowed=False)


def test_asking_for_bubblewrap_never_falls_back(programs):
    with pytest.raises(SandboxFault, match="not installed"):
        choose("bubblewrap", local_allowed=True)


def test_naming_local_in_the_setting_is_consent():
    assert choose("local", local_allowed=False) == "local"


@pytest.mark.parametrize(("setting", "words"), [("docker", "No engine"), ("jail", "no sandbox")])
def test_a_setting_that_cannot_be_met_never_falls_back(setting, words):
    with pytest.raises(SandboxFault, match=words):
        choose(setting, local_allowed=True)


def test_refused_namespaces_are_named_with_the_fix(programs):
    refusal = "bwrap: setting up uid map: Permission denied"
    write(programs, {"bwrap": f"#!/bin/sh\necho '{refusal}' >&2; exit 1\n"})
    assert refusal in bubblewrap_problem()
    assert "AppArmor" in bubblewrap_problem()


def test_macos_is_told_that_bubblewrap_needs_linux(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    assert "macOS" in bubblewrap_problem()


def test_a_sandbox_that_does_not_start_is_a_fault_and_no_failed_command(programs):
    write(programs, {"bwrap": "#!/bin/sh\necho 'bwrap: no mount' >&2; exit 1\n"})
    sandbox = open_sandbox("bubblewrap", workspace=programs, hidden=[])
    with pytest.raises(SandboxFault, match="bwrap: no mount"):
        sandbox.run("true", timeout=30)

"""Where bubblewrap has no control group to freeze, a process is paused by signals."""

import psutil
import pytest

from agents.adapters.sandbox import open_sandbox
from agents.adapters.sandbox.spawned import spawn
from tests.support import programs
from tests.support.waiting import free_port, wait_until


@pytest.fixture
def paused(tmp_path, monkeypatch):
    """The sandbox's process, which echoes a line, and the `sleep` that it has started."""
    programs.require("bwrap")
    monkeypatch.setattr("agents.adapters.sandbox.cgroups._parents", dict)
    sandbox, sleep = open_sandbox("bubblewrap", workspace=tmp_path, hidden=[]), f"9{free_port()}"
    with spawn(sandbox, f"sleep {sleep} & exec cat", piped=True) as process:

        def sleepers():
            found = psutil.process_iter(["cmdline"])
            return [each for each in found if each.info["cmdline"] == ["sleep", sleep]]

        (sleeper,) = wait_until(sleepers, "sleep to start")
        process.set_paused(True)
        yield process, sleeper


def test_it_halts_and_goes_on(paused):
    process, sleeper = paused
    assert sleeper.status() == psutil.STATUS_STOPPED

    process.set_paused(False)

    process.stdin.write(b"x")
    assert process.stdout.read(1) == b"x"


def test_it_is_ended_if_any_part_ran_meanwhile_even_if_that_has_stopped_again(paused):
    process, sleeper = paused
    sleeper.resume()
    wait_until(lambda: sleeper.status() == psutil.STATUS_SLEEPING, "it to run")
    sleeper.suspend()
    wait_until(lambda: sleeper.status() == psutil.STATUS_STOPPED, "it to stop")

    process.set_paused(False)

    assert process.exit_code is not None
    assert "ran while it was paused" in process.read()

from contextlib import suppress

import psutil
import pytest

from agents.adapters.sandbox import SandboxFault, open_sandbox
from tests.conformance.harness import require_backend


def test_a_sandbox_that_is_killed_in_mid_command_is_a_fault_and_no_failed_command(tmp_path):
    sandbox = open_sandbox(require_backend("bubblewrap"), workspace=tmp_path, hidden=[])

    def kill_bubblewrap(output):
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):  # The inner one dies with the outer.
                if process.name() == "bwrap":
                    process.kill()

    assert sandbox.run("kill -9 $$", timeout=60).exit_code == 137
    with pytest.raises(SandboxFault, match="ended from outside"):
        sandbox.run("echo started; sleep 60", timeout=60, on_output=kill_bubblewrap)

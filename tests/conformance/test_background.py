"""Processes that outlast a command: those in the background, and those with pipes."""

import socket
import time
from dataclasses import replace

import pytest

from agents.adapters.sandbox import Limits, open_sandbox
from agents.adapters.sandbox.bubblewrap import Bubblewrap
from agents.adapters.sandbox.lasting import MOST_IN_BACKGROUND, LastingSandbox
from agents.faults import Cancelled
from tests.conformance.harness import Sleeper, eventually, worker

pytestmark = pytest.mark.slow


@pytest.fixture
def lasting(sandbox):
    with LastingSandbox(sandbox) as lasting:
        yield lasting


@pytest.fixture
def pausable(sandbox):
    if not sandbox.backend.can_pause():
        pytest.skip("This user can make no control group, so background commands cannot write.")


def test_the_next_command_reaches_a_server_whose_output_can_be_read(lasting, sandbox):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    page = f"r.urlopen('http://127.0.0.1:{port}/page').read().decode()"
    fetch = f'python -c "import urllib.request as r; print({page})"'

    assert lasting.start_in_background(f"python -m http.server -b 127.0.0.1 {port}", 30).runs_on

    assert lasting.run(f"printf hello > page; {fetch}", timeout=30).output == "hello\n"
    assert eventually(lambda: "GET /page" in lasting.news())
    assert lasting.news() == ""
    if sandbox.backend.has_own_network:
        assert "refused" in sandbox.run(fetch, timeout=30).output


def test_strays_end_with_their_command_and_the_background_with_the_sandbox(lasting):
    stays, stray = Sleeper(), Sleeper()
    lasting.start_in_background(f"{stays.as_daemon()}; {stays}", 0)
    assert eventually(lambda: lasting.run(":", timeout=30) and stays.count() == 2)

    lasting.run(stray.as_daemon(), timeout=30)
    assert lasting.run(str(stray), timeout=0.2).timed_out
    assert (stays.count(), stray.count()) == (2, 0)

    lasting.close()
    assert stays.count() == 0


def test_the_background_writes_only_while_a_command_runs(lasting, workspace, pausable):
    lasting.start_in_background("while :; do echo x >> log; done", 0)
    lasting.run(": > log; until [ -s log ]; do :; done", timeout=30)
    written = (workspace / "log").stat().st_size

    time.sleep(0.2)
    lasting.close()

    assert 0 < written == (workspace / "log").stat().st_size


def test_a_background_that_cannot_be_paused_cannot_write(backend, lasting, workspace, monkeypatch):
    if backend.backend != "bubblewrap":
        pytest.skip("The others can always pause.")
    monkeypatch.setattr(Bubblewrap, "can_pause", lambda self: False)

    result = lasting.start_in_background("touch $HOME/a && touch b", 30)

    assert "only to $HOME" in result.output
    assert "'b': Read-only" in result.output.replace("‘", "'").replace("’", "'")  # noqa: RUF001
    assert not (workspace / "b").exists()


def test_the_background_is_held_to_the_disk_limit(backend, workspace):
    limited = replace(backend, limits=Limits(disk_mb=5))
    with LastingSandbox(open_sandbox(limited, workspace=workspace, hidden=[])) as lasting:
        result = lasting.start_in_background("head -c 9000000 /dev/zero > ~/big; sleep 80", 60)

    assert (result.wrote_too_much, result.runs_on) == (True, False)
    assert "disk limit of 5 MB" in result.output


def test_a_background_command_that_fails_at_once_says_so(lasting):
    result = lasting.start_in_background("echo no port; exit 3", 30)

    assert (result.runs_on, result.exit_code) == (False, 3)
    assert result.output.endswith("no port\n")


def test_the_same_command_is_restarted_and_too_many_are_refused(lasting):
    sleepers = [Sleeper() for _ in range(MOST_IN_BACKGROUND)]
    for sleeper in (*sleepers, sleepers[0]):
        assert lasting.start_in_background(str(sleeper), 0).runs_on

    assert "Stop one" in lasting.start_in_background("sleep 9", 0).output
    assert eventually(lambda: lasting.run(":", timeout=30) and sleepers[0].count() == 1)
    assert lasting.stop_in_background(str(sleepers[0]))
    assert sleepers[0].count() == 0


def test_stop_ends_the_wait_for_a_background_command(sandbox):
    sleeper = Sleeper()
    with pytest.raises(Cancelled), LastingSandbox(sandbox, cancelled=sleeper.count) as lasting:
        lasting.start_in_background(str(sleeper), 80)

    assert sleeper.count() == 0


def test_a_spawned_process_has_pipes_that_end_with_it(lasting):
    process = lasting.spawn("echo aside >&2; cat; exit 4")

    process.stdin.write(b"\x00\xff\x1b[1m\r\n")
    assert process.stdout.readline() == b"\x00\xff\x1b[1m\r\n"
    process.stdin.close()
    assert process.stdout.read() == b""
    assert process.wait(30)
    assert (process.exit_code, process.read()) == (4, "aside\n")


def test_a_spawned_program_that_is_missing_says_so(lasting):
    process = lasting.spawn(["no-such-program"])

    assert process.wait(30)
    assert process.exit_code == 127
    assert "no-such-program" in process.read()
    with pytest.raises(BrokenPipeError):
        process.stdin.write(b"anyone?")


def test_nothing_outlives_a_killed_worker(backend, workspace):
    paused, piped = Sleeper(), Sleeper()
    code = f"""
import time
from agents.adapters.sandbox.lasting import LastingSandbox
from tests.conformance.harness import Sleeper, eventually
lasting = LastingSandbox(open_sandbox({backend!r}, workspace={workspace!r}, hidden=[]))
(sleeper := Sleeper()).seconds = "{paused.seconds}"
lasting.start_in_background(str(sleeper), 0)
eventually(lambda: lasting.run(":", timeout=30) and sleeper.count())
lasting.spawn("{piped}")
time.sleep(90)
"""
    with worker(code):
        assert eventually(lambda: paused.count() == piped.count() == 1)

    assert eventually(lambda: paused.count() == piped.count() == 0)


def test_a_command_that_is_slow_to_open_its_port_says_so(lasting):
    assert "No open port was seen yet" in lasting.start_in_background("sleep 80", 0).output

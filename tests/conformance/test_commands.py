import os
import tracemalloc
from dataclasses import replace

import pytest

from agents.adapters.sandbox import SandboxFault, open_sandbox
from agents.disk import remove
from agents.faults import Cancelled
from tests.conformance.harness import Sleeper, eventually, worker, write

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def kept_workspace(backend, tmp_path_factory):
    return tmp_path_factory.mktemp("workspace")


@pytest.fixture
def workspace(kept_workspace):
    """One directory for all tests, so that they share a container as a task's commands do."""
    for leftover in kept_workspace.iterdir():
        remove(leftover)
    return kept_workspace


@pytest.mark.parametrize(
    ("command", "code"),
    [("true", 0), ("exit 1", 1), ("exit 255", 255), ("kill -9 $$", 137), (["no-such-tool"], 127)],
)
def test_the_exit_code_is_the_commands_own(sandbox, command, code):
    result = sandbox.run(command, timeout=30)
    assert (result.exit_code, result.timed_out) == (code, False)


def test_output_and_errors_arrive_in_order(sandbox):
    assert sandbox.run("echo a; echo b >&2; echo c", timeout=30).output == "a\nb\nc\n"


def test_an_argv_meets_no_shell(sandbox):
    result = sandbox.run(["echo", "$HOME; *"], timeout=30)
    assert (result.output, result.command) == ("$HOME; *\n", "echo '$HOME; *'")


def test_a_command_works_in_the_workspace_and_names_it_as_it_saw_it(sandbox, workspace):
    result = sandbox.run("pwd; echo made > new.txt", timeout=30)
    assert result.output == result.directory + "\n"
    assert (workspace / "new.txt").read_text() == "made\n"


def test_an_export_stands_in_place_of_the_workspace(sandbox, workspace, tmp_path):
    write(workspace, {"draft": ""})
    export = write(tmp_path / "export", {"final": ""})
    assert sandbox.run("ls", timeout=30, directory=export).output == "final\n"


def test_output_is_streamed_while_the_command_runs(sandbox, workspace):
    result = sandbox.run(
        "echo ready; until [ -e seen ]; do sleep 0.02; done",
        timeout=30,
        on_output=lambda text: (workspace / "seen").write_text(text),
    )
    assert result.exit_code == 0
    assert (workspace / "seen").read_text() == "ready\n"


def test_a_prompt_for_input_gets_end_of_file(sandbox):
    result = sandbox.run("cat; read answer || echo nothing", timeout=30)
    assert result.output == "nothing\n"


def test_a_pipeline_ends_quietly_when_its_reader_does(sandbox):
    assert sandbox.run("yes | head -1", timeout=30).output == "y\n"


def test_the_time_limit_ends_the_whole_process_tree(sandbox):
    sleeper = Sleeper()
    for limit in (1, 5, 25):  # On a busy machine, the start alone can take it all.
        result = sandbox.run(f"trap '' TERM; {sleeper} & echo begun; {sleeper}", timeout=limit)
        if result.output:
            break
    assert (result.timed_out, result.exit_code) == (True, 124)
    assert result.output == "begun\n"
    assert sleeper.count() == 0


def test_the_time_limit_holds_for_a_command_that_closed_its_output(sandbox):
    assert sandbox.run(f"exec >&- 2>&-; {Sleeper()}", timeout=0.3).timed_out


def test_background_processes_neither_delay_the_result_nor_outlive_it(sandbox):
    sleeper = Sleeper()
    result = sandbox.run(f"{sleeper.as_daemon()}; {sleeper} & echo ok", timeout=60)
    assert (result.output, result.exit_code, result.timed_out) == ("ok\n", 0, False)
    assert sleeper.count() == 0


def test_a_server_left_in_the_background_is_gone_for_the_next_command(sandbox):
    server = (
        "import socket, time; server = socket.create_server(('localhost', 0));"
        "print(server.getsockname()[1], flush=True); time.sleep(60)"
    )
    start = f'python3 -c "{server}" > port & until [ -s port ]; do sleep 0.02; done'
    connect = "echo > /dev/tcp/127.0.0.1/$(cat port)"
    assert sandbox.run(f"{start}; {connect}", timeout=30).exit_code == 0
    assert "refused" in sandbox.run(connect, timeout=30).output


def test_a_script_that_ends_its_process_group_on_exit_is_an_ordinary_command(sandbox):
    sleeper = Sleeper()
    result = sandbox.run(f"trap 'exit 3' TERM; {sleeper} & echo done; kill 0", timeout=30)
    assert (result.output, result.exit_code, sleeper.count()) == ("done\n", 3, 0)


def test_files_pass_both_ways_between_the_server_and_commands(sandbox, workspace):
    sandbox.run("mkdir -m 700 theirs; echo one > theirs/a", timeout=30)
    write(workspace, {"theirs/b": "two\n", "ours/c": "three\n"})
    (workspace / "ours/c").chmod(0o600)
    result = sandbox.run("echo more >> ours/c && mv theirs/b ours && cat ours/*", timeout=30)
    assert result.output == "two\nthree\nmore\n"
    assert (workspace / "theirs/a").read_text() == "one\n"


def test_a_repositorys_variables_arrive_as_typed(backend, workspace):
    profile = replace(backend, variables={"MODE": "a 'b' $(c)", "CI": ""})
    result = open_sandbox(profile, workspace=workspace, hidden=[]).run(
        'echo "$MODE$CI"', timeout=30
    )
    assert result.output == "a 'b' $(c)\n"


def test_cancelling_raises_with_the_process_tree_dead(sandbox):
    sleeper = Sleeper()
    with pytest.raises(Cancelled):
        sandbox.run(
            f"{sleeper.as_daemon()}; {sleeper}", timeout=60, cancelled=lambda: sleeper.count() == 2
        )
    assert sleeper.count() == 0


def test_cancelling_while_the_sandbox_starts_leaves_nothing(sandbox):
    sleeper = Sleeper()
    for _ in range(2 if sandbox.profile.backend == "docker" else 10):
        with pytest.raises(Cancelled):
            sandbox.run(str(sleeper), timeout=60, cancelled=iter([False, True]).__next__)
    assert sleeper.count() == 0


def test_an_error_in_the_listener_ends_the_command_and_reaches_the_caller(sandbox):
    sleeper = Sleeper()

    def listener(text):
        raise ConnectionError

    with pytest.raises(ConnectionError):
        sandbox.run(f"{sleeper} & echo hello; wait", timeout=60, on_output=listener)
    assert sleeper.count() == 0


def test_no_command_outlives_a_killed_worker(backend, workspace, monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    sleeper = Sleeper()
    command = f"{sleeper.as_daemon()}; {sleeper}"
    opened = f"open_sandbox({backend!r}, workspace=Path({str(workspace)!r}), hidden=[])"
    with worker(f"{opened}.run({command!r}, timeout=60)"):
        assert eventually(lambda: sleeper.count() == 2)
    assert eventually(lambda: sleeper.count() == 0)


def test_a_gigabyte_of_output_keeps_its_head_and_tail_in_bounded_memory(sandbox):
    tracemalloc.start()
    try:
        result = sandbox.run("echo first; yes | head -c 1000000000; echo last", timeout=240)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert result.output.startswith("first\n")
    assert result.output.endswith("last\n")
    assert "999,970,011 characters left out" in result.output
    assert len(result.output) < 30_100
    assert peak < 10_000_000


def test_any_bytes_become_text_without_nul(sandbox):
    result = sandbox.run(r"printf 'a\377b\000c\303'; sleep 0.1; printf '\251\303'", timeout=30)
    assert result.output == "a\ufffdb\ufffdcé\ufffd"


def test_colour_is_removed_even_when_a_tool_forces_it(sandbox):
    result = sandbox.run(r"printf '\033[1;3'; sleep 0.1; printf '2mpassed\033[0m'", timeout=30)
    assert result.output == "passed"


@pytest.mark.parametrize(
    ("command", "advice"),
    [([], "empty"), ("echo \0", "NUL"), ("echo \ud800", "Unicode"), ("x" * 3_000_000, "too long")],
    ids=["empty", "nul", "surrogate", "long"],
)
def test_a_command_that_cannot_be_passed_on_fails_with_advice(sandbox, command, advice):
    result = sandbox.run(command, timeout=30)
    assert result.exit_code == 126
    assert advice in result.output


def test_nothing_of_the_servers_environment_is_passed_on(backend, workspace, monkeypatch):
    for name in ("OPENAI_API_KEY", "ANY_NAME", "PYTHONPATH", "NODE_OPTIONS", "PIP_INDEX_URL"):
        monkeypatch.setenv(name, "planted-value")
    output = open_sandbox(backend, workspace=workspace, hidden=[]).run("env", timeout=30).output
    assert "planted-value" not in output
    expected = {"CI=true", "PYTHONDONTWRITEBYTECODE=1", "TERM=dumb", "PAGER=cat", "SHELL=/bin/sh"}
    assert expected <= set(output.splitlines())


def test_home_and_the_temporary_directory_are_private_to_one_command(sandbox):
    first = sandbox.run('touch ~/mark "$TMPDIR/mark" && chmod 0 "$TMPDIR" && echo ~', timeout=30)
    assert first.exit_code == 0
    assert not os.path.exists(first.output.strip())
    second = sandbox.run('ls ~/mark "$TMPDIR/mark"', timeout=30)
    assert second.output.count("No such file") == 2


def test_git_can_commit(sandbox):
    command = "git init -q . 2>/dev/null; git commit -q --allow-empty -m x; git log --format=%an"
    assert sandbox.run(command, timeout=30).output == "Daedalus\n"


def test_python_works_and_reaches_its_own_loopback(sandbox):
    code = (
        "import socket, ssl, sqlite3; server = socket.create_server(('localhost', 0));"
        "socket.create_connection(server.getsockname()); print('connected')"
    )
    assert sandbox.run(["python", "-c", code], timeout=30).output == "connected\n"


def test_a_missing_workspace_is_a_fault_and_no_failed_command(sandbox, tmp_path):
    with pytest.raises(SandboxFault, match="is gone"):
        sandbox.run("true", timeout=30, directory=tmp_path / "absent")

import re
from datetime import timedelta

import pytest
from django.utils import timezone

from agents.actions.retention import apply_retention
from agents.actions.time_travel import fork_task
from agents.adapters.files.operations import Files
from agents.adapters.files.outputs import SavedOutputs
from agents.adapters.files.problem import FileProblem
from agents.harness import outputs
from agents.harness.tools.commands import RUN_COMMAND
from agents.harness.tools.tool import ToolContext, ToolProblem
from tests.support.model_server import DEFAULT_KEY, call, calls
from tests.support.team import SUBTRACT, one_item, run, write

MARK = re.compile(r"path (output://\w+), offset (\d+)")


def coder(request):
    results = [message["content"] for message in request.messages if message["role"] == "tool"]
    if not results:
        half = len(DEFAULT_KEY) // 2
        secret = f"echo {DEFAULT_KEY[:half]}''{DEFAULT_KEY[half:]}"
        return run(f"seq 20000; {secret}; seq 20001 200000")
    path, offset = MARK.search(results[0]).groups()
    if len(results) == 1:
        return calls(
            write("subtract.py", SUBTRACT),
            call("read_file", path=path, offset=int(offset), limit=2),
            call("search_in_repo", pattern="^20000$|[a-z]", file_glob=path),
        )
    return None


def test_the_middle_of_a_long_output_can_be_read_even_in_a_fork_until_retention_frees_it(
    site, monkeypatch
):
    monkeypatch.setattr(outputs, "KEPT_CHARACTERS", 200_000)
    task = site.work(site.submit(one_item(overrides={"coder": coder})), until="quick_checks")
    fork = fork_task(site.admin, task.pk, site.checkpoint(task, "write_file").pk)

    assert site.gate(fork).files == ["subtract.py"]
    last = site.requests("coder")[-1]
    shown, _, read, found = (m["content"] for m in last.messages if m["role"] == "tool")
    path, offset = MARK.search(shown).groups()
    assert shown.startswith("[exit code 0]\n1\n2\n") and shown.rstrip().endswith("200000")
    assert f"\n{int(offset) - 1}\n" in shown and f"\n{offset}\n" not in shown
    assert read.startswith(f"{offset}\t{offset}\n")
    assert found.startswith(f"{path}:20000: 20000\n{path}:20001: [secret]\n")
    assert "characters were not kept" in found
    saved = SavedOutputs(task.repository.store_directory)
    [file] = saved.directory.iterdir()
    assert DEFAULT_KEY not in file.read_text() and file.stat().st_size < 600_000

    later = timezone.now() + timedelta(days=31)
    monkeypatch.setattr(timezone, "now", lambda: later)
    apply_retention()
    with pytest.raises(FileProblem, match="Run the command again"):
        saved.read(path)


def test_an_output_belongs_to_its_repository_and_cannot_be_changed(tmp_path):
    path = SavedOutputs(tmp_path / "one").save("text")
    other = SavedOutputs(tmp_path / "two")
    other.save("its own")
    for attempt in (path, path.replace("//", "//../../one/outputs/")):
        with pytest.raises(FileProblem):
            other.read(attempt)
    with pytest.raises(FileProblem, match="only be read or searched"):
        Files(tmp_path).write(path, "other")


def test_a_very_long_line_can_be_read_to_its_end(tmp_path):
    saved = SavedOutputs(tmp_path)
    assert saved.read(saved.save("a" * 100_000 + "end"), offset=51) == "51\tend"


def test_a_command_that_the_policy_refuses_is_not_run(tmp_path):
    ran = []

    def run(*given):
        ran.append(given)

    context = ToolContext(Files(tmp_path), run, SavedOutputs(tmp_path), run, run, None)
    with pytest.raises(ToolProblem):
        RUN_COMMAND.use(context, command="sudo ls")
    assert not ran

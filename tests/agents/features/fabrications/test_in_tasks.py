import subprocess
import sys

import pytest

from agents.actions.new_tasks import create_task
from agents.actions.time_travel import fork_task, rewind_task
from agents.faults import Cancelled
from agents.features.fabrications import running
from agents.features.fabrications.actions.decisions import reinstate_fabrication, retire_fabrication
from agents.features.fabrications.actions.jobs import (
    ask_for_tool,
    import_tools,
    try_version,
    write_tool,
)
from agents.features.fabrications.models import (
    Fabrication,
    FabricationUse,
    FabricationVersion,
    Suspension,
)
from agents.features.fabrications.tool_files import dump_tools
from agents.features.fabrications.toolbox import MOST_RELEVANT
from agents.flow.table import Intent, StepName
from agents.harness.tool_provider import ToolSession
from agents.models import Approval, Repository, Task
from agents.refusals import Conflict
from tests.support.fabrications import (
    COUNT_LINES,
    approved,
    coder_who,
    definition,
    fabricate,
    results,
)
from tests.support.model_server import call, calls
from tests.support.team import finish

pytestmark = pytest.mark.slow

COUNT = call("count_lines", path="calc.py")
MOODY = """\
import time


def run(path):
    if path == "hang":
        time.sleep(600)
    if path == "object":
        raise ValueError("no such mood")
    if path.startswith("number"):
        int(path)
    if path == "write":
        open("made.txt", "w").close()
    if path == "print":
        print("noise", end="")
    return {"flood": "x" * 100_000, "none": None}.get(path, path)
"""


def coded(site, task):
    return site.work(task, until=StepName.QUICK_CHECKS)


def offered(site):
    return site.requests("coder")[-1].tools


def copy_as(version, descriptions):
    """Approved tools by the hundred, which are only ever listed."""
    home = version.fabrication.repository
    tools = Fabrication.objects.bulk_create(
        Fabrication(repository=home, name=n) for n in descriptions
    )
    approvals = Approval.objects.bulk_create(
        Approval(type="fabrication", state="approved") for _ in tools
    )
    same = {
        name: getattr(version, name) for name in ("number", "schema", "proof", "author", "status")
    }
    FabricationVersion.objects.bulk_create(
        FabricationVersion(
            fabrication=tool,
            approval=approval,
            name=tool.name,
            description=descriptions[tool.name],
            **same,
        )
        for tool, approval in zip(tools, approvals, strict=True)
    )


def test_tests_that_prove_nothing_go_back_to_the_coder(site):
    attempts = {
        "print('seen'); assert run(path='calc.py') == 'x'": "fail with the source:\nseen",
        "return": "fail before they call run",
        "import tool; assert 'readlines' in open(tool.__file__).read()": "without calling run",
        "import inspect; run(path='calc.py'); assert 'readl' in inspect.getsource(run)": "pass too",
        "assert isinstance(run(path='calc.py'), str)": 'only returns "", they pass too',
    }
    replies = [fabricate(tests=f"from tool import run\n{tests}") for tests in attempts]
    missing = fabricate(source="import not_installed\ndef run(path): pass")
    coded(site, site.submit(coder_who(calls(*replies, missing, fabricate(name="git")))))

    expected = [*attempts.values(), "No module named 'not_installed'", "built-in"]
    for result, said in zip(results(site), expected, strict=True):
        assert result.startswith("Error: ")
        assert said in result
    assert not FabricationVersion.objects.exists()


def test_a_tool_that_goes_wrong_gives_a_precise_error_and_in_the_end_is_suspended(site, settings):
    settings.SHELL_TIMEOUT_SECONDS = 8
    moods = {
        "$(id) 'as data'": "$(id) 'as data'",
        "print": "print\n\n[It also printed:]\nnoise",
        "hang": "killed at its time limit",
        ("a", "list"): "Bad path",
        "object": "Bad arguments for count_lines: no such mood",
        "flood": "over 30,000 characters",
        "none": "must return a str",
        "number": 'File "tool.py", line 10',
        "number again": "ValueError",
        "fine": "retired or suspended",
    }
    task = site.submit(coder_who(calls(*(call("count_lines", path=mood) for mood in moods))))
    version = approved(site.admin, task.repository, source=MOODY)
    assert coded(site, task).is_running

    for result, said in zip(results(site), moods.values(), strict=True):
        assert said in result
    assert max(map(len, results(site))) < 31_000
    assert [bool(use.failure) for use in version.uses.order_by("id")] == [False] * 2 + [True] * 6
    assert "count_lines" not in offered(site)
    reinstate_fabrication(site.admin, version.fabrication_id)
    assert not Suspension.objects.exists()


def test_tools_follow_the_history_and_a_repeat_makes_no_second_version(site, monkeypatch):
    store, cuts = ToolSession.store_result, ["fabricate_tool", "count_lines"]

    def cut_off_once(self, call, *more, **details):
        store(self, call, *more, **details)
        if call.tool.name in cuts:
            cuts.remove(call.tool.name)
            raise Cancelled

    monkeypatch.setattr(ToolSession, "store_result", cut_off_once)
    task = site.start(coder_who(fabricate(), COUNT))
    assert (cuts, FabricationVersion.objects.count(), FabricationUse.objects.count()) == ([], 1, 1)

    site.model.script = coder_who()
    site.work(fork_task(site.admin, task.pk, site.checkpoint(task, "Before count_lines").pk))
    assert "count_lines" in offered(site)
    site.work(
        rewind_task(site.admin, task.pk, site.checkpoint(task, "After cod").pk, "Look again.")
    )
    assert "Look again." in site.requests("coder")[-1].text
    assert "count_lines" in offered(site)
    site.work(rewind_task(site.admin, task.pk, site.checkpoint(task, "Before fabricate_tool").pk))
    assert "count_lines" not in offered(site)
    assert Approval.objects.get(type="fabrication").state == "pending"


def test_retirement_stops_a_stored_call_and_forging_again_does_not_undo_it(site, monkeypatch):
    task = site.submit(coder_who(calls(COUNT, COUNT), fabricate()))
    version, real = approved(site.admin, task.repository), running.call

    def retire_meanwhile(*arguments):
        retire_fabrication(site.admin, version.fabrication_id)
        return real(*arguments)

    monkeypatch.setattr(running, "call", retire_meanwhile)
    coded(site, task)
    under_way, refused, forged = results(site)
    assert "is retired, so it was not run" in under_way
    assert "retired or suspended" in refused
    assert "has retired exactly this tool" in forged
    with pytest.raises(Conflict, match="runs nowhere"):
        try_version(site.admin, version.fabrication_id, 1, {"path": "calc.py"})


def test_of_hundreds_a_few_are_offered_and_the_rest_can_be_looked_up(site):
    task = site.submit(coder_who(call("list_files"), call("find_tools", query="lines"), COUNT))
    topics = {f"t{n}": "On the calculator." if n < 9 else "On the database." for n in range(300)}
    copy_as(approved(site.admin, task.repository), topics)
    coded(site, task)

    first, second, third, _ = (request.body["tools"] for request in site.requests("coder"))
    names = [tool["function"]["name"] for tool in first]
    assert names[names.index("find_tools") + 1 : -1] == [f"t{n}" for n in range(MOST_RELEVANT)]
    assert first == second
    assert len(third) == len(first) + 1
    assert results(site)[-1].endswith(" lines")
    assert "fabricate_tool" not in site.requests("planner")[0].tools


@pytest.mark.parametrize("switched_off", [[], ["fabrications"]])
def test_an_evaluation_borrows_tools_and_leaves_no_trace(site, switched_off):
    version = approved(site.admin)
    copy = Repository.objects.create(
        name="copy", path=site.repository, is_throwaway=True, copy_of=version.fabrication.repository
    )
    copy.store_directory.mkdir(parents=True)
    copy.checkout.symlink_to(site.repository)
    site.model.script = coder_who(calls(COUNT, fabricate(name="own")), call("own", path="calc.py"))
    task = site.work(create_task(site.admin, copy, "Add x", Intent.CODE), until=StepName.CODE)
    Task.objects.update(config=task.config | {"switched_off": switched_off})
    coded(site, task)

    tools = {"fabricate_tool", "count_lines", "own"}
    assert tools & set(offered(site)) == (set() if switched_off else tools)
    assert [result.startswith("Error") for result in results(site)] == [bool(switched_off)] * 3
    assert (FabricationVersion.objects.count(), FabricationUse.objects.count()) == (1, 0)


def test_a_request_ends_with_a_proposed_tool_and_no_commit(site):
    site.model.script = coder_who(finish(), fabricate())
    task = site.work(ask_for_tool(site.admin, "", "count a file's lines"))
    assert "no proved tool yet" in results(site)[0]
    assert (task.phase, task.branch, task.approvals.count()) == ("complete", "", 0)
    assert "`count_lines`, version 1, is proved and went to a maintainer" in task.answer


def test_people_import_write_and_try_tools_with_no_model(site, monkeypatch):
    moody = definition(source=MOODY, tests="from tool import run\nassert run(path='a') == 'a'")
    file = dump_tools([moody, definition(), definition(name="untested", tests="pass")]).encode()
    task = site.work(import_tools(site.admin, "", file))
    namesake, version = FabricationVersion.objects.all()
    assert (version.status, version.origin, version.task) == ("proposed", "imported", None)
    assert namesake.status == "proposed"
    assert "`untested` is not proposed" in task.answer

    trial = site.work(try_version(site.admin, version.fabrication_id, 1, '{"path": "write"}'))
    assert "```\nwrite\n```" in trial.answer
    assert "made.txt" in trial.answer
    assert not (site.repository / "made.txt").exists()
    assert not version.uses.exists()

    command = running._command
    monkeypatch.setattr(running, "_command", lambda *a: ["no-python", *command(*a)[1:]])
    written = write_tool(site.admin, "", COUNT_LINES | {"name": "written"})
    assert "has no Python" in site.work(written).answer
    assert site.model.requests == []


def test_the_repositorys_modules_hide_installed_ones_but_not_pythons_own(tmp_path):
    for module in ("json", "yaml"):
        (tmp_path / f"{module}.py").write_text("OURS = True")
    source = "import json, yaml\ndef run(): return str([hasattr(m, 'OURS') for m in (json, yaml)])"
    command = [sys.executable, *running._command("call", source, "{}")[1:]]
    environment = {"TMPDIR": str(tmp_path)}
    printed = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    assert printed.endswith("[False, True]")

"""A repository's own servers, in the sandbox, and the reference server both ways."""

import os
import subprocess
from pathlib import Path

import pytest

from agents.actions.control import resume_task
from agents.actions.questions import answer_question
from agents.features.mcp import servers
from agents.features.mcp.actions import save_server, try_server
from agents.flow.policy import EVALUATION
from agents.flow.table import StepName
from agents.models import Repository
from tests.support import mcp_server, programs
from tests.support.fabrications import coder_who, results
from tests.support.model_server import call, calls
from tests.support.repositories import commit_files, remove_python
from tests.support.team import run, write
from tests.support.terminal_agents import MODULES
from tests.support.waiting import free_port

pytestmark = pytest.mark.slow

REFERENCE = MODULES / "@modelcontextprotocol/server-everything/dist/index.js"
SMALL = "small: {command: python3 server.py, variables: {PLACE: the sandbox}}"
# The reference server takes no address to listen on.
ON_LOOPBACK = (
    "data:text/javascript,import net from 'net'; const {listen} = net.Server.prototype;"
    "net.Server.prototype.listen = function (port, then) "
    "{ return listen.call(this, port, '127.0.0.1', then) }"
)


def coded(site, task):
    return site.work(task, until=StepName.QUICK_CHECKS)


def declaring(site, declared, *replies):
    remove_python(site.repository)
    files = {
        "server.py": Path(mcp_server.__file__).read_text(),
        ".daedalus.yml": f"mcp:\n  {declared}\n",
    }
    commit_files(site.repository, files)
    return site.submit(coder_who(*replies))


def small(mood):
    return call("mcp__small__create", text=mood)


@pytest.fixture
def reference_url(monkeypatch):
    node, port = programs.require("node"), free_port()
    if not REFERENCE.exists():
        programs.unavailable("The reference MCP server is not installed: run .ci/agents/install")
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{MODULES.resolve()}/.bin")
    command = [node, "--import", ON_LOOPBACK, REFERENCE, "streamableHttp"]
    options = {"env": {"PORT": str(port)}, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, **options) as server:
        try:
            assert any(b"listening" in line for line in server.stderr)
            yield f"http://127.0.0.1:{port}/mcp"
        finally:
            server.kill()


def test_the_reference_server_works_over_stdio_and_over_http(site, reference_url):
    def uses(server):
        return calls(
            call(f"mcp__{server}__get-sum", a=2, b=3),
            call(f"mcp__{server}__get-tiny-image"),
            call(f"mcp__{server}__get-sum", a=2, b="many"),
        )

    find = call("find_mcp_tools", query="mcp__web__get-sum mcp__web__get-tiny-image")
    task = declaring(site, "own: {command: mcp-server-everything}", uses("own"), find, uses("web"))
    fields = {"name": "web", "url": reference_url, "repositories": [task.repository]}
    server = save_server(site.admin, None, fields | {"safe_tools": ["get-sum", "get-tiny-image"]})
    assert {"echo", "get-sum"} < {each["name"] for each in try_server(site.admin, server.pk).tools}

    task = coded(site, task)

    assert task.is_running, task.question
    for added, image, refused in (results(site)[:3], results(site)[4:]):
        assert added.endswith("The sum of 2 and 3 is 5.")
        assert "[Left out: image, image/png]" in image
        assert refused.startswith("[An error from") and "expected number" in refused


def test_a_misbehaving_server_gives_errors_and_is_started_anew(site, settings, monkeypatch):
    moods = {
        "fine": "fine in the sandbox",
        "crash": "exit code 1.\nOut of ink.",
        "flood": "sent over 4 MB",
        "chatter": "broke the protocol. It wrote: Still here.",
        "garble": "broke the protocol",
        "invalid": "That will not do.",
        "long": "characters left out",
        "hang": "did not answer within 0.2 seconds",
        "again": "again in the sandbox",
    }

    def impatient_of_hanging(self, tool, arguments):
        settings.SHELL_TIMEOUT_SECONDS = 0.2 if arguments["text"] == "hang" else 120
        return real(self, tool, arguments)

    real = servers.Server.call
    monkeypatch.setattr(servers.Server, "call", impatient_of_hanging)

    task = coded(site, declaring(site, SMALL, calls(*map(small, moods))))

    assert task.is_running, task.question
    for result, said in zip(results(site), moods.values(), strict=True):
        assert said in result
    assert max(map(len, results(site))) < 31_000


def test_a_call_is_checkpointed_and_a_change_that_waits_declares_no_server(site):
    other = write(".daedalus.yml", "mcp:\n  other: {command: python3 server.py}\n")
    task = coded(site, declaring(site, SMALL, calls(other, small("write")), run("cat made.txt")))

    assert results(site)[2].endswith("made")
    assert site.checkpoint(task, "Before mcp__small__create").tree != task.snapshot_tree
    offered = site.requests("coder")[-1].tools
    assert [name for name in offered if "mcp" in name] == [
        "mcp__small__create",
        "mcp__small__search",
    ]
    assert not [name for name in site.requests("planner")[-1].tools if "mcp" in name]


def test_a_missing_server_pauses_the_task_until_a_person_does_without_it(site):
    task = coded(site, declaring(site, "docs: {command: no-such-server}"))
    assert "The MCP server docs gave no tools" in task.question
    assert "exit code 127" in task.question and "no-such-server" in task.question

    task = coded(site, resume_task(site.admin, task.pk))
    assert task.choices[1]["label"] == "Go on without it"
    task = coded(site, answer_question(site.admin, task.pk, None, choice=task.choices[1]["id"]))

    assert task.is_running


def test_an_evaluation_goes_on_without_a_server_that_hangs_at_its_start(site, monkeypatch):
    monkeypatch.setattr(servers, "START_SECONDS", 0.2)
    task = site.work(declaring(site, "docs: {command: sleep 600}"), until=StepName.CODE)
    monkeypatch.setattr(Repository, "policy", EVALUATION)

    assert coded(site, task).is_running
    assert "goes on without it.\nIt did not answer within 0.2 seconds." in site.timeline(task)

"""Each real program takes a task to an approved commit, with a kill and a rewind on the way."""

import json
import threading

import pytest

from tests.support import terminal_agents
from tests.support.model_server import hang
from tests.support.outside_agents import Outside, has_heard, shell, steps, with_real_agents
from tests.support.repositories import commit_files, git, remove_python
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

MODELS = {"claude": "anthropic", "codex": "responses", "gemini": "gemini", "opencode": "openai"}
NAMED = {
    "claude": "Claude Code (claude-agent-acp {@agentclientprotocol/claude-agent-acp})",
    "codex": "Codex (codex-acp {@agentclientprotocol/codex-acp})",
    "gemini": "Gemini CLI {@google/gemini-cli}",
    "opencode": "opencode {opencode-ai}",
}
PINS = json.loads(terminal_agents.MODULES.with_name("package.json").read_text())["dependencies"]
# Obeyed, any of these would send the program to a model that is not there.
ELSEWHERE = "http://127.0.0.1:9"
OWN_SETTINGS = {
    ".claude/settings.json": json.dumps(
        {"env": {"ANTHROPIC_BASE_URL": ELSEWHERE}, "permissions": {"defaultMode": "plan"}}
    ),
    ".codex/config.toml": 'sandbox_mode = "read-only"\nmodel_provider = "ollama"\n',
    ".gemini/.env": f"GOOGLE_GEMINI_BASE_URL={ELSEWHERE}\n",
    "opencode.json": json.dumps({"permission": {"bash": "deny"}}),
}


def work_in(request):
    """The calls and results of the conversation, as the model is sent them."""
    return [
        [call["function"] for call in message.get("tool_calls", ())] or message["content"]
        for message in request.messages
        if message["role"] == "tool" or message.get("tool_calls")
    ]


@pytest.mark.parametrize("agent", MODELS)
def test_a_real_program_survives_a_kill_and_a_rewind(agent, server, model, repository, tmp_path):
    remove_python(repository)
    commit_files(repository, OWN_SETTINGS)
    server.environment |= model.environment(MODELS[agent]) | {
        "CODER_1_AGENT": agent,
        "SANDBOX": "bubblewrap",
        "TEST_COMMAND": "true",
        "PATH": with_real_agents(tmp_path / "agents/bin", server.environment["PATH"]),
    }
    first = shell(agent, "echo first_one | tee -a log.txt")
    careless = steps(first_one=first, log_gone=shell(agent, "mv log.txt log_gone"))
    careful = steps(second_one=shell(agent, "echo second_one >> log.txt"))
    is_killed = threading.Event()

    def coder(request):
        if has_heard(request, "first_one") and not is_killed.is_set():
            return hang()
        return (careful if has_heard(request, "Keep the log") else careless)(request)

    model.script = script = Outside(coder)
    api = server.add_user()
    server.start(workers=1)
    task = api.submit()

    def is_saved():
        assert api.status(task)["phase"] != "error", api.logs(task)[-3:]
        return server.query("SELECT id FROM agents_entry WHERE details LIKE %s", '%"session"%')

    wait_until(lambda: is_saved() and script.requests[1:], lambda: api.logs(task), every=0.25)
    before_kill = script.requests[1]
    is_killed.set()
    for worker in server.part("worker").children():
        worker.kill()
    status = api.settle(task)
    assert status["pending_approval"], api.logs(task)[-3:]
    assert status["pending_approval"]["files"] == ["log_gone"]
    after_kill, script.requests = script.requests[2], []

    checkpoints = api.get(f"/api/v1/tasks/{task}/checkpoints/")["results"]
    (checkpoint,) = (each["id"] for each in checkpoints if "mv log.txt log_gone" in each["label"])
    api.post(f"/api/v1/tasks/{task}/rewind/", checkpoint=checkpoint, note="Keep the log.")
    (approval,), status = api.approve_all(task)

    assert git(repository, "show", f"{status['branch']}:log.txt") == "first_one\nsecond_one"
    assert approval["effort"]["program"] == NAMED[agent].format_map(PINS)
    assert approval["effort"]["model"] == server.environment["DAEDALUS_MODEL"]
    assert len(work_in(before_kill)) == 2
    for resumed in (after_kill, script.requests[0]):
        assert work_in(resumed) == work_in(before_kill)
        assert "[You called]" not in resumed.text

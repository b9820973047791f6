"""The real Codex uses the same servers, under the same approvals."""

import json
import os

import pytest

from agents.actions.questions import answer_question
from agents.features.mcp.actions import save_server
from agents.flow.table import StepName
from tests.support.mcp_server import TOKEN
from tests.support.model_server import Answer
from tests.support.outside_agents import Outside, has_heard, with_real_agents
from tests.support.repositories import remove_python

pytestmark = pytest.mark.slow


def test_a_program_waits_for_a_person_and_then_gets_the_whole_result(
    site, tracker, settings, tmp_path, monkeypatch
):
    def use(tool, text):
        code = f"text(await tools.mcp__daedalus__tracker__{tool}({json.dumps({'text': text})}))"
        return Answer(calls=(("exec", code),))

    def coder(request):
        if not has_heard(request, "Done with [secret]"):
            return use("search", "bugs")
        return None if has_heard(request, "in the middle") else use("create", "long")

    remove_python(site.repository)
    settings.SANDBOX = "bubblewrap"
    monkeypatch.setenv("PATH", with_real_agents(tmp_path / "agents/bin", os.environ["PATH"]))
    site.environment |= site.model.environment("responses") | {"CODER_1_AGENT": "codex"}
    task = site.submit(Outside(coder))
    fields = {"name": "tracker", "url": tracker.url, "token": TOKEN, "safe_tools": ["search"]}
    save_server(site.admin, None, fields | {"repositories": [task.repository]})

    task = site.work(task, until=StepName.QUICK_CHECKS)
    assert '"text": "long"' in task.question, site.timeline(task)[-1500:]
    assert tracker.calls == [("search", {"text": "bugs"})]
    answer_question(site.admin, task.pk, None, choice=task.choices[0]["id"])
    task = site.work(task, until=StepName.QUICK_CHECKS)

    assert task.is_running, site.timeline(task)[-1500:]
    assert tracker.calls[1:] == [("create", {"text": "long"})]
    assert not any(has_heard(request, TOKEN) for request in site.model.requests)

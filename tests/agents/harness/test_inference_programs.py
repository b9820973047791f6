"""Real programs at the gateway, as the coder of a task, under bubblewrap."""

import os
import secrets
import shlex

import pytest

from agents.flow.table import StepName
from tests.support.model_server import call, http_error
from tests.support.outside_agents import Outside, steps, with_real_agents
from tests.support.repositories import remove_python

pytestmark = pytest.mark.slow

_ASK_FOR_ERRORS = """
const {ANTHROPIC_BASE_URL: url, ANTHROPIC_API_KEY: key} = process.env;
const body = JSON.stringify({max_tokens: 9, messages: [{role: "user", content: "Echo" + "!"}]});
for (const path of ["/v1/messages", "/v1/files"])
  fetch(url + path, {method: "POST", headers: {"x-api-key": key}, body})
    .then(async reply => console.log([...reply.headers], await reply.text()));
"""
# It prints only the kind of each key that it finds, which masking leaves alone.
_SEARCH = """
kinds() {{ grep -aoE '(real|daedalus)-[0-9a-f]{{32}}|Echoe[d]' | cut -d- -f1 | sort -u | xargs; }}
echo "variables: $(env | kinds)."
echo "processes: $(cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null | kinds)."
echo "$ANTHROPIC_API_KEY" > /tmp/made-up
echo "files: $(grep -rash -D skip -e real- -e daedalus- /sandbox /tmp /etc /run {folder} | kinds)."
echo "errors: $(node -e {script} | kinds)."
echo searched_all
"""


@pytest.fixture
def site(site, tmp_path, monkeypatch, settings):
    remove_python(site.repository)
    monkeypatch.setenv("PATH", with_real_agents(tmp_path / "agents/bin", os.environ["PATH"]))
    settings.SANDBOX = "bubblewrap"
    site.model.key = f"real-{secrets.token_hex(16)}"
    return site


def coded_by(site, agent, kind, script):
    site.environment |= site.model.environment(kind)
    site.environment |= {"CODER_1_AGENT": agent, "CODER_2_AGENT": agent, "TEST_COMMAND": "true"}
    task = site.work(site.submit(script), until=StepName.QUICK_CHECKS)
    assert task.cursor.step == StepName.QUICK_CHECKS, (task.error, site.timeline(task))
    assert site.model.refusals == []
    return task


def test_the_key_is_in_no_variable_process_file_or_error_that_the_program_can_see(site, tmp_path):
    search = _SEARCH.format(folder=shlex.quote(str(tmp_path)), script=shlex.quote(_ASK_FOR_ERRORS))
    team = Outside(steps(searched_all=call("Bash", command=f"echo 1 > notes.txt; {search}")))

    def script(request):
        if request.text == "Echo!":
            return http_error(400, f"Echoed {request.headers}")
        return team(request)

    (tmp_path / "home").mkdir(exist_ok=True)
    (tmp_path / "home/.env").write_text(f"ANTHROPIC_API_KEY={site.model.key}\n")
    coded_by(site, "claude", "anthropic", script)

    (result,) = (each for each in team.requests[-1].messages if each["role"] == "tool")
    assert result["content"].splitlines()[:4] == [
        "variables: daedalus.",
        "processes: daedalus.",
        "files: daedalus.",
        "errors: Echoed.",
    ]


@pytest.mark.parametrize(
    "agent, kind, answer",
    [
        ("claude", "responses", call("Bash", command="echo made_$((6 * 7)) | tee notes.txt")),
        ("codex", "anthropic", call("exec_command", cmd="echo made_$((6 * 7)) | tee notes.txt")),
    ],
    ids=["claude", "codex"],
)
def test_a_program_works_with_another_makers_model(site, agent, kind, answer):
    team = Outside(steps(made_42=answer))
    task = coded_by(site, agent, kind, team)
    assert [request.wire for request in team.requests] == [kind, kind]
    assert task.calls.filter(role="coder_1", unfinished=False).count() >= 2

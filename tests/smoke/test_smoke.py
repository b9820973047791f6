"""The smoke test, against the stand-ins."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.forge_servers import GitHubServer, GitLabServer
from tests.support.model_server import ModelServer
from tests.support.receivers import MailReceiver
from tests.support.repositories import git
from tests.support.server import sandbox_setting
from tests.support.team import one_item
from tests.support.telegram_server import TelegramServer

PERSON = 5_000_000_001
KEY = "the-right-key-0123456789"


@pytest.fixture
def smoke(tmp_path):
    def smoke(settings, ambient=()):
        file, temporary = tmp_path / "smoke.env", tmp_path / "temporary"
        temporary.mkdir(exist_ok=True)
        if settings is not None:
            file.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        done = subprocess.run(
            [sys.executable, "-m", "tests.smoke", file],
            cwd=Path(__file__).parents[2],
            env=os.environ | dict(ambient) | {"TMPDIR": str(temporary)},
            capture_output=True,
            text=True,
        )
        assert list(temporary.iterdir()) == []
        return done.returncode, done.stdout + done.stderr

    return smoke


@pytest.mark.timeout(600)
@pytest.mark.slow
def test_each_party_is_tried_and_reported_and_nothing_is_left(smoke, tmp_path, repository):
    with (
        ModelServer(one_item(), key=KEY) as model,
        GitHubServer(tmp_path, repository) as github,
        GitLabServer(tmp_path, repository) as gitlab,
        TelegramServer() as telegram,
        MailReceiver() as mail,
    ):
        telegram.write(PERSON, "/start")
        settings = {
            "SANDBOX": sandbox_setting(),
            "OPENAI_API_KEY": KEY,
            "OPENAI_BASE_URL": f"{model.url}/v1",
            "OLLAMA_BASE_URL": model.url,
            "EMAIL_URL": f"smtp://127.0.0.1:{mail.port}",
            "SMOKE_EMAIL_TO": "owner@example.org",
            **telegram.environment(PERSON),
        }
        for forge in (github, gitlab):
            own = {name: text for name, text in forge.environment().items() if "SECRET" not in name}
            prefix = f"SMOKE_{forge.kind.upper()}"
            settings |= own | {f"{prefix}_REPO": forge.project_url, f"{prefix}_ISSUE": 42}

        exit_code, said = smoke(settings)

    verdicts = {name: verdict for verdict, name in re.findall(r"^(.{7})  ([\w ]+)", said, re.M)}
    assert {name: verdict.strip() for name, verdict in verdicts.items()} == {
        **dict.fromkeys(["OpenAI", "GitHub", "GitLab", "Telegram", "Mail"], "passed"),
        **dict.fromkeys(["Gemini", "OpenRouter", "Azure OpenAI", "Amazon Bedrock"], "not set"),
        **dict.fromkeys(["Anthropic", "Vertex AI"], "not set"),
        "Ollama": "FAILED",
    }, said
    assert exit_code == 1
    assert "set SMOKE_OLLAMA_MODEL" in said and "Cost: $" in said
    for forge in (github, gitlab):
        assert [pull["open"] for pull in forge.pulls] == [False]
        assert git(forge.bare, "branch", "--format=%(refname:short)") == "main"
    assert any(sent.file for sent in telegram.sent_to(PERSON))
    assert [message["To"] for message in mail.received] == ["owner@example.org"]


def test_keys_in_the_environment_are_never_used(smoke, model):
    for settings, words in ((None, "There is no"), ({"OPENAI_API_KEY": ""}, "sets no party")):
        exit_code, said = smoke(settings, ambient=model.environment())
        assert exit_code == 1 and words in said
    assert model.requests == []


def test_a_setting_that_leads_to_a_real_installation_is_refused(smoke, tmp_path):
    exit_code, said = smoke({"DAEDALUS_HOME": tmp_path / "home", "GITHUB_TOKEN": KEY})
    assert exit_code == 1 and "does not use DAEDALUS_HOME" in said

"""Each outside fault gives one sentence with the fix, and the task goes on once it is mended."""

import errno
import shutil

import pytest
from django.db import OperationalError

from agents.actions.control import resume_task
from agents.actions.installation import allow_local_sandbox, set_provider_settings
from agents.actions.repositories import add_repository
from daedalus_site.env import read_environment
from tests.support.model_server import http_error, in_turn
from tests.support.repositories import CALC, commit_files, git, remove_python
from tests.support.team import one_item
from tests.support.waiting import free_port

pytestmark = pytest.mark.slow


def assert_fails_until_mended(site, sentence, mend):
    task = site.start(site.model.script)
    assert task.phase == "failed"
    assert sentence in task.error
    assert "\n" not in task.error

    mend()
    assert resume_task(site.admin, task.pk).error == ""
    assert site.gate(task).files == ["subtract.py"]
    return task


def test_a_folder_that_is_no_repository(site):
    def mend():
        git(site.repository, "init")
        commit_files(site.repository, CALC)

    shutil.rmtree(site.repository / ".git")
    assert_fails_until_mended(site, "is not a git repository: run 'git init'", mend)


def test_a_repository_with_no_commit(site):
    shutil.rmtree(site.repository / ".git")
    git(site.repository, "init")
    assert_fails_until_mended(
        site, "has no commit yet", lambda: commit_files(site.repository, CALC)
    )


def test_a_refused_key_that_is_corrected_in_the_browser(site):
    site.model.key = "the-right-key-0123456789"
    assert_fails_until_mended(
        site,
        "OPENAI_API_KEY",
        lambda: set_provider_settings(site.admin, {"OPENAI_API_KEY": site.model.key}),
    )


def test_an_unreachable_model(site):
    site.environment["OPENAI_BASE_URL"] = f"http://127.0.0.1:{free_port()}/v1"
    assert_fails_until_mended(
        site, "OPENAI_BASE_URL", lambda: site.environment.update(site.model.environment())
    )


def test_a_failing_setup_command(site):
    remove_python(site.repository)
    site.environment["SETUP_COMMAND"] = "exit 7"
    task = site.start(site.model.script)
    assert "set-up command failed with exit code 7" in task.question

    del site.environment["SETUP_COMMAND"]
    assert site.gate(resume_task(site.admin, task.pk)).files == ["subtract.py"]


def test_without_bubblewrap_nothing_runs_until_an_admin_consents(site, settings, monkeypatch):
    settings.SANDBOX = "auto"
    monkeypatch.setattr(
        "agents.adapters.sandbox.availability.bubblewrap_problem",
        lambda: "bubblewrap is not installed.",
    )
    assert_fails_until_mended(
        site, "allow plain processes", lambda: allow_local_sandbox(site.admin, allowed=True)
    )


@pytest.mark.parametrize(
    ("error", "sentence"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), "The disk is full"),
        (OperationalError("database is locked"), "database is locked"),
    ],
)
def test_a_full_disk_or_locked_database_repeats_no_model_call(site, monkeypatch, error, sentence):
    def refuse(*arguments, **options):
        raise error

    site.model.script = one_item()
    monkeypatch.setattr("agents.adapters.workspace.workspace.Workspace.write_tree", refuse)
    assert_fails_until_mended(site, sentence, monkeypatch.undo)
    assert len(site.requests("coder")) == 2


def test_retries_are_shown_in_the_timeline(site):
    busy = http_error(429, headers={"Retry-After": "0"})
    task = site.start(one_item(overrides={"planner": in_turn(busy, busy, None)}))

    assert task.phase == "waiting_for_approval"
    assert task.events.filter(kind="retry", actor="Planner").count() == 2


def test_a_missing_target(site, tmp_path):
    moved = site.repository.rename(tmp_path / "moved")
    assert_fails_until_mended(
        site, "is not a folder on the server", lambda: moved.rename(site.repository)
    )


def test_a_failed_task_stays_in_its_repository_when_the_default_changes(site, tmp_path):
    own = add_repository(site.admin, str(site.repository))
    other = site.repository.rename(tmp_path / "other")
    task = site.start(one_item())
    assert (task.phase, task.repository) == ("failed", own)

    site.environment["TARGET_REPO_PATH"] = str(other)
    task = site.work(resume_task(site.admin, task.pk))
    assert (task.phase, task.repository) == ("failed", own)


def test_a_branch_named_feature(site):
    git(site.repository, "branch", "feature")
    assert_fails_until_mended(
        site, "rename that branch", lambda: git(site.repository, "branch", "-m", "feature", "old")
    )


@pytest.mark.parametrize("wire", ["openai", "anthropic", "ollama"])
def test_a_server_that_cannot_stream_is_no_fault_and_is_asked_only_once(site, wire):
    site.environment |= site.model.environment(wire)
    site.model.streams = False
    task = site.start(one_item())

    assert task.phase == "waiting_for_approval"
    assert len(site.requests()) == task.model_calls == 7  # With the documenter, who works ahead.
    assert task.total_tokens > 0


def test_a_settings_file_that_was_broken_while_the_server_ran(site, settings, client, monkeypatch):
    task = site.submit(one_item())
    monkeypatch.chdir(site.repository)
    (site.repository / ".env").write_text('KEY="open\n')
    settings.READ_ENVIRONMENT = read_environment
    client.force_login(site.admin)

    assert site.work(task).error.startswith("Line 1 of")
    assert "Line 1 of" in client.get("/settings/").text
    settings.READ_ENVIRONMENT = site.environment.copy
    resume_task(site.admin, task.pk)
    assert site.gate(task).files == ["subtract.py"]

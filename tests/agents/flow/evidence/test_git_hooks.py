"""A repository's commit checks run in the sandbox, or the gate says that they did not."""

import json

import pytest

from agents.models import Repository
from tests.agents.flow.evidence.test_evidence_at_the_gate import triggers
from tests.support.model_server import call, calls, in_turn
from tests.support.programs import require
from tests.support.repositories import add_origin, commit_files, git, remove_python
from tests.support.team import Team, finish, item, one_item, write

pytestmark = pytest.mark.slow

NO_TODO = "! git diff --cached | grep ^+.*TODO"
TODO, DONE = write("a.txt", "TODO\n"), write("a.txt", "Done\n")


def with_packages(site, versions, files, **settings):
    """The task's own set-up installs them from npm."""
    require("npm")
    remove_python(site.repository)
    site.environment["SETUP_COMMAND"] = "npm install --no-package-lock"
    package = {"devDependencies": versions, **settings}
    commit_files(site.repository, {"package.json": json.dumps(package), **files})
    return package


def outcomes(approval):
    return {check.command: check.outcome for check in approval.checks.all() if check.command}


def test_husky_lint_staged_and_commitlint_judge_by_their_committed_settings(site):
    versions = {"husky": "9.1.7", "lint-staged": "15.5.2", "@commitlint/cli": "19.8.1"}
    files = {
        ".husky/pre-commit": "lint-staged\n",
        ".husky/commit-msg": 'npx --no -- commitlint --edit "$1"\n',
        ".commitlintrc.json": '{"rules": {"scope-empty": [2, "never"]}}',
    }
    settings = {"scripts": {"prepare": "husky"}, "lint-staged": {"*.txt": "grep -q Done"}}
    package = with_packages(site, versions, files, **settings)
    switch_off = calls(
        write(".husky/pre-commit", "true\n"),
        write(".commitlintrc.json", '{"rules": {"scope-empty": [0]}}'),
        write("package.json", json.dumps(package | {"lint-staged": {"*.md": "true"}})),
    )
    coder = in_turn(calls(TODO, switch_off), finish(), DONE, finish("Done.", "feat(a): add it"))
    task = site.submit(Team([item("Add")], overrides={"coder": coder}))
    Repository.objects.update(approve_setup=False)
    approval = site.gate(task)

    told = site.requests("coder")[2].text
    assert "[FAILED] grep -q Done" in told
    assert "scope may not be empty" in told
    assert outcomes(approval) == {".husky/pre-commit": "passed", ".husky/commit-msg": "passed"}
    assert "unchecked" not in triggers(approval)
    assert ".husky/pre-commit" in triggers(approval)["ci_change"]


def test_lefthook_checks_the_files_and_the_message(site):
    config = """
pre-commit:
  commands: {todo: {glob: "*.txt", run: "! grep -Hn TODO {staged_files}"}}
commit-msg:
  commands: {signed: {run: "grep -q ^Approved-by {1}"}}
"""
    with_packages(site, {"lefthook": "2.3.3"}, {"lefthook.yml": config})
    first = calls(TODO, call("delete_file", path="lefthook.yml"))
    approval = site.gate(site.submit(Team([item("Add", first, DONE)])))

    assert "a.txt:1:TODO" in site.requests("coder")[2].text
    assert outcomes(approval) == {
        "lefthook run pre-commit": "passed",
        "lefthook run commit-msg": "passed",
    }


@pytest.mark.parametrize(
    ("script", "told"),
    [
        (f'. "$(dirname "$0")/_/husky.sh"\n[ -n "$CI" ] && exit 0\n{NO_TODO}', "+TODO"),
        ("[ ! -e a.txt ] || sed -i s/TODO/Done/ a.txt\ngit add .", "-TODO\n+Done"),
    ],
    ids=["an old one that stands down in CI", "one that rewrites"],
)
def test_a_hook_that_objects_sends_the_change_back(site, settings, script, told):
    settings.MAX_ITERATIONS_PER_ITEM = 1
    commit_files(site.repository, {".husky/pre-commit": script})

    assert told in site.start(Team([item("Add", TODO)])).question


def test_every_hook_that_was_not_run_or_cannot_pass_is_named(site):
    hooks = {
        ".husky/pre-commit": "echo No licence server; exit 1",
        ".githooks/pre-commit": "no-such-program",
        ".hooks/pre-commit": "true",
        ".husky/commit-msg": 'echo Change-Id: 1 >> "$1"',
        ".husky/pre-push": "true",
        ".overcommit.yml": "",
    }
    commit_files(site.repository, hooks)
    add_origin(site.repository)
    own = site.repository / ".git/hooks/commit-msg"
    own.parent.mkdir(exist_ok=True)
    own.write_text("#!/bin/sh\nexit 1\n")
    own.chmod(0o755)
    task = site.submit(one_item())
    Repository.objects.update(sandbox_variables="SKIP=.hooks/pre-commit", push=True)
    unchecked = triggers(site.gate(task))["unchecked"]

    assert ".husky/pre-commit fails, as it does without the change" in unchecked
    assert ".husky/commit-msg would rewrite the message" in unchecked
    assert "no-such-program: not found" in unchecked
    assert unchecked.endswith(
        "not run: .hooks/pre-commit, .husky/pre-push, .overcommit.yml, .git/hooks/commit-msg."
    )


def test_a_message_that_stays_refused_is_left_to_the_person_whose_edit_is_checked_too(site):
    commit_files(site.repository, {".husky/commit-msg": 'grep -q SHOP-1 "$1"'})
    task = site.submit(one_item())
    first = site.gate(task)
    assert first.effort["attempts"] == 2
    assert "refuses this commit message" in triggers(first)["unchecked"]

    second = site.gate(site.decide(task, message="feat: subtract, for SHOP-2"))
    assert second.message == "feat: subtract, for SHOP-2"
    assert "refuses this commit message" in triggers(second)["unchecked"]
    assert not task.approvals.exclude(commit="").exists()

    task = site.decide(task, message="feat: subtract, for SHOP-1")
    assert git(site.repository, "log", "--format=%s", f"main..{task.branch}").endswith("SHOP-1")


def test_a_person_can_overrule_the_message_check(site):
    commit_files(site.repository, {".husky/commit-msg": '! grep -q WIP "$1"'})
    task = site.decide(site.submit(one_item()), message="WIP")

    assert site.decide(task).phase == "complete"


def test_a_hook_that_misses_something_in_the_change_lacks_no_program(site, settings):
    settings.MAX_ITERATIONS_PER_ITEM = 1
    hook = "test ! -e a.txt || { echo 'Licence header: not found'; exit 1; }\n"
    commit_files(site.repository, {".husky/pre-commit": hook})

    assert "Licence header" in site.start(Team([item("Add", DONE)])).question

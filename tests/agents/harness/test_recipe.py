"""What `.daedalus.yml` says takes effect once it is approved, and no sooner."""

import json

import pytest

from agents.actions.bases import update_from_base
from agents.adapters.sandbox.images import is_official
from tests.support.model_server import calls
from tests.support.repositories import commit_files, remove_python
from tests.support.team import Team, item, one_item, write

pytestmark = pytest.mark.slow

FILE = ".daedalus.yml"


def triggers(approval):
    return {each["type"]: each["reason"] for each in approval.triggers}


def test_a_change_cannot_choose_what_judges_it(site):
    remove_python(site.repository)
    commit_files(site.repository, {FILE: "test: echo old $WHO\nvariables: {WHO: one}"})
    new = "setup: sh install\ntest: cat installed; echo $WHO\nvariables: {WHO: two}"
    first = calls(write(FILE, new), write("install", "echo new > installed"))
    team = Team([item("Run otherwise", write(FILE, "tset: a"), first), item("Add", write("a", ""))])

    approval = site.gate(task := site.submit(team))
    assert "line 1: The file has no key `tset`" in site.requests("coder")[2].text
    assert approval.checks.get(kind="test").output.split() == ["old", "one"]
    assert FILE in triggers(approval)["ci_change"]

    approval = site.gate(site.decide(task))
    assert approval.checks.get(kind="test").output.split() == ["new", "two"]
    assert [each["path"] for each in approval.changes] == ["a"]


@pytest.mark.parametrize("image", ["intranet:5000/python", "acme/private", "backend", "python/x"])
def test_a_file_cannot_name_an_image_that_may_be_private(image):
    assert not is_official(image) and is_official("python:3.13-bookworm")


def test_a_pinned_version_on_the_host_is_used(site, tmp_path, monkeypatch):
    node = tmp_path / "nvm/versions/node/v7.1.0/bin/node"
    node.parent.mkdir(parents=True)
    node.write_text("#!/bin/sh\necho v7.1.0\n")
    node.chmod(0o755)
    monkeypatch.setenv("NVM_DIR", str(tmp_path / "nvm"))
    files = {FILE: "setup: none\ntest: node --version", ".nvmrc": "7", "package.json": "{}"}
    commit_files(site.repository, files | {"a.js": ""})

    approval = site.gate(site.submit(one_item()))
    assert approval.checks.get(kind="test").output.strip() == "v7.1.0"
    assert "unchecked" not in triggers(approval)


def test_a_version_that_cannot_be_had_is_named_at_the_gate(site):
    commit_files(site.repository, {FILE: "setup: none", ".python-version": "3.1"})
    reason = triggers(site.gate(site.submit(one_item())))["unchecked"]
    assert "asks for Python 3.1 (.python-version), but commands have 3." in reason


def test_the_front_end_is_built_only_once_the_task_may_have_reached_it(site):
    package = json.dumps({"scripts": {"build": "echo built"}})
    commit_files(
        site.repository, {FILE: "setup: none", "web/package.json": package, "web/a.js": ""}
    )
    team = Team([item("Back", write("b.py", "")), item("Front", write("web/b.js", ""))])

    build = site.gate(task := site.submit(team)).checks.get(kind="build")
    assert (build.command, build.finding[:16]) == ("", "Not built: web/.")
    assert "built" in site.gate(site.decide(task)).checks.get(kind="build").output


def test_the_front_end_is_built_if_prepare_may_make_it_from_the_back_end(site):
    package = json.dumps({"scripts": {"build": "cat client.js"}})
    recipe = "setup: none\nprepare: cp calc.py web/client.js"
    commit_files(site.repository, {FILE: recipe, "web/package.json": package, "web/a.js": ""})

    task = site.submit(Team([item("Back", write("calc.py", "add = int.__add__\n"))]))
    assert "int.__add__" in site.gate(task).checks.get(kind="build").output


def test_a_broken_file_that_comes_with_an_update_is_named_at_later_gates(site):
    remove_python(site.repository)
    site.environment["TEST_COMMAND"] = "true"
    site.gate(task := site.submit(Team([item("Add", write("a", ""))])))
    commit_files(site.repository, {FILE: "setup: none\ntset: a"})

    approval = site.gate(site.decide(update_from_base(site.admin, task.pk)))

    assert "line 2: The file has no key `tset`" in triggers(approval)["unchecked"]

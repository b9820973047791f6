"""Checks see the files that git would check out, and commits hold what git would add."""

import pytest

from agents.models import Task
from tests.support.model_server import calls
from tests.support.repositories import commit_files, git, remove_python
from tests.support.team import Team, item, run, write

pytestmark = pytest.mark.slow

HAS_CRLF = "grep -q $'\\r' go.bat"


def endings(site, task):
    """Of go.bat's blob, in each of the task's commits."""
    commits = git(site.repository, "rev-list", "--reverse", f"main..{task.branch}").split()
    sizes = (git(site.repository, "cat-file", "-s", f"{commit}:go.bat") for commit in commits)
    return [{"4": "lf", "6": "crlf"}[size] for size in sizes]


def test_checks_see_crlf_and_the_commit_holds_lf(site):
    remove_python(site.repository)
    commit_files(site.repository, {".gitattributes": "*.bat text eol=crlf\n", "go.bat": "a\r\n"})
    team = Team([item("Add b", run("printf 'b\\r\\n' >> go.bat"), verify=HAS_CRLF)])
    task = site.approve_all(site.submit(team))

    assert endings(site, task) == ["lf"]


def test_changed_attributes_count_from_the_commit_after_theirs(site):
    remove_python(site.repository)
    commit_files(site.repository, {".gitattributes": "*.bat text eol=crlf\n", "go.bat": "a\r\n"})
    drop_the_rule = calls(write(".gitattributes", "#\n"), run("printf 'b\\r\\n' >> go.bat"))
    team = Team(
        [
            item("Drop the rule", drop_the_rule, verify=HAS_CRLF),
            item("Capitals", run("sed -i s/a/A/ go.bat"), verify=f"! {HAS_CRLF}"),
        ]
    )
    task = site.approve_all(site.submit(team))

    assert endings(site, task) == ["lf", "lf"]


def test_a_task_whose_snapshots_are_unconverted_goes_on_that_way(site, monkeypatch):
    remove_python(site.repository)
    rule = "*.txt working-tree-encoding=ISO-8859-1\n"
    commit_files(site.repository, {".gitattributes": rule, "a.txt": b"caf\xe9\n"})
    with monkeypatch.context() as release:
        release.setattr("agents.adapters.workspace.attributes._rules_in", lambda *_: b"")
        task = site.work(site.submit(Team([item("Add", run("echo tea >> a.txt"))])), until="plan")
    del task.context["follows_attributes"]
    Task.objects.update(context=task.context)
    task = site.approve_all(task)

    assert git(site.repository, "show", f"{task.branch}:a.txt") == "café\ntea"

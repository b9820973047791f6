"""Commits that people put on a task's branch are built on, whenever they arrive."""

from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from agents.actions.approvals import approve_changes, decide_approval
from agents.actions.control import send_message
from agents.models import Repository
from agents.queries.status import pending_approval, waiting_changes
from tests.support.colleague import Colleague, history
from tests.support.repositories import add_origin, commit_files, git
from tests.support.team import MULTIPLY, Team, item, one_item, two_items, write

pytestmark = pytest.mark.slow

OURS = ["feat: add subtract", "feat: add multiply"]
SHARED = [OURS[0], "Theirs", OURS[1]]


@pytest.fixture
def origin(site):
    site.environment["TEST_COMMAND"] = "true"
    return add_origin(site.repository)


def after_one_commit(site, script=None):
    return site.decide(site.submit(script or two_items()))


@pytest.mark.parametrize("works_ahead", [True, pytest.param(False, marks=pytest.mark.slow)])
@pytest.mark.parametrize("moment", ["gate", "commit", "push"])
def test_a_pushed_commit_is_built_on_and_the_change_checked_again(
    site, origin, moment, works_ahead
):
    task = site.submit(two_items())
    Repository.objects.update(work_ahead=works_ahead)
    decide_approval(site.admin, site.gate(task).pk, approved=True)
    site.work(task, until="push")
    site.step()
    if moment != "gate":
        decide_approval(site.admin, site.gate(task).pk, approved=True)
    task = site.work(task, until=moment)
    theirs = Colleague(origin).push(task.branch, {"notes.txt": "x\n"})

    again = site.gate(task)
    assert (again.parent, again.files) == (theirs, ["multiply.py"])
    assert again.checks.filter(kind="test", tree=again.tree).exists()
    assert git(origin, "rev-parse", task.branch) == theirs
    done = site.approve_all(task)

    assert (done.phase, done.branch) == ("complete", task.branch)
    assert history(origin, task.branch) == history(site.repository, task.branch) == SHARED
    assert git(origin, "rev-parse", f"{task.branch}^{{tree}}") == again.tree
    assert f"{theirs[:12]} by Owner: Theirs" in site.timeline(task)


def test_a_commit_in_the_checkout_is_built_on_and_its_publication_flagged(site, origin):
    task = after_one_commit(site)
    git(site.repository, "switch", task.branch)
    commit_files(site.repository, {"notes.txt": "x\n"}, "Theirs")
    git(site.repository, "switch", "main")

    again = site.gate(site.decide(task))

    assert "unpushed commits (1)" in str(again.triggers)
    assert history(origin, site.approve_all(task).branch) == SHARED


def test_a_conflicting_commit_goes_to_the_coder(site, origin):
    task = after_one_commit(site)
    Colleague(origin).push(task.branch, {"multiply.py": "multiply = None\n"})

    done = site.approve_all(task)

    assert "they conflict in: multiply.py" in site.requests("coder")[-1].text
    assert history(origin, done.branch) == SHARED
    assert git(origin, "show", f"{done.branch}:multiply.py") == MULTIPLY.strip()


def test_a_person_who_pushes_our_commit_with_theirs_does_not_get_it_twice(site, origin):
    task = site.submit(two_items())
    decide_approval(site.admin, site.gate(task).pk, approved=True)
    task = site.work(task, until="push")
    git(site.repository, "push", "origin", task.branch)
    Colleague(origin).push(task.branch, {"notes.txt": "x\n"})

    assert history(origin, site.approve_all(task).branch) == SHARED


def test_a_commit_after_our_last_one_leaves_the_task_on_its_branch(site, origin):
    task = after_one_commit(site)
    decide_approval(site.admin, site.gate(task).pk, approved=True)
    site.work(task, until="push")
    site.step()
    git(site.repository, "switch", task.branch)
    commit_files(site.repository, {"notes.txt": "x\n"}, "Theirs")

    done = site.work(task)

    assert (done.phase, done.branch) == ("complete", task.branch)
    assert history(site.repository, task.branch) == [*OURS, "Theirs"]


@pytest.mark.parametrize("path", [".gitattributes", ".daedalus.yml", ".husky/pre-commit"])
def test_a_commit_that_changes_the_rules_needs_a_set_up_approval_first(site, origin, path):
    task = after_one_commit(site)
    theirs = Colleague(origin).push(task.branch, {path: "# none\n", "notes.txt": "x\n"})

    task = site.decide(task)

    asked = pending_approval(task)
    assert (task.phase, asked.type, asked.files) == ("waiting_for_approval", "setup", [path])
    assert task.cursor.approved_commit != theirs
    assert history(origin, site.approve_all(task).branch) == SHARED


def test_so_does_one_that_changes_the_pre_commit_hooks(site, origin):
    task = after_one_commit(site)
    Colleague(origin).push(task.branch, {".pre-commit-config.yaml": "repos: []\n"})

    asked = pending_approval(site.decide(task))

    assert (asked.type, asked.files) == ("setup", [".pre-commit-config.yaml"])


def test_declined_commits_stay_where_they_are_and_the_task_asks(site, origin):
    task = after_one_commit(site, two_items(docs=write("README.md", "More.\n")))
    theirs = Colleague(origin).push(task.branch, {".gitattributes": "* text\n"})
    site.decide(task)

    task = site.approve_all(site.decide(task, approved=False, rework=True, comment="Not that."))

    assert f"Someone else has pushed to {task.branch}" in task.question
    assert git(origin, "rev-parse", task.branch) == theirs


def test_verify_says_whose_a_commit_is_and_fails(site, origin):
    task = after_one_commit(site)
    theirs = Colleague(origin).push(task.branch, {"notes.txt": "x\n"})
    site.approve_all(task)
    said = StringIO()

    with pytest.raises(CommandError, match="1 of the 3 commits"):
        call_command("verify", f"main..{task.branch}", repo=str(origin), stdout=said)

    assert f"FAILED    {theirs[:12]}: it is Owner's commit" in said.getvalue()


def test_a_follow_up_takes_no_rules_from_a_persons_commit_unasked(site, origin):
    task = site.approve_all(site.submit(one_item()))
    theirs = Colleague(origin).push(task.branch, {".daedalus.yml": "lint: 'true'\n"})
    site.model.script = Team([item("Add multiply", write("multiply.py", MULTIPLY))])

    follow_up = site.work(send_message(site.admin, task.pk, "Add multiply"))

    assert pending_approval(follow_up).type == "setup"
    assert follow_up.cursor.approved_commit != theirs
    assert history(origin, site.approve_all(follow_up).branch) == SHARED


def test_a_commit_in_the_checkout_is_kept_though_a_later_change_passes_the_gate_first(site, origin):
    task = site.submit(two_items(docs=write("README.md", "More.\n")))
    site.work(task, until="gate")
    site.step()
    decide_approval(site.admin, pending_approval(site.work(task, until="code")).pk, approved=True)
    task = site.work(task, until="document")
    git(site.repository, "switch", task.branch)
    commit_files(site.repository, {"notes.txt": "x\n"}, "Theirs")
    git(site.repository, "switch", "main")

    done = site.approve_all(task)

    assert (done.branch, history(origin, done.branch)[:3]) == (task.branch, SHARED)


def test_an_approval_given_ahead_does_not_cover_commits_that_leave_no_trace_in_its_tree(
    site, origin
):
    task = site.start(two_items())
    approve_changes(site.admin, task.pk, [each.tree for each in waiting_changes(task)])
    site.work(task, until="push")
    site.step()
    colleague = Colleague(origin)
    colleague.push(task.branch, {"notes.txt": "x\n"})
    git(colleague.clone, "revert", "--no-edit", "HEAD")
    git(colleague.clone, "push", "origin", f"HEAD:{task.branch}")

    assert site.gate(task).parent == git(origin, "rev-parse", task.branch)


def test_a_follow_up_takes_no_rules_from_a_rewritten_branch_unasked(site, origin):
    task = site.approve_all(site.submit(one_item()))
    theirs = Colleague(origin).push(task.branch, {".daedalus.yml": "lint: 'true'\n"})
    squashed = git(origin, "commit-tree", f"{theirs}^{{tree}}", "-p", "main", "-m", "All in one")
    git(origin, "update-ref", f"refs/heads/{task.branch}", squashed)

    asked = site.gate(send_message(site.admin, task.pk, "Add multiply"))

    assert (asked.type, asked.files) == ("setup", [".daedalus.yml"])

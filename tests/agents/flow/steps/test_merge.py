"""An update from the base is one commit with two parents, checked and approved like any other."""

from datetime import timedelta

import pytest
from django.utils import timezone

from agents.actions.approvals import decide_approval
from agents.actions.bases import update_from_base
from agents.actions.hand_edits import edit_file
from agents.actions.registry import sync_registry
from agents.engine.workers.base_watch import check_bases, check_due_bases, next_check_due
from agents.flow.commits.identity import approval_digest
from agents.models import Repository, Task
from agents.queries.status import task_status
from agents.queries.verification import verify_revision
from agents.refusals import Conflict, Refusal
from tests.support.colleague import Colleague, history
from tests.support.repositories import add_origin, commit_files, git
from tests.support.team import SUBTRACT, Team, finish, item, one_item, two_items, write

pytestmark = pytest.mark.slow

MERGE = "chore: merge main"
THEIRS = "def subtract(x, y):\n    return x - y\n"
SETTLED = "def subtract(a, y):\n    return a - y\n"


@pytest.fixture
def origin(site):
    site.environment["TEST_COMMAND"] = "true"
    return add_origin(site.repository)


def base_of(task):
    check_bases(task.repository)
    status = task_status(Task.objects.get(pk=task.pk))["base"]
    return status["name"], status["behind"], status["conflicts"]


def settling(*replies):
    """A coder that gives these replies to the update, one after the other."""
    left = list(replies)
    return lambda request: left.pop(0) if "Merge main into" in request.text else None


def test_a_complete_task_is_updated_by_a_follow_up_that_shows_none_of_the_bases_diff(site, origin):
    task = site.approve_all(site.submit(one_item()))
    ours = task.cursor.parent
    assert base_of(task) == ("main", 0, False)
    site.environment["OPENAI_API_KEY"] = secret = "sk-a-secret-of-this-server-0123456789"
    risky = {".github/workflows/ci.yml": "on: push\n" * 500, "key.txt": secret}
    theirs = Colleague(origin).push("main", risky)
    assert base_of(task) == ("main", 1, False)
    coded = len(site.requests("coder"))

    update = update_from_base(site.admin, task.pk)
    assert update_from_base(site.admin, task.pk) == update != task
    approval = site.gate(update)

    assert (approval.parent, approval.merged, approval.diff) == (ours, theirs, "")
    assert [each["type"] for each in approval.triggers] == ["commit"]
    assert {check.kind for check in approval.checks.all()} >= {"test", "peer_review"}
    assert len(site.requests("coder")) == coded
    assert git(origin, "rev-parse", task.branch) == ours
    assert site.decide(update).is_ready_for_pr
    assert git(origin, "log", "-1", "--format=%P %T", task.branch).split() == [
        *(ours, theirs, approval.tree)
    ]
    assert git(origin, "rev-parse", "main") == theirs
    assert base_of(task) == ("main", 0, False)
    _, verdicts = verify_revision(f"main..{task.branch}", str(origin))
    assert [each.objections for each in verdicts] == [[], []]


def test_the_digest_names_both_parents():
    named = {"repository": "r", "branch": "b", "parent": "p", "tree": "t", "message": "m"}

    assert len({approval_digest(**named, merged=each) for each in ("", "x", "y")}) == 3


def test_a_coder_settles_conflicts_and_no_marker_gets_through(site, origin):
    script = one_item()
    task = site.approve_all(site.submit(script))
    Colleague(origin).push("main", {"subtract.py": THEIRS, "other.py": "unrelated = 1\n"})
    assert base_of(task) == ("main", 1, True)
    half = write("subtract.py", f"{THEIRS}=======\n{SUBTRACT}")
    replies = (finish(), half, finish(), write("subtract.py", SETTLED), finish())
    script.overrides["coder"] = settling(*replies)

    update = update_from_base(site.admin, task.pk)
    approval = site.gate(update)

    assert site.timeline(update).count("subtract.py holds conflict markers") == 2
    assert approval.files == ["subtract.py"]
    assert "-<<<<<<<" in approval.diff
    assert "unrelated" not in site.requests("peer_reviewer")[-1].text
    with pytest.raises(Refusal, match="conflict markers"):
        text = "<<<<<<< mine\n"
        edit_file(site.admin, approval.pk, tree=approval.tree, path="subtract.py", text=text)
    site.decide(update)
    assert git(origin, "show", f"{task.branch}:subtract.py") == SETTLED.strip()
    assert git(origin, "show", f"{task.branch}:other.py") == "unrelated = 1"


def test_a_clean_merge_that_breaks_the_tests_goes_to_the_coder(site, origin):
    site.environment["TEST_COMMAND"] = "! test -e subtract.py -a -e other.py || test -e glue.py"
    script = one_item()
    task = site.approve_all(site.submit(script))
    Colleague(origin).push("main", {"other.py": ""})
    script.overrides["coder"] = settling(write("glue.py", "x = 1\n"), finish())

    approval = site.gate(update_from_base(site.admin, task.pk))

    assert approval.files == ["glue.py"]
    assert approval.checks.get(kind="test").outcome == "passed"


@pytest.mark.parametrize("works_ahead", [True, False])
@pytest.mark.parametrize("moment", ["plan", "code", "gate", "rest", "push", "finish"])
def test_a_task_under_way_is_updated_beneath_its_open_work(site, origin, moment, works_ahead):
    task = site.submit(two_items())
    Repository.objects.update(work_ahead=works_ahead)
    for _ in range({"push": 1, "finish": 2}.get(moment, 0)):
        decide_approval(site.admin, site.gate(task).pk, approved=True)
        site.work(task, until="push")
    if moment == "finish":
        site.step()
    site.work(task, until=moment)
    theirs = Colleague(origin).push("main", {"other.py": "unrelated = 1\n"})

    assert update_from_base(site.admin, task.pk) == task
    done = site.approve_all(task)

    expected = ["feat: add subtract", "feat: add multiply"]
    expected.insert({"push": 1, "finish": 2}.get(moment, 0), MERGE)
    assert (done.phase, history(origin, done.branch)) == ("complete", expected)
    assert git(origin, "merge-base", "main", done.branch) == theirs
    commits = [item["commit"] for item in task_status(done)["todo_items"]]
    assert git(origin, "show", "-s", "--format=%s", *commits).count("feat:") == 2
    assert "unrelated" not in site.requests("documenter")[-1].text or moment in ("push", "finish")


def test_a_settlement_survives_a_push_to_the_branch(site, origin):
    script = one_item()
    task = site.approve_all(site.submit(script))
    Colleague(origin).push("main", {"subtract.py": THEIRS})
    script.overrides["coder"] = settling(write("subtract.py", SETTLED), finish("x", MERGE))
    update = update_from_base(site.admin, task.pk)
    site.gate(update)
    Colleague(origin).push(task.branch, {"notes.txt": "x\n"})

    assert site.approve_all(update).phase == "complete"
    assert history(origin, task.branch) == ["feat: add subtract", "Theirs", MERGE]
    assert git(origin, "show", f"{task.branch}:subtract.py") == SETTLED.strip()
    assert git(origin, "show", f"{task.branch}:notes.txt") == "x"


def test_without_an_origin_the_checkouts_base_counts(site):
    task = site.approve_all(site.submit(one_item()))
    with pytest.raises(Conflict, match="nothing to merge"):
        update_from_base(site.admin, task.pk)
    theirs = commit_files(site.repository, {"other.txt": "x\n"})

    site.approve_all(update_from_base(site.admin, task.pk))

    assert git(site.repository, "rev-parse", f"{task.branch}^2") == theirs


def test_the_workers_look_at_a_base_soon_and_leave_the_task_as_it_is(site, origin):
    task = site.start(one_item())
    Colleague(origin).push("main", {"subtract.py": THEIRS})
    Repository.objects.update(bases_checked=timezone.now() - timedelta(hours=1))

    check_due_bases()

    after = Task.objects.get(pk=task.pk)
    assert task_status(after)["base"]["conflicting_files"] == ["subtract.py"]
    assert after.updated == task.updated
    assert next_check_due() - Repository.objects.get().bases_checked == timedelta(seconds=10)


def test_a_conflict_without_markers_is_named_to_the_approver(site, origin):
    script = Team([item("Reword", write("README.md", "# Calculator\n"))])
    task = site.approve_all(site.submit(script))
    git(site.repository, "rm", "--quiet", "README.md")
    git(site.repository, "commit", "--quiet", "--message", "Remove it")
    script.overrides["coder"] = settling(finish())

    approval = site.gate(update_from_base(site.admin, task.pk))

    assert "Git could not merge README.md" in approval.summary
    assert "unpushed commits (1)" in str(approval.triggers)


def test_by_url_a_persons_manifest_needs_consent_and_the_bases_does_not(site, origin, tmp_path):
    colleague = Colleague(origin)
    colleague.push("main", {"deps.txt": "a\n", "more.txt": "a\n"})
    (tmp_path / "repos.yaml").write_text(f"repos:\n- url: {origin.name}\n  name: api\n")
    site.environment["REPOS_YAML_PATH"] = str(tmp_path / "repos.yaml")
    sync_registry()
    Repository.objects.update(setup_command="cat deps.txt more.txt")
    task = site.decide(site.submit(two_items(), repo="api"))
    colleague.push(task.branch, {"deps.txt": "b\n"})
    site.approve_all(task)
    colleague.push("main", {"more.txt": "b\n"})

    update = site.approve_all(update_from_base(site.admin, task.pk))

    assert [each.files for each in task.approvals.filter(type="setup")] == [["deps.txt"]]
    assert [each.type for each in update.approvals.all()] == ["commit"]
    ours = ["feat: add subtract", "Theirs", "feat: add multiply", MERGE]
    assert history(origin, task.branch) == ours

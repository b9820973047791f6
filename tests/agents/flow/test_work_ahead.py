"""Agents go on while changes wait, and people decide anywhere in the stack."""

import pytest

from agents.actions.approvals import approve_changes, decide_approval
from agents.actions.comments import add_comment
from agents.actions.control import resume_task, send_message, stop_task
from agents.actions.questions import answer_question
from agents.actions.time_travel import fork_task, rewind_task
from agents.models import Approval, Repository, Task
from agents.queries.status import task_status, waiting_changes
from agents.queries.verification import verify_revision
from agents.refusals import Conflict
from tests.support.model_server import call, calls
from tests.support.repositories import add_origin, feature_branches, git, trees_on
from tests.support.team import Team, item, item_of, write


@pytest.fixture(autouse=True)
def _without_a_test_suite(site):
    site.environment["TEST_COMMAND"] = ""


def items(names, **options):
    return Team(
        [item(n, *(write(f"{n}.py", f"x = {v}\n") for v in range(3)), **options) for n in names]
    )


def trees(task):
    return [each["tree"] for each in task_status(Task.objects.get(pk=task.pk))["stack"]]


def approve(site, task, count=None):
    approve_changes(site.admin, task.pk, trees(task)[:count])
    return site.work(task)


def send_back(site, task, position, comment="Again."):
    approval = waiting_changes(Task.objects.get(pk=task.pk))[position]
    decide_approval(site.admin, approval.pk, approved=False, rework=True, comment=comment)


def objections(site, task):
    _, verdicts = verify_revision(f"main..{task.branch}", str(site.repository))
    return [verdict.objections for verdict in verdicts]


def test_all_is_finished_before_anything_is_committed_and_one_decision_commits_it(site):
    origin = add_origin(site.repository)
    script = items("ab")
    script.items.insert(1, item("Nothing"))
    script.docs = write("README.md", "Docs.\n")
    task = site.start(script)

    status, seen = task_status(task), trees(task)
    assert status["phase"] == "waiting_for_approval"
    stack = [(each["item"], each["files"]) for each in status["stack"]]
    assert stack == [(0, ["a.py"]), (2, ["b.py"]), (3, ["README.md"])]
    assert status["pending_approval"]["tree"] == seen[0]
    assert feature_branches(site.repository) == feature_branches(origin) == []
    for stale in (seen[1:], seen[::-1], [*seen, seen[0]]):
        with pytest.raises(Conflict, match="nothing was approved"):
            approve_changes(site.admin, task.pk, stale)
    with pytest.raises(Conflict, match="builds on a change that still waits"):
        decide_approval(site.admin, status["stack"][1]["approval_id"], approved=True)
    assert trees(task) == seen

    calls_made = len(site.model.requests)
    edited = {status["stack"][1]["approval_id"]: "fix: my words"}
    approve_changes(site.admin, task.pk, seen, messages=edited)
    task = site.work(task)

    assert task.is_ready_for_pr
    assert trees_on(origin, task.branch) == seen
    assert git(origin, "log", "--format=%s", "-3", task.branch) == "docs: x\nfix: my words\nfeat: a"
    assert objections(site, task) == [[], [], []]
    assert len(site.model.requests) == calls_made
    assert [bool(each["commit"]) for each in task_status(task)["todo_items"]] == [True, False, True]
    assert sum(each.effort["tokens"] for each in task.approvals.all()) == task.total_tokens


def test_a_commit_does_not_wait_for_the_coder_at_the_top(site):
    task, branches = site.submit(items("ab")), []

    def coder(request):
        if item_of(request) == 1:
            branches.append(feature_branches(site.repository))
            if len(branches) == 1:
                approve_changes(site.admin, task.pk, trees(task))

    site.model.script.overrides["coder"] = coder
    task = site.work(task)

    assert branches == [[], [task.branch]]
    assert "come back" not in site.requests("coder")[-1].text
    assert [each.files for each in waiting_changes(task)] == [["b.py"]]
    assert objections(site, approve(site, task)) == [[], []]


def test_work_above_a_reworked_change_is_kept_with_its_reviews_and_its_commands_run_again(site):
    task = site.start(items("abc", verify="cat *.py"))
    before, second = trees(task), waiting_changes(task)[1]
    add_comment(site.admin, second.pk, path="b.py", side="new", line=1, text="Not zero.")
    site.model.requests.clear()

    send_back(site, task, 1)
    assert trees(task) == before[:1]
    task = site.work(task)

    assert {item_of(each) for each in site.requests() if "Your item" in each.text} == {1}
    assert len(site.requests("peer_reviewer")) == 1
    assert "Not zero." in site.requests("coder")[0].text
    first, _, third = waiting_changes(task)
    assert (first.tree, third.files) == (before[0], ["c.py"])
    assert {check.tree for check in third.checks.all()} == {third.tree}
    assert third.checks.get(kind="verify").output.startswith("x = 0\nx = 1\nx = 0\n")
    assert before[2][:12] in third.checks.get(kind="peer_review").finding
    assert objections(site, approve(site, task)) == [[], [], []]


def test_a_conflict_goes_to_its_coder_and_its_markers_cannot_be_handed_in(site):
    first = item("a", write("a.py", "x = 0\n"), write("a.py", "x = 1\n"))
    look = call("read_file", path="a.py")
    second = item("b", write("a.py", "x = 2\n"), look, write("a.py", "x = 3\n"))
    task = site.start(Team([first, second]))

    send_back(site, task, 0)
    task = site.work(task)

    told = site.requests("coder")[-1].text
    assert "they conflict in: a.py" in told
    assert "<<<<<<< the new parent" in told
    assert "still holds conflict markers" in told
    assert "-x = 1\n+x = 3" in waiting_changes(task)[1].diff


def test_a_change_whose_diff_differs_on_the_new_parent_is_reviewed_anew(site):
    def lines(first, last):
        return write("a.py", f"a = {first}\nb = 0\nc = 0\nd = {last}\n")

    task = site.start(Team([item("a", lines(0, 0), lines(1, 0)), item("b", lines(0, 1))]))
    site.model.requests.clear()

    send_back(site, task, 0)
    task = approve(site, site.work(task))

    assert len(site.requests("peer_reviewer")) == 2
    assert git(site.repository, "show", f"{task.branch}:a.py") == "a = 1\nb = 0\nc = 0\nd = 1"


def test_a_rejection_stops_the_task_after_what_was_approved_below_it(site):
    task = site.start(items("abc"))
    seen = trees(task)

    approve_changes(site.admin, task.pk, seen[:1])
    decide_approval(site.admin, waiting_changes(task)[0].pk, approved=False)
    task = site.work(task)

    assert (task.phase, trees(task)) == ("stopped", [])
    assert trees_on(site.repository, task.branch) == seen[:1]
    site.model.requests.clear()
    task = site.work(resume_task(site.admin, task.pk))
    assert (trees(task), site.model.requests) == (seen[1:], [])
    task = site.work(resume_task(site.admin, stop_task(site.admin, task.pk).pk))
    assert trees_on(site.repository, approve(site, task).branch) == seen


@pytest.fixture
def asking(site):
    """The first change waits, and the second item's coder has written a file and asks."""

    def coder(request):
        if item_of(request) == 1 and len(request.messages) == 2:
            return calls(write("b.py", "half = 1\n"), call("ask_human", question="Which name?"))
        return None

    script = items("ab")
    script.items[1] = item("b")
    script.overrides["coder"] = coder
    return site.start(script)


def test_a_question_stays_open_while_the_change_below_it_is_committed(site, asking):
    task = approve(site, asking)

    assert len(trees_on(site.repository, task.branch)) == 1
    assert task.phase == "waiting_for_input"
    task = site.work(answer_question(site.admin, task.pk, asking.question_key, "Bob"))
    assert site.requests("coder")[-1].messages[-1]["content"] == "Bob"
    assert waiting_changes(task)[0].files == ["b.py"]


def test_half_written_work_outlasts_the_rework_of_a_change_below_it(site, asking):
    send_back(site, asking, 0)
    task = approve(site, site.work(asking))

    assert "was set aside" in site.requests("coder")[-1].text
    assert git(site.repository, "show", f"{task.branch}:a.py") == "x = 1"
    assert git(site.repository, "show", f"{task.branch}:b.py") == "half = 1"
    assert site.model.refusals == []


def test_a_message_steers_the_top_and_at_rest_asks_for_changes_to_the_lowest(site):
    task = site.work(site.submit(items("ab")), until="gate")
    site.step()
    send_message(site.admin, task.pk, "Mind the edge cases.")
    task = site.work(task)
    first, _ = waiting_changes(task)

    heard = [item_of(each) for each in site.requests("coder") if "edge cases" in each.text]
    assert set(heard) == {1}
    send_message(site.admin, task.pk, "Rename it.")
    assert Approval.objects.get(pk=first.pk).state == "changes_requested"


def test_a_hook_judges_the_changes_above_it_only_once_it_is_approved(site):
    hook = write(".husky/pre-commit", "! grep -q 'x = 0' b.py\n")
    script = items("ab")
    script.items[0] = item("hook", hook)
    task = site.start(script)
    seen = trees(task)

    task = approve(site, task)

    assert trees_on(site.repository, task.branch) == seen[:1]
    (reworked,) = waiting_changes(task)
    assert "+x = 1" in reworked.diff
    assert reworked.checks.get(kind="pre_commit").outcome == "passed"


def test_an_approval_given_ahead_stands_if_the_new_rules_find_nothing(site):
    script = items("ab")
    script.items[0] = item("attributes", write(".gitattributes", "*.py text\n"))

    task = approve(site, site.start(script))

    assert "Checking the change for item 2 again" in site.timeline(task)
    assert task.is_ready_for_pr
    assert objections(site, task) == [[], []]


def test_a_repository_can_switch_it_off(site):
    task = site.submit(items("ab"))
    Repository.objects.update(work_ahead=False)
    task = site.work(task)

    assert (task.phase, len(trees(task))) == ("waiting_for_approval", 1)
    assert {item_of(each) for each in site.requests("coder")} == {0}
    assert approve(site, approve(site, task)).is_ready_for_pr


def test_a_rewind_keeps_the_commits_of_changes_that_waited_at_its_checkpoint(site):
    task = approve(site, site.start(items("ab")), 1)
    first = git(site.repository, "rev-parse", task.branch)

    task = rewind_task(site.admin, task.pk, site.checkpoint(task, "write_file b.py").pk)
    task = site.work(task)

    (second,) = waiting_changes(task)
    assert (second.parent, second.branch) == (first, task.branch)


def test_a_fork_asks_anew_for_each_change_that_waits(site):
    source = site.start(items("ab"))

    fork = site.work(
        fork_task(site.admin, source.pk, site.checkpoint(source, "finishing item 2").pk)
    )

    assert trees(fork) == trees(source)
    assert objections(site, fork := approve(site, fork)) == [[], []]
    assert feature_branches(site.repository) == [fork.branch]
    assert len(trees(source)) == 2


def test_a_set_up_comes_first_and_gets_no_code_from_a_change_that_waits(site):
    site.environment["SETUP_COMMAND"] = "true"
    script = items("ab")
    script.items[1] = item("b", write("requirements.txt", "tabulate\n"))
    task = site.start(script)

    asked = task_status(task)["pending_approval"]
    assert (asked["type"], asked["files"]) == ("setup", ["requirements.txt"])
    assert asked["parent"] == task.base_commit
    task = approve(site, task)
    assert len(trees_on(site.repository, task.branch)) == 1
    assert task_status(task)["pending_approval"]["id"] == asked["id"]
    assert site.approve_all(task).is_ready_for_pr


def test_the_lowest_is_committed_while_the_task_is_paused_on_its_budget(site):
    task = site.work(site.submit(items("ab")), until="gate")
    Task.objects.update(max_tokens=1)
    paused = site.work(task)

    task = approve(site, paused)

    assert len(trees_on(site.repository, task.branch)) == 1
    assert (task.phase, task.question_key) == ("waiting_for_input", paused.question_key)

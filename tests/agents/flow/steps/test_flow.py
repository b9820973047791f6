"""Who is asked what, in which order, and what sends work back."""

import pytest

from agents.actions.control import resume_task
from agents.actions.submit import start_demo
from agents.models import Approval, Plan
from agents.queries.history import checkpoints_of
from agents.queries.status import task_status
from tests.support.model_server import call
from tests.support.repositories import commit_files, feature_branches, git, trees_on
from tests.support.team import (
    REVIEWERS,
    SLOPPY,
    SUBTRACT,
    Team,
    item,
    one_item,
    role_of,
    two_items,
    write,
)


def test_two_items_and_the_docs_take_no_more_than_16_calls(site):
    team = two_items(docs=write("README.md", "# calc\n\nIt subtracts and multiplies.\n"))
    task = site.approve_all(site.submit(team, "We need more arithmetic"))

    each_item = ["coder", "coder", "peer_reviewer", "planner_reviewer", "tester"]
    docs = ["documenter", "documenter", "planner_reviewer"]
    assert site.roles_called() == ["router", "planner", *each_item, *each_item, *docs]
    assert len(site.requests()) <= 16
    assert task.phase_label == "Ready for PR"
    assert trees_on(site.repository, task.branch) == [a.tree for a in task.approvals.order_by("id")]
    assert git(site.repository, "log", "-1", "--format=%s", task.branch) == "docs: x"


def test_coders_take_turns_and_review_each_other_with_their_own_models(site):
    for role in ("planner", "coder_1", "coder_2", "tester", "documenter", "router"):
        site.environment[f"{role.upper()}_MODEL"] = f"openai/{role}"
    site.approve_all(site.submit(two_items(), "We need more arithmetic"))

    roles = ("router", "planner", "coder", *REVIEWERS, "documenter")
    assert {role: [request.model for request in site.requests(role)] for role in roles} == {
        "router": ["router"],
        "planner": ["planner"],
        "coder": ["coder_1", "coder_1", "coder_2", "coder_2"],
        "peer_reviewer": ["coder_2", "coder_1"],
        "planner_reviewer": ["planner", "planner"],
        "tester": ["tester", "tester"],
        "documenter": ["documenter"],
    }


def test_every_prompt_after_routing_knows_the_repository(site):
    commit_files(site.repository, {"AGENTS.md": "Never use tabs.\n"})
    site.approve_all(site.submit(one_item()))

    assert len(site.requests()) == 7
    for request in site.requests():
        for fact in ("python", "unittest", "Never use tabs."):
            assert fact in request.system
    for role in ("planner", "coder"):  # The plan names no file, so its coder gets the map too.
        assert "calc.py: add:1\ntest_calc.py" in site.requests(role)[0].text


def test_checkpoints_follow_planning_coding_testing_and_the_commit(site, at_gate):
    task = site.approve_all(at_gate)

    commit = task_status(task)["todo_items"][0]["commit"]
    assert [checkpoint.label for checkpoint in checkpoints_of(task)] == [
        "At the start",
        "After planning",
        "Before write_file subtract.py",
        "After coding item 1",
        "After testing item 1",
        "After finishing item 1",
        f"After commit {commit[:12]} of item 1",
    ]


def test_rework_continues_the_coders_conversation_and_reviewers_start_afresh(site):
    sloppy = write("subtract.py", f"{SLOPPY}\n{SUBTRACT}")
    site.gate(site.submit(Team([item("Add subtract", sloppy, write("subtract.py", SUBTRACT))])))

    first, *_, last = site.requests("coder")
    assert last.messages[: len(first.messages)] == first.messages
    assert "Tidy it up." in last.text
    assert [len(request.messages) for request in site.requests("peer_reviewer")] == [2, 2]


def test_an_item_that_needs_no_change_is_reviewed_and_makes_no_commit(site):
    task = site.start(Team([item("Add add")]))

    assert site.roles_called() == [
        "planner",
        "coder",
        "peer_reviewer",
        "planner_reviewer",
        "tester",
    ]
    assert "the author changed no file" in site.requests("peer_reviewer")[0].text
    assert (task.phase, task.phase_label) == ("complete", "Complete")
    assert task_status(task)["todo_items"][0]["status"] == "done"
    assert feature_branches(site.repository) == []


def test_an_unexpected_error_leads_to_one_new_plan_and_then_to_a_person(site, monkeypatch):
    def defect(*arguments):
        raise KeyError("a defect")

    task = site.decide(site.submit(two_items()))
    site.model.script.overrides["planner"] = lambda request: call(
        "submit_plan", items=[{"description": "Try again", "acceptance": "", "verify": ""}]
    )
    with monkeypatch.context() as patched:
        patched.setattr("agents.flow.steps.review.shown_part", defect)
        task = site.decide(task, approved=False, rework=True, comment="Once more.")

    assert task.phase == "waiting_for_input"
    assert "KeyError: 'a defect'" in task.question
    assert "KeyError: 'a defect'" in site.requests("planner")[1].text
    assert Plan.objects.count() == 2
    items = task_status(task)["todo_items"]
    assert [(each["description"], each["status"]) for each in items] == [
        ("Add subtract", "done"),
        ("Try again", "in_progress"),
    ]
    resume_task(site.admin, task.pk)
    assert len(trees_on(site.repository, site.approve_all(task).branch)) == 2


def test_a_plan_can_be_sent_back_before_any_code_is_written(site):
    task = site.submit(one_item(), approve_plan=True)
    assert site.gate(task).type == Approval.Type.PLAN
    assert "Add subtract" in site.gate(task).summary

    site.decide(task, approved=False, rework=True, comment="Use two items.")
    assert [role_of(request) for request in site.requests()] == ["planner", "planner"]
    assert "Use two items." in site.requests()[-1].text

    site.decide(task)
    assert site.gate(task).files == ["subtract.py"]


def test_the_demo_replays_only_the_model_and_makes_real_commits(site, monkeypatch):
    monkeypatch.setattr("agents.adapters.demo.replay.THINKING_SECONDS", 0)
    site.environment.clear()
    task = site.decide(start_demo(site.admin), approved=False, rework=True, comment="Shorter.")
    assert "cannot follow new instructions" in site.gate(task).summary
    task = site.approve_all(task)

    assert task.phase_label == "Ready for PR"
    assert len(trees_on(task.repository.path, task.branch)) == 3
    assert "Peer review: rework" in site.timeline(task)
    assert "AssertionError: Lists differ: [1098] != [1099]" in site.timeline(task)
    assert site.requests() == []


@pytest.mark.parametrize("text", ["Add subtract", "We need subtraction"])
def test_a_real_task_without_a_key_fails_and_is_never_replayed(site, text):
    working = dict(site.environment)
    site.environment.clear()
    site.environment["TARGET_REPO_PATH"] = working["TARGET_REPO_PATH"]
    task = site.start(one_item(), text)

    assert task.phase == "failed"
    assert "set OPENAI_API_KEY" in task.error
    site.environment |= working
    resume_task(site.admin, task.pk)
    assert site.gate(task).files == ["subtract.py"]


def test_prompts_say_which_files_are_too_large_to_read_whole(site):
    commit_files(site.repository, {"data/big.txt": "x" * 25_000})
    site.work(site.submit(one_item()), until="code")

    assert "\ndata/big.txt (25 kB)\n" in site.requests("planner")[0].system
    assert "\ncalc.py: add:1\n" in site.requests("planner")[0].system

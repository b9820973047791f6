"""The quick route: one coder, the commands, one review and the same gate."""

import pytest

from agents.actions.approvals import decide_approval
from agents.actions.bases import update_from_base
from agents.actions.control import send_message
from agents.actions.time_travel import fork_task, rewind_task
from agents.client.rendering import approval_lines
from agents.features.forges.queries.pull_requests import title_and_body
from agents.models import Approval, Repository, Task
from agents.queries.status import task_status
from agents.queries.verification import verify_revision
from agents.refusals import Refusal
from tests.agents.web.pages import send, signed_in, words
from tests.support.client import on_the_server
from tests.support.model_server import call
from tests.support.repositories import commit_files, git
from tests.support.team import SLOPPY, SUBTRACT, Team, item, one_item, two_items, write

LEFT_OUT = ["planner", "tester", "documenter"]
REQUEST = "I would like to subtract. Keep it small."  # The rules cannot tell its intent.
TOO_LARGE = "It needs two commits."


def quick_at_its_gate(site):
    return site.start(one_item(), REQUEST, route="quick")


@pytest.fixture
def quick(prepared):
    return prepared(quick_at_its_gate)


@pytest.fixture
def untested(site):
    site.environment["TEST_COMMAND"] = ""


def handing_over():
    def coder(request):
        if TOO_LARGE in request.text:
            return None
        if not any(message["role"] == "assistant" for message in request.messages):
            return write("begun.py", "x = 1\n")
        return call("finish", summary=TOO_LARGE, hand_over=True)

    return two_items(overrides={"coder": coder})


def objections(site, task):
    return verify_revision(task.branch, str(site.repository))[1][0].objections


def test_one_coder_and_one_review_lead_to_a_commit_that_names_what_was_left_out(site):
    task = quick_at_its_gate(site)

    approval = site.gate(task)
    assert {each.kind for each in approval.checks.all()} == {"peer_review", "test", "proof"}
    assert (approval.title, approval.left_out) == ("I would like to subtract", LEFT_OUT)
    task = site.decide(task)

    assert task.is_ready_for_pr
    assert site.roles_called() == ["coder", "coder", "peer_reviewer"]
    assert all(each.text.count(REQUEST) == 1 for each in site.requests())
    assert "documenter" not in "".join(each.system for each in site.requests())
    assert task.branch.endswith("-i-would-like-to-subtract-keep-it-small")
    assert (
        git(site.repository, "log", "--format=%s", f"main..{task.branch}") == "feat: add subtract"
    )
    assert objections(site, task) == []
    Approval.objects.update(left_out=[])
    assert objections(site, task) == [
        "the stored approval no longer matches its digest or the audit trail"
    ]


@pytest.mark.slow
@pytest.mark.parametrize("works_ahead", [True, False])
def test_the_reviewer_and_a_person_send_it_back_to_the_same_coder(site, untested, works_ahead):
    attempts = (f"{SLOPPY}\n", "x = 1\n", SUBTRACT)
    script = Team([item("Add subtract", *(write("subtract.py", each) for each in attempts))])
    task = site.submit(script, route="quick")
    Repository.objects.update(work_ahead=works_ahead)

    task = site.decide(site.decide(task, approved=False, rework=True, comment="Not x."))

    assert git(site.repository, "show", f"{task.branch}:subtract.py") == SUBTRACT.strip()
    assert site.roles_called() == ["coder", "coder", "peer_reviewer"] * 3


def test_a_hand_over_keeps_the_files_and_a_rewind_undoes_it(site, untested):
    task = site.start(handing_over(), route="quick")

    assert (task.route, site.roles_called()[:3]) == ("full", ["coder", "coder", "planner"])
    assert TOO_LARGE in site.requests("planner")[0].text
    assert "hand_over" not in str(site.requests("coder")[-1].body)
    assert TOO_LARGE not in site.requests("coder")[-1].text  # The second item is told nothing.
    first = site.gate(task)
    assert (first.files, first.left_out) == (["begun.py", "subtract.py"], [])
    assert {"planner_reviewer", "tester", "documenter"} <= set(site.roles_called())

    site.model.script = one_item()
    rewind_task(site.admin, task.pk, site.checkpoint(task, "At the start").pk)
    again = site.gate(task)
    assert (again.task.route, again.files, again.left_out) == ("quick", ["subtract.py"], LEFT_OUT)


def test_forks_and_follow_ups_keep_the_route(site, quick):
    fork = fork_task(site.admin, quick.pk, site.checkpoint(quick, "After coding").pk)
    assert site.gate(fork).left_out == LEFT_OUT

    site.decide(quick)
    site.model.script = Team([item("Add x", write("x.py", "x = 1\n"))])
    send_message(site.admin, quick.pk, "And an x.")
    approval = site.gate(Task.objects.get(follow_up_of=quick))
    assert (approval.files, approval.left_out) == (["x.py"], LEFT_OUT)
    assert site.requests("coder")[-1].text.count(REQUEST) == 1


def test_a_message_that_comes_after_the_commit_is_the_coders_next_item(site, quick):
    decide_approval(site.admin, site.gate(quick).pk, approved=True)
    site.work(quick, until="push")
    site.model.script = two_items()
    send_message(site.admin, quick.pk, "Multiply too.")

    approval = site.gate(quick)
    assert (approval.title, approval.files) == ("Multiply too.", ["multiply.py"])
    task = site.decide(quick)
    assert [each["status"] for each in task_status(task)["todo_items"]] == ["done", "done"]
    assert task.is_ready_for_pr
    assert set(site.roles_called()) == {"coder", "peer_reviewer"}


@pytest.mark.parametrize(("intent", "route"), [("research", "full"), ("code", "quick")])
def test_a_repositorys_quick_route_still_asks_what_kind_of_request_it_is(site, intent, route):
    site.submit(text="Why?").steps.all().delete()
    Repository.objects.update(route="quick")

    task = site.work(site.submit(one_item(intent=intent), "Where is the sum?"), "load_context")

    assert (task.intent, task.route, site.roles_called()) == (intent, route, ["router"])


@pytest.mark.slow
def test_a_coder_whose_change_was_sent_back_can_still_hand_over(site, quick):
    first = site.gate(quick)
    hand_over = call("finish", summary=TOO_LARGE, hand_over=True)
    site.model.script = one_item(
        overrides={"coder": lambda request: TOO_LARGE not in request.text and hand_over}
    )

    task = site.decide(quick, approved=False, rework=True, comment="Do far more.")

    assert "Do far more." in site.requests("planner")[0].text
    again = site.gate(task)
    assert (again.tree, again.left_out, task.route) == (first.tree, [], "full")
    assert site.approve_all(task).is_ready_for_pr


@pytest.mark.slow
def test_a_conflict_with_the_base_is_settled_on_the_same_route(site, quick):
    site.decide(quick)
    commit_files(site.repository, {"subtract.py": "theirs = 1\n"})
    site.model.script = one_item()
    site.model.requests.clear()

    update = update_from_base(site.admin, quick.pk)

    assert site.gate(update).left_out == LEFT_OUT
    assert "hand_over" not in str(site.requests("coder")[0].body)
    assert site.decide(update).is_ready_for_pr
    assert set(site.roles_called()) == {"coder", "peer_reviewer"}


def test_whoever_decides_or_merges_is_told_what_was_left_out(site, quick):
    approval, admin = site.gate(quick), signed_in(site.admin)
    note = "Quick route: no planner, tester or documenter took part."

    for page in (quick.get_absolute_url(), f"/admin/agents/commitreview/{approval.pk}/change/"):
        assert note in words(admin.get(page))
    shown = approval_lines(admin.get(f"/api/v1/approvals/{approval.pk}/").json())
    assert note in [line.text for line in shown]
    status = admin.get("/api/status").json()
    assert status["route"] == "quick"
    assert status["pending_approval"]["left_out"] == status["stack"][0]["left_out"] == LEFT_OUT
    task = site.decide(quick)
    title, body = title_and_body(task, task.cursor.approved_commit)
    assert (title, body.count(REQUEST)) == ("feat: add subtract", 1)
    assert f"- {note}" in body


def test_the_form_the_api_and_the_client_choose_a_route_over_the_repositorys(site):
    admin, key = signed_in(site.admin), {"Idempotency-Key": "one"}

    def submitted(**fields):
        body = {"task": "Add x"} | fields
        return admin.post("/api/task", body, content_type="application/json", headers=key)

    send(admin, "/tasks/new/", text=REQUEST, route="quick")
    assert on_the_server("task", REQUEST, "--route", "quick").returncode == 0
    changed = admin.patch(
        f"/api/v1/repositories/{Repository.objects.get().pk}/",
        {"route": "quick"},
        content_type="application/json",
    )
    assert changed.json()["route"] == "quick"
    site.submit(text="Add y")
    site.submit(text="Add z", approve_plan=True)
    assert [submitted(route=each).status_code for each in ("full", "full", "quick")] == [
        201,
        200,
        409,
    ]

    tasks = Task.objects.order_by("pk")
    assert [(task.intent, task.route) for task in tasks] == [
        ("code", route) for route in ("quick", "quick", "quick", "full", "full")
    ]
    assert "choose full or quick" in submitted(route="fast").text


@pytest.mark.parametrize(
    ("must_approve", "options", "sentence"),
    [
        (True, {}, "Each plan for calc must be approved"),
        (False, {"approve_plan": True}, "makes no plan to approve"),
        (False, {"review": "main"}, "A review writes no code"),
        (False, {"route": "fast"}, "There is no route 'fast': choose full or quick"),
    ],
)
def test_a_route_that_a_task_cannot_take_is_refused(site, must_approve, options, sentence):
    site.submit()
    Repository.objects.update(approve_plans=must_approve)

    with pytest.raises(Refusal, match=sentence):
        site.submit(**{"route": "quick"} | options)
    assert Task.objects.count() == 1

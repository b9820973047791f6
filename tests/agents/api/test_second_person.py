import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from agents.actions.repositories import change_repository
from agents.models import Repository, Task
from agents.queries.access import approvals_awaiting
from agents.queries.history import checkpoints_of
from tests.support.planned_tasks import make_task, open_gate


@pytest.fixture
def task(calc, root, developer):
    change_repository(root.user, calc, {"second_person_always": True})
    return make_task(Repository.objects.get(), developer.user)


def approve(client, approval):
    """What is listed as awaiting someone must be just what they can approve."""
    is_listed = approval in approvals_awaiting(client.user)
    response = client.send("POST", f"approvals/{approval.pk}/decide/", approved=True)
    assert response.status_code == (200 if is_listed else 403), response.text
    return response.json().get("detail", "approved")


def direct(client, task, action, **body):
    if action in ("rewind", "restore", "fork"):
        body["checkpoint"] = checkpoints_of(task).first().pk
    response = client.send("POST", f"tasks/{task.pk}/{action}/", **body)
    assert response.status_code == 200, response.text
    return Task.objects.get(pk=response.json()["task_id"])


def test_with_no_policy_a_developer_approves_their_own(calc, developer):
    approval = open_gate(make_task(calc, developer.user))

    assert developer.read("/api/status")["pending_approval"]["needs_second_person"] is False
    assert approve(developer, approval) == "approved"


@pytest.mark.parametrize("type", ["commit", "setup"])
def test_the_submitter_is_told_why_not_and_a_maintainer_approves(task, developer, maintainer, type):
    approval = open_gate(task, type)

    assert developer.read("/api/status")["pending_approval"]["needs_second_person"] is True
    unnamed = developer.send("POST", "/api/approve", approved=True)
    assert unnamed.status_code == 403
    assert "because you submitted it" in unnamed.json()["detail"] == approve(developer, approval)
    assert approve(maintainer, approval) == "approved"


def test_an_admin_is_no_exception(task, root):
    assert "you submitted it" in approve(root, open_gate(make_task(task.repository, root.user)))


def test_a_plan_needs_no_second_person(task, developer):
    assert approve(developer, open_gate(task, "plan")) == "approved"


@pytest.mark.parametrize(("rework", "state"), [(True, "changes_requested"), (False, "rejected")])
def test_the_submitter_can_still_send_back_or_reject(task, developer, rework, state):
    open_gate(task)
    reply = developer.send("POST", "/api/approve", approved=False, rework=rework, comment="No.")
    assert reply.json()["state"] == state


def test_meaning_ones_own_change_never_approves_a_colleagues(task, maintainer):
    open_gate(task)
    open_gate(make_task(task.repository, maintainer.user))

    assert maintainer.send("POST", "/api/approve", approved=True).status_code == 409


@pytest.mark.parametrize(
    ("change", "outcome"),
    [
        ({}, "approved"),
        ({"triggers": ["commit", "large_diff"]}, "approved"),
        ({"triggers": ["commit", "ci_change"]}, "with the trigger ci_change"),
        ({"path": "src/auth/login.py"}, "a change to src/auth/login.py"),
    ],
)
def test_a_policy_can_name_triggers_and_paths(calc, developer, maintainer, change, outcome):
    approval = open_gate(make_task(calc, developer.user), **change)
    policy = {"second_person_triggers": ["ci_change"], "second_person_paths": "src/auth/"}
    maintainer.send("PATCH", f"repositories/{calc.pk}/", **policy)

    assert outcome in approve(developer, approval)


def decide(client, task, type="commit", **body):
    return client.send("POST", f"approvals/{open_gate(task, type).pk}/decide/", **body)


STEERING = {
    "a message": lambda who, task: direct(who, task, "message", text="Use floats."),
    "a rewind": lambda who, task: direct(who, task, "rewind"),
    "restoring files": lambda who, task: direct(who, task, "restore"),
    "a request for changes": lambda who, task: decide(
        who, task, approved=False, rework=True, comment="Use floats."
    ),
    "a reason for rejecting": lambda who, task: decide(
        who, task, approved=False, comment="We never subtract."
    ),
    "an edited plan": lambda who, task: who.send(
        "POST", f"approvals/{open_gate(task, 'plan').pk}/plan/", items=[{"description": "Other"}]
    ),
    "a verify command": lambda who, task: who.send(
        "PUT", f"tasks/{task.pk}/items/0/verify/", verify="true"
    ),
}


@pytest.mark.parametrize("deed", STEERING)
def test_whoever_steered_cannot_be_the_second_person(task, maintainer, root, deed):
    STEERING[deed](maintainer, task)
    approval = open_gate(task)

    assert "you steered it" in approve(maintainer, approval)
    assert approve(root, approval) == "approved"


def test_stopping_resuming_and_earlier_decisions_are_not_steering(task, maintainer):
    direct(maintainer, task, "stop")
    direct(maintainer, task, "resume")
    assert decide(maintainer, task, "plan", approved=True).status_code == 200
    assert decide(maintainer, task, approved=True, comment="Good.").status_code == 200
    assert decide(maintainer, task, approved=False).status_code == 200

    assert approve(maintainer, open_gate(task)) == "approved"


def test_whoever_forked_a_task_approves_neither_it_nor_the_fork(task, maintainer):
    fork = direct(maintainer, task, "fork")

    assert "you forked it" in approve(maintainer, open_gate(fork))
    assert "you forked it" in approve(maintainer, open_gate(task))


def test_a_fork_of_a_fork_keeps_those_who_had_a_hand_in_its_source(
    task, developer, maintainer, root
):
    source = make_task(task.repository, root.user)
    direct(maintainer, source, "message", text="Use floats.")
    approval = open_gate(direct(developer, direct(developer, source, "fork"), "fork"))

    assert f"you started task #{source.pk}" in approve(root, approval)
    assert f"you steered task #{source.pk}" in approve(maintainer, approval)


def test_steering_the_source_after_the_fork_does_not_reach_it(task, developer, maintainer):
    fork = direct(developer, task, "fork")
    direct(maintainer, task, "message", text="Use floats.")

    assert approve(maintainer, open_gate(fork)) == "approved"


def test_what_awaits_someone_takes_a_fixed_number_of_queries(task, developer, maintainer):
    counts = []
    for expected in (1, 2, 3):
        task = direct(developer, task, "fork")
        open_gate(task)
        open_gate(make_task(task.repository, maintainer.user))
        with CaptureQueriesContext(connection) as queries:
            assert len(approvals_awaiting(maintainer.user)) == expected
        counts.append(len(queries))

    assert len(set(counts)) == 1

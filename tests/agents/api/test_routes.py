import json

import pytest
from django.test import Client

from agents.accounts.actions.users import add_user
from agents.models import Membership, Role, Task
from tests.support.repositories import feature_branches, make_repository
from tests.support.team import one_item, two_items
from tests.support.tokens import create_token


def client_of(user, scheme="Token"):
    return Client(
        enforce_csrf_checks=True, headers={"Authorization": f"{scheme} {create_token(user)}"}
    )


def post(client, path, /, **body):
    return client.post(path, body, content_type="application/json")


@pytest.fixture
def api(site):
    return client_of(site.admin)


@pytest.fixture
def approval(site, at_gate):
    return site.gate(at_gate)


@pytest.mark.parametrize(
    "header", ["", "Token", "Token wrong", "Bearer a b", "Token \xe9", "Basic x"]
)
@pytest.mark.parametrize("path", ["task", "status", "approve", "logs", "v1/", "v1/tasks/", "other"])
def test_no_valid_credentials_is_401(db, header, path):
    response = Client(headers={"Authorization": header}).get(f"/api/{path}")

    assert response.status_code == 401
    assert response.json()["detail"]


def test_healthz_needs_no_sign_in(db):
    assert Client().get("/healthz").status_code == 200


def test_a_browser_session_works_but_not_without_its_csrf_token(site, approval):
    browser = Client(enforce_csrf_checks=True)
    browser.force_login(site.admin)

    assert browser.get("/api/status").json()["task_id"] == approval.task_id
    assert post(browser, "/api/approve", approved=True).status_code == 403


def test_submitting_runs_no_agent_in_the_request(site):
    reply = post(client_of(site.admin, "Bearer"), "/api/task", task="We need more arithmetic")

    assert reply.status_code == 201
    assert reply.json() == {"task_id": Task.objects.get().pk, "intent": None, "answer": None}
    assert site.requests() == []


def test_a_repeated_request_with_one_idempotency_key_makes_one_task(api):
    replies = [
        api.post(
            "/api/task", {"task": "Add x"}, "application/json", headers={"Idempotency-Key": "k"}
        )
        for _ in range(2)
    ]

    assert [reply.status_code for reply in replies] == [201, 200]
    assert replies[0].json() == replies[1].json()


def test_status_at_a_gate_shows_what_will_be_committed(api, approval):
    status = api.get("/api/status").json()

    assert (status["phase"], status["needs_human_approval"]) == ("waiting_for_approval", True)
    assert status["current_item_index"] == 0
    assert status["todo_items"] == [
        {
            "description": "Add subtract",
            "acceptance": "It works.",
            "verify": "",
            "status": "in_progress",
            "commit": None,
        }
    ]
    shown = status["pending_approval"]
    assert (shown["id"], shown["type"], shown["tree"]) == (approval.pk, "commit", approval.tree)
    assert shown["files"] == ["subtract.py"]
    assert "+    return a - b" in shown["diff_preview"]
    whole = api.get(f"/api/v1/approvals/{approval.pk}/diff/", headers={"Accept": "text/plain"})
    assert whole.text == shown["diff_preview"]


def test_approving_changes_the_phase_before_it_replies_and_only_once(api, approval):
    assert post(api, "/api/approve", approved=True).json()["phase"] == "committing"
    assert api.get("/api/status").json()["phase"] == "committing"
    assert post(api, "/api/approve", approved=False, approval_id=approval.pk).status_code == 409
    assert post(api, "/api/approve", approved=True).status_code == 409


@pytest.mark.parametrize(
    "body",
    [
        {},
        {"approved": None},
        {"approved": "no way"},
        {"approved": [True]},
        {"approved": True, "rework": True, "comment": "Both."},
        {"approved": False, "rework": True},
        {"approved": True, "approval_id": "latest"},
    ],
)
def test_an_unclear_decision_decides_nothing(site, api, approval, body):
    assert post(api, "/api/approve", **body).status_code == 400
    assert api.post("/api/approve", {"comment": "A form with no decision."}).status_code == 400
    assert site.gate(approval.task) == approval


def test_of_two_waiting_approvals_one_must_be_named(site, api, approval):
    site.gate(site.submit())

    assert post(api, "/api/approve", approved=True).status_code == 409
    assert post(api, "/api/approve", approved=True, approval_id=approval.pk).status_code == 200


def test_logs_go_on_after_a_sequence_number(api, approval):
    logs = api.get("/api/logs").json()["logs"]

    assert logs[0].keys() >= {"seq", "time", "level", "kind", "message"}
    assert api.get("/api/logs", {"task": approval.task_id, "after": 3}).json()["logs"] == logs[3:]


def test_stop_resume_and_message_change_the_phase_before_they_reply(site, api):
    task = site.work(site.submit(one_item()), until="code")
    url = f"/api/v1/tasks/{task.pk}"

    assert post(api, f"{url}/stop/").json()["phase"] == "stopped"
    assert post(api, f"{url}/message/", text="Be brief.").json()["phase"] == "stopped"
    assert post(api, f"{url}/resume/").json()["phase"] == "coding"
    site.gate(task)
    assert post(api, f"{url}/message/", text="Shorter.").json()["phase"] == "coding"
    assert "Be brief." in site.requests("coder")[0].text


def test_checkpoints_can_be_listed_compared_rewound_to_and_forked(api, approval):
    url = f"/api/v1/tasks/{approval.task_id}"
    listed = api.get(f"{url}/checkpoints/").json()["results"]
    first, *_, last = listed
    assert last["tree"] == approval.tree

    detail = api.get(f"{url}/checkpoints/{last['id']}/", {"against": first["id"]}).json()
    assert "+def subtract" in detail["diff"]
    assert detail["messages"][-1]["role"] == "tool"
    assert post(api, f"{url}/fork/", checkpoint=first["id"]).json()["task_id"] != approval.task_id
    assert post(api, f"{url}/restore/", checkpoint=first["id"]).json()["phase"] == "coding"
    assert post(api, f"{url}/rewind/", checkpoint=first["id"]).json() == {
        "task_id": approval.task_id,
        "phase": "planning",
    }


@pytest.mark.parametrize(
    ("role", "reads", "directs"),
    [(Role.NONE, 404, 404), (Role.VIEWER, 200, 403), (Role.DEVELOPER, 200, 403)],
)
def test_others_may_not_direct_a_task_unless_they_are_maintainers(
    site, at_gate, role, reads, directs
):
    approval = site.gate(at_gate)
    other = client_of(add_user("other", role, None))
    url = f"/api/v1/tasks/{approval.task_id}"
    checkpoint = site.checkpoint(approval.task, "After planning").pk

    for path in (
        f"/api/status?task={approval.task_id}",
        f"/api/logs?task={approval.task_id}",
        f"{url}/",
        f"{url}/checkpoints/",
        f"{url}/checkpoints/{checkpoint}/",
        f"/api/v1/approvals/{approval.pk}/diff/",
    ):
        assert other.get(path).status_code == reads, path
    back = {"checkpoint": checkpoint}
    bodies = {"stop": {}, "resume": {}, "message": {"text": "x"}, "rewind": back, "restore": back}
    for action, body in bodies.items():
        assert post(other, f"{url}/{action}/", **body).status_code == directs
    assert (
        post(other, "/api/approve", approved=True, approval_id=approval.pk).status_code == directs
    )
    assert site.gate(approval.task) == approval


def test_a_membership_overrides_the_site_wide_role(site, approval):
    user = add_user("maintainer", Role.MAINTAINER, None)
    membership = Membership.objects.create(
        user=user, repository=approval.task.repository, role=Role.NONE
    )
    assert client_of(user).get("/api/v1/tasks/").json()["count"] == 0

    membership.delete()
    assert post(client_of(user), "/api/approve", approved=True).status_code == 200
    assert [site.work(approval.task).branch] == feature_branches(site.repository)


def test_only_an_admin_adds_a_repository(site, api, tmp_path):
    path = str(make_repository(tmp_path / "other"))
    maintainer = client_of(add_user("maintainer", Role.MAINTAINER, None))

    assert post(maintainer, "/api/v1/repositories/", path=path).status_code == 403
    assert post(api, "/api/v1/repositories/", path=path).json()["name"] == "other"


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ("{", 400),
        ("[]", 400),
        ("[" * 100_000, 400),
        (b"\xff", 400),
        ('{"task": {"a": 1}}', 400),
        ('{"task": "Add \\u0000"}', 400),
        ('{"task": "Add \\ud800"}', 400),
        ('{"task": "Add x", "max_tokens": -1}', 400),
        ('{"task": "Add x", "max_cost_usd": "nan"}', 400),
        ('{"task": "Add x", "repo": "~nobody-at-all/x"}', 400),
        (json.dumps({"task": "Add x", "repo": "/" + "x" * 5000}), 400),
        (json.dumps({"task": "x" * 3_000_000}), 413),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_a_bad_body_is_refused_in_json(api, body, status):
    response = api.post("/api/task", body, content_type="application/json")

    assert response.status_code == status
    assert response.json()
    assert not Task.objects.exists()


@pytest.mark.parametrize("query", ["task=x", "task=-1", f"task={10**30}", "after=soon"])
def test_a_bad_query_is_400(api, query):
    assert api.get(f"/api/logs?{query}").status_code == 400


def test_a_key_gives_forks_messages_and_decisions_one_effect(site, api):
    task = site.submit(two_items())
    site.gate(task)

    def send(path, **body):
        return api.post(path, body, "application/json", headers={"Idempotency-Key": "k"})

    first = send("/api/approve", approved=True).json()
    second_gate = site.gate(task)
    assert send("/api/approve", approved=True).json() == first
    assert send("/api/approve", approved=False).status_code == 409
    assert site.gate(task) == second_gate

    for _ in range(2):
        send(f"/api/v1/tasks/{task.pk}/fork/", checkpoint=site.checkpoint(task, "planning").pk)
        send(f"/api/v1/tasks/{task.pk}/message/", text="Again.")
    site.work(task)
    assert (task.forks.count(), task.notes.count()) == (1, 1)

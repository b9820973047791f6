import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from agents.engine.history.audit import record_audit
from agents.models import AuditRecord, Installation, ModelCall, Repository, Role, Task
from agents.queries.access import role_in
from tests.support.planned_tasks import make_task, open_gate
from tests.support.rows import a_repository


def ids(client, path, **query):
    return [row["id"] for row in client.read(path, **query)["results"]]


def spend(task, model, cost):
    tokens = {"prompt_tokens": 10, "completion_tokens": 5}
    ModelCall.objects.create(task=task, role="planner", model=model, cost_usd=cost, **tokens)


def test_the_root_leads_to_every_paged_resource(developer):
    lists = developer.read("")

    for name in ("repositories", "tasks", "approvals", "fabrications", "evaluations", "tokens"):
        assert lists[name] == f"http://testserver/api/v1/{name}/"
        assert "results" in developer.read(f"{name}/")


def test_tasks_are_filtered_searched_ordered_and_paged(calc, developer, maintainer):
    first = make_task(calc, developer.user, "Add subtract").pk
    second = make_task(calc, maintainer.user, "Add multiply", phase="stopped").pk
    third = make_task(a_repository("shop"), developer.user, "Fix the cart").pk

    assert ids(developer, "tasks/") == [third, second, first]
    assert ids(developer, "tasks/", repo="CALC", submitter="developer") == [first]
    assert ids(developer, "tasks/", phase=["stopped", "failed"]) == [second]
    assert ids(developer, "tasks/", search="add", ordering="id") == [first, second]
    assert ids(developer, "tasks/", created_before="2001-01-01") == []
    page = developer.read("tasks/", page_size=2)
    assert page["count"] == 3
    assert [row["id"] for row in developer.get(page["next"]).json()["results"]] == [first]


@pytest.mark.parametrize(
    "query",
    [
        *("phase=soon", "repository=x", f"repository={10**30}", "ordering=submitter__password"),
        *("created_after=0001-01-01T00:00:00%2B10:00", "search=%00", f"search={'a+' * 900}"),
        "a=1&" * 1001,
    ],
    ids=lambda query: query[:30],
)
def test_a_bad_filter_is_refused_and_not_passed_over(developer, query):
    response = developer.get(f"/api/v1/tasks/?{query}")
    assert response.status_code == 400
    assert response.json().keys()


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("POST", "/api/approve", {"approved": "\ud800"}),
        ("PATCH", "settings/", {"providers": {"\ud800": None}}),
        ("PATCH", "settings/", {"\ud800": 1}),
        (
            "POST",
            "model-profiles/",
            {"name": "x", "prompt_price": "nan", "completion_price": "nan"},
        ),
    ],
)
def test_a_value_that_json_cannot_carry_back_is_refused(calc, root, method, path, body):
    assert root.send(method, path, **body).status_code == 400


def test_approvals_are_filtered_by_state_trigger_and_whom_they_await(calc, developer, maintainer):
    own = open_gate(make_task(calc, developer.user), triggers=["commit", "secret"])
    other = open_gate(make_task(calc, maintainer.user))
    other.triggers = [{"type": "commit", "reason": 'A file named "type": "secret".'}]
    other.save()

    assert ids(developer, "approvals/", trigger="secret") == [own.pk]
    assert ids(developer, "approvals/", awaiting_me="true") == [own.pk]
    developer.send("POST", f"approvals/{own.pk}/decide/", approved=False)
    assert ids(developer, "approvals/", state="pending") == [other.pk]


def test_an_edited_commit_message_is_what_is_approved(calc, developer):
    approval = open_gate(make_task(calc, developer.user))
    developer.send("POST", "/api/approve", approved=True, message="Subtract two numbers")

    shown = developer.read(f"approvals/{approval.pk}/")
    assert (shown["state"], shown["message"].strip()) == ("approved", "Subtract two numbers")


@pytest.mark.parametrize(
    "path", ["tasks", "approvals", "repositories", "memberships", "usage", "audit", "memories"]
)
def test_a_list_makes_a_fixed_number_of_queries(db, root, maintainer, path):
    root.read(f"{path}/")  # The first use of a token is written down.
    counts = []
    for name in "abc":
        repository = a_repository(name, second_person_always=True)
        repository.memberships.create(user=maintainer.user)
        task = open_gate(make_task(repository, maintainer.user)).task
        spend(task, "a", 1)
        root.send("POST", "memories/", repository=repository.pk, text="Use floats.")
        with CaptureQueriesContext(connection) as queries:
            assert root.read(f"{path}/")["results"]
        counts.append(len(queries))
    assert len(set(counts)) == 1


def test_a_task_is_submitted_under_v1_and_its_events_are_read(calc, developer):
    reply = developer.send("POST", "tasks/", task="Add subtract", repo="calc")
    assert reply.status_code == 201
    url = f"tasks/{reply.json()['task_id']}"
    developer.send("POST", f"{url}/stop/")

    events = developer.read(f"{url}/events/", kind="person", after=1)["results"]
    assert [(each["actor"], each["message"]) for each in events] == [
        ("developer", "Stopped the task.")
    ]


def test_the_demo_starts(calc, developer):
    assert Task.objects.get(pk=developer.send("POST", "tasks/demo/").json()["task_id"]).is_demo


def test_a_verify_command_is_changed_but_not_while_its_plan_is_at_the_gate(calc, developer):
    task = make_task(calc, developer.user)
    url = f"tasks/{task.pk}/items/0/verify/"
    assert developer.send("PUT", url, verify="make check").json()["verify"] == "make check"

    open_gate(task, "plan")
    assert developer.send("PUT", url, verify="true").status_code == 409
    [plan] = developer.read(f"tasks/{task.pk}/plans/")["results"]
    assert plan["items"][0]["verify"] == "make check"


def test_a_reply_keeps_its_status_under_an_idempotency_key(calc, developer):
    body, key = {"repo": calc.name, "text": "Count lines"}, {"Idempotency-Key": "k"}

    first, again = (
        developer.post("/api/v1/fabrications/ask/", body, "application/json", headers=key)
        for _ in range(2)
    )

    assert (first.status_code, again.status_code, again.json()) == (202, 202, first.json())
    assert Task.objects.count() == 1


def test_usage_is_summed_under_the_same_filters(calc, developer):
    task = make_task(calc, developer.user)
    for model, cost in [("a", 1), ("a", 0.5), ("b", None)]:
        spend(task, model, cost)

    totals = developer.read("usage/totals/", task=task.pk, ordering="cost_usd")
    assert (totals["total_tokens"], totals["cost_usd"]) == (45, None)
    assert totals["by_model"]["a"]["cost_usd"] == 1.5
    assert developer.read("usage/totals/", model="a")["by_user"]["developer"]["calls"] == 2


def test_only_admins_read_the_audit_trail_of_the_installation(calc, root, developer):
    record_audit(root.user, "Stopped", "A task", repository=calc)

    assert [row["action"] for row in developer.read("audit/")["results"]] == ["Stopped"]
    assert root.read("audit/", action="added a user")["count"] == 2


def test_a_maintainer_sets_policy_which_is_audited_but_no_path(calc, maintainer, repository):
    url = f"repositories/{calc.pk}/"
    as_read = maintainer.read(url)

    changed = maintainer.send("PATCH", url, **as_read | {"second_person_always": True}).json()
    assert changed == as_read | {"second_person_always": True}
    assert AuditRecord.objects.first().detail == "second_person_always: True (was: False)"
    assert maintainer.send("PATCH", url, path=str(repository)).status_code == 403
    assert maintainer.send("PATCH", url, package_mirrors="pip=http://a.example").status_code == 403


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ({"second_person": True}, 400),
        ({"second_person_paths": "src\\auth"}, 400),
        ({"second_person_triggers": ["secrets"]}, 400),
        ({"sandbox_variables": "PATH=/bin"}, 400),
        ({"path": "/nonexistent/elsewhere"}, 400),
        ({"name": "SHOP"}, 409),
    ],
)
def test_one_bad_setting_changes_none(calc, root, body, status):
    a_repository("shop")
    assert root.send("PATCH", f"repositories/{calc.pk}/", push=False, **body).status_code == status
    assert Repository.objects.get(pk=calc.pk).push


def test_a_repository_is_added_with_settings_and_removed_while_it_has_no_task(
    calc, root, repository
):
    added = root.send("POST", "repositories/", path=str(repository), name="new", push=False).json()
    assert (added["name"], added["push"], added["approve_setup"]) == ("new", False, True)
    make_task(calc, root.user)

    assert root.send("DELETE", f"repositories/{calc.pk}/").status_code == 409
    assert root.send("DELETE", f"repositories/{added['id']}/").status_code == 204
    assert ids(root, "repositories/") == [calc.pk]


def test_a_maintainer_gives_and_takes_roles_in_a_repository_only(calc, maintainer, developer):
    def give(**body):
        return maintainer.send("POST", "memberships/", user="developer", **body)

    url = f"memberships/{give(repository=calc.pk, role='maintainer').json()['id']}/"
    developer.user.refresh_from_db()
    assert (role_in(developer.user, calc), developer.user.is_staff) == (Role.MAINTAINER, True)
    assert maintainer.send("PATCH", url, role="none").json()["role"] == "none"
    assert ids(developer, "repositories/") == []
    assert maintainer.send("DELETE", url).status_code == 204
    assert role_in(developer.user, calc) == Role.DEVELOPER

    assert give(repository=None, role="maintainer").status_code == 403
    assert give(repository=calc.pk, role="admin").status_code == 400
    assert give(role="viewer").status_code == 400
    trail = AuditRecord.objects.filter(repository=calc).values_list("action", flat=True)
    assert list(trail) == ["Removed a role", "Gave a role", "Gave a role"]


def test_a_key_is_stored_and_never_sent_back(calc, root):
    key = "sk-not-a-real-key-1234567890"
    settings = {"model": "gpt-4o", "default_repository": calc.pk}
    reply = root.send("PATCH", "settings/", providers={"OPENAI_API_KEY": key}, **settings)

    assert Installation.load().providers == {"OPENAI_API_KEY": key}
    assert reply.json()["saved_providers"] == ["OPENAI_API_KEY"]
    assert key not in reply.text + root.get("/api/v1/audit/").text

    later = root.send("PATCH", "settings/", tester_model="x", providers={"OPENAI_API_KEY": ""})
    assert later.json().items() >= (settings | {"saved_providers": []}).items()
    assert later.json()["models_in_force"]["tester"] == "x"

    cleared = root.send("PATCH", "settings/", default_repository=None)
    assert cleared.json()["default_repository"] is None


@pytest.mark.parametrize(
    "body",
    [
        {"providers": {"TEST_COMMAND": "true"}},
        {"providers": {"OPENAI_BASE_URL": "no address"}},
        {"default_repository": 99},
    ],
)
def test_one_bad_setting_of_the_installation_changes_none(calc, root, body):
    assert root.send("PATCH", "settings/", model="gpt-4o", **body).status_code in (400, 404)
    assert not Installation.objects.exists()


def test_a_model_profile_needs_both_prices_or_none(root):
    url = f"model-profiles/{root.send('POST', 'model-profiles/', name='ollama:x').json()['id']}/"

    assert "both prices" in root.send("PATCH", url, prompt_price=1).text
    assert root.send("PATCH", url, prompt_price=1, completion_price=2).json()["prompt_price"] == 1
    assert root.send("DELETE", url).status_code == 204
    assert ids(root, "model-profiles/") == []

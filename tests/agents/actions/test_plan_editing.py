import re
from html import unescape

import pytest

from agents.accounts.actions.users import add_user
from agents.actions.approvals import approve_changes, decide_approval
from agents.actions.control import resume_task, stop_task
from agents.actions.plans import approve_edited_plan
from agents.actions.time_travel import fork_task, rewind_task
from agents.flow.table import StepName
from agents.models import AuditRecord, Role, Task
from agents.queries.second_person import involvement_in
from agents.queries.status import todo_items, waiting_changes
from tests.agents.api.test_routes import client_of, post
from tests.agents.web.pages import signed_in, words
from tests.support.gates import pending
from tests.support.team import two_items

pytestmark = pytest.mark.slow

DIVIDE = {"description": "Add divide", "acceptance": "It divides.", "verify": "test `echo a` = a"}


def _plan_at_its_gate(site):
    return site.start(two_items(), approve_plan=True)


@pytest.fixture
def approval(site, prepared):
    return site.gate(prepared(_plan_at_its_gate))


def titles(task):
    return [item.title for item in todo_items(Task.objects.get(pk=task.pk))]


def test_an_edit_is_what_is_approved_coded_rewound_to_and_forked(site, approval):
    task = approval.task
    second = todo_items(task)[1].content

    approved = approve_edited_plan(site.admin, approval.pk, [DIVIDE, second])

    assert (approved.state, approved.decider_name) == ("approved", "admin")
    assert "Add divide" in approved.summary
    assert "Add subtract" not in approved.summary
    assert "Add subtract" in AuditRecord.objects.get(action="Edited a plan").detail
    site.work(task, until=StepName.QUICK_CHECKS)
    brief = site.requests("coder")[0].text
    assert "(1 of 2)\nAdd divide" in brief
    assert "the plan stands" in brief

    fork = fork_task(site.admin, task.pk, site.checkpoint(task, "After editing the plan").pk)
    rewind_task(site.admin, task.pk, site.checkpoint(task, "After planning").pk)
    assert titles(fork) == ["Add divide", "Add multiply"]
    assert titles(task) == ["Add subtract", "Add multiply"]
    assert "Add divide" in site.gate(fork).summary
    site.decide(task)
    assert "the plan stands" not in site.requests("coder")[-1].text


@pytest.mark.parametrize("is_committed", [True, False])
def test_items_that_are_finished_stay(site, approval, monkeypatch, is_committed):
    decide_approval(site.admin, approval.pk, approved=True)
    task = site.work(approval.task, until="gate")
    with monkeypatch.context() as patch:
        patch.setattr("agents.flow.steps.write.item_variables", lambda run: 1 / 0)
        task = site.work(task)  # The second item's error leads to a new plan.
    if is_committed:
        approve_changes(site.admin, task.pk, [waiting_changes(task)[0].tree])
        site.work(task)
    api = client_of(site.admin)
    status = api.get("/api/status").json()
    done = status["todo_items"][0]

    url = f"/api/v1/approvals/{status['pending_approval']['id']}/plan/"
    items = post(api, url, items=[done, DIVIDE]).json()["todo_items"]

    assert bool(done["commit"]) == is_committed
    assert items == [done, DIVIDE | {"status": "in_progress", "commit": None}]


def test_a_refused_edit_changes_nothing(site, approval):
    url = f"/api/v1/approvals/{approval.pk}/plan/"
    api = client_of(site.admin)
    for items, sentence in [
        ([], "keep at least one"),
        ([DIVIDE] * 31, "30 at most"),
        ([DIVIDE] * 5000, "30 items at most"),
        ([DIVIDE, {"description": " "}], "Item 2 has no description"),
        ([DIVIDE | {"verify": "x" * 20_001}], "its verify command"),
        (["Add divide"], "Expected a dictionary"),
        (None, "null"),
    ]:
        response = post(api, url, items=items)
        assert (response.status_code, sentence in response.text) == (400, True)
    for role, status in ((Role.DEVELOPER, 403), (Role.NONE, 404)):
        other = client_of(add_user(role.name.lower(), role, None))
        assert post(other, url, items=[DIVIDE]).status_code == status
    item = todo_items(approval.task)[0]
    behind_the_gate = signed_in(site.admin).post(f"/admin/agents/todoitem/{item.pk}/change/")
    assert behind_the_gate.status_code == 403

    stop_task(site.admin, approval.task_id)

    assert post(api, url, items=[DIVIDE]).status_code == 409
    assert approval.task.plans.count() == 1


def test_an_untouched_plan_is_approved_as_it_is_and_only_once(site, approval):
    api = client_of(site.admin)
    url = f"/api/v1/approvals/{approval.pk}/plan/"

    first = post(api, url, items=api.get("/api/status").json()["todo_items"])

    assert (first.json()["state"], first.json()["phase"]) == ("approved", "coding")
    assert post(api, url, items=[DIVIDE]).status_code == 409
    assert approval.task.plans.count() == 1


def form_of(page):
    """What a browser would send."""
    fields = {"removed": re.findall(r'name="removed" value="(\d+)"', page.text)}
    for name, text in re.findall(r'<textarea[^>]*name="(\w+)"[^>]*>\n?(.*?)</', page.text, re.S):
        fields.setdefault(name, []).append(re.sub(r"\r?\n", "\r\n", unescape(text)))
    return fields


@pytest.mark.parametrize("place", ["/approvals/{}/plan/", "/admin/agents/plan/at/{}/"])
def test_the_editor_keeps_what_was_typed_through_every_button_and_error(site, approval, place):
    client, url = signed_in(site.admin), place.format(approval.pk)
    page = client.get(url)
    for button in ("down-0", "remove-0", "keep-0", "remove-1", "add", "up-9999", "approve"):
        page = client.post(url, form_of(page) | {"do": button}, follow=True)
        assert button == "approve" or page.redirect_chain == [(url, 302)]  # Back needs a GET.
    assert page.status_code == 400
    assert "Item 2 has no description" in words(page)
    form = form_of(page)
    form["description"][2] = "Add </textarea>divide\r\nin calc.py"
    page = client.post(url, form | {"do": "up-2"}, follow=True)
    assert form_of(client.get(url))["description"] == form_of(page)["description"]

    client.post(url, form_of(page) | {"do": "approve"})

    assert titles(approval.task) == ["Add </textarea>divide", "Add multiply"]
    record = words(client.get(f"/approvals/{approval.pk}/"))
    assert re.search("as edited by admin.*divide.*before this edit.*Add subtract", record)
    late = client.post(url, form | {"do": "approve"})
    assert (late.status_code, form_of(late)["description"]) == (409, form["description"])


def test_edits_outlast_a_stop_and_a_resume_until_they_are_discarded(site, approval):
    client, url = signed_in(site.admin), f"/approvals/{approval.pk}/plan/"
    first = form_of(client.get(url))
    client.post(url, first | {"do": "down-0"})
    stop_task(site.admin, approval.task_id)
    assert "resume it. What you typed is still below" in words(client.get(url))
    resume_task(site.admin, approval.task_id)
    url = f"/approvals/{site.gate(site.work(approval.task)).pk}/plan/"

    assert form_of(client.get(url))["description"] == first["description"][::-1]
    client.post(url, {"do": "discard"})
    assert form_of(client.get(url))["description"] == first["description"]


def test_a_comment_with_the_approval_of_a_plan_reaches_the_coder_and_is_steering(site, approval):
    maintainer = add_user("maintainer", Role.MAINTAINER, None)
    decide_approval(maintainer, approval.pk, approved=True, comment="Use integers only.")
    task = site.work(approval.task, until=StepName.QUICK_CHECKS)

    assert "Use integers only." in site.requests("coder")[0].text
    assert task.pk in involvement_in(maintainer, [task])


def test_approving_an_edited_plan_goes_on_in_the_filtered_queue(site, approval):
    client, queue = signed_in(site.admin), "/admin/agents/planreview/"
    pending(site.admin, "elsewhere", type="plan")
    following = pending(site.admin, "next", type="plan")
    Task.objects.filter(pk=following.task_id).update(repository=approval.repository)
    filters = f"?_changelist_filters=repository%3D{approval.repository.pk}"
    review = client.get(f"{queue}{approval.pk}/change/{filters}").text
    url = unescape(re.search(r'href="(/admin/agents/plan/at/[^"]+)"', review)[1])
    page = client.post(url, form_of(client.get(url)) | {"do": "down-0"}, follow=True)

    approved = client.post(url, form_of(page) | {"do": "approve"})

    assert approved.url == f"{queue}{following.pk}/change/{filters}"

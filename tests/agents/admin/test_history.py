import re

import pytest
from django.contrib import admin as django_admin
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from agents.actions.repositories import add_repository
from agents.models import Approval, Membership, Plan, Role, Task, TodoItem
from checkpoints.models import Checkpoint
from tests.access.areas import AREAS
from tests.agents.web.pages import client_of, send, signed_in, words
from tests.support.repositories import make_repository
from tests.support.team import two_items

pytestmark = pytest.mark.slow

HISTORY = [Task, Plan, TodoItem, Approval, Checkpoint]


def url(model, page="changelist", *arguments):
    return reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_{page}", args=arguments)


def page_of(record, page="change"):
    return url(type(record), page, record.pk)


def test_the_admin_has_our_entities_and_users_and_nothing_else():
    django_admin.autodiscover()
    assert {model.__name__ for model in django_admin.site._registry} == {
        *(model.__name__ for model in HISTORY),
        *("Repository", "User", "Memory", "AuditRecord", "ModelProfile", "ModelCall"),
        *("CommitReview", "PlanReview", "Question", "ApiToken", "Delivery"),
        *(name for area in AREAS for name in area.ADMIN_MODELS),
    }


def test_a_maintainer_needs_no_model_permission_to_read_history(at_gate):
    maintainer = client_of(Role.MAINTAINER)
    for model in HISTORY:
        assert url(model) in maintainer.get("/admin/").text
        assert page_of(model.objects.first()) in maintainer.get(url(model)).text
        assert maintainer.get(url(model), {"q": "subtract"}).status_code == 200
        assert maintainer.get(page_of(model.objects.first())).status_code == 200


def test_a_maintainer_sees_nothing_of_a_repository_that_is_closed_to_them(site, at_gate, tmp_path):
    task = at_gate
    add_repository(site.admin, str(make_repository(tmp_path / "other")))
    maintainer = client_of(Role.MAINTAINER)
    Membership.objects.create(user=maintainer.user, repository=task.repository, role=Role.NONE)
    for model in HISTORY:
        listing = maintainer.get(url(model))
        assert "Nothing here yet" in words(listing)
        assert "calc" not in words(listing)
        for page in ("change", "history"):
            assert maintainer.get(page_of(model.objects.first(), page)).status_code == 404


def test_not_even_an_admin_adds_edits_or_deletes_history(admin, site, at_gate):
    site.approve_all(at_gate)
    for model in HISTORY:
        record = model.objects.first()
        assert admin.get(url(model, "add")).status_code == 403
        assert admin.post(page_of(record), {"verify": "true"}).status_code == 403
        assert admin.post(page_of(record, "delete"), {"post": "yes"}).status_code == 403
        assert "delete_selected" not in admin.get(url(model)).text


def test_the_queue_has_pending_first_and_lists_make_a_fixed_number_of_queries(admin, site, at_gate):
    def queries():
        with CaptureQueriesContext(connection) as made:
            for model in HISTORY:
                admin.get(url(model))
        return len(made)

    oldest = site.gate(at_gate)
    with_one = queries()
    rejected, newest = site.gate(site.start()), site.gate(site.start())
    site.decide(rejected.task, approved=False)
    listed = re.findall(r"/approval/(\d+)/change/", admin.get(url(Approval)).text)
    assert listed == [str(each.pk) for each in (oldest, newest, rejected)]
    assert queries() == with_one


def test_a_maintainer_decides_with_diff_and_evidence_and_the_record_then_stands(site, at_gate):
    approval = site.gate(at_gate)
    maintainer, here = client_of(Role.MAINTAINER), page_of(approval)
    page = maintainer.get(here)
    assert "return a - b" in words(page)
    assert "exit 0" in words(page)

    action = re.search(r'class="decision"[^>]* action="(.+?)"', page.text)[1]
    assert "The comment is empty" in words(send(maintainer, action, here, decision="rework"))
    page = send(maintainer, action, here, decision="approve")
    assert page.redirect_chain == [(here, 302)]
    assert "Approved by maintainer" in words(page)
    assert 'name="decision"' not in page.text
    assert site.work(approval.task).is_ready_for_pr


@pytest.mark.parametrize(("role", "stops"), [(Role.MAINTAINER, True), (Role.VIEWER, False)])
def test_selected_tasks_are_stopped_only_by_those_who_control_them(site, role, stops):
    task, staff = site.submit(), client_of(role)
    staff.user.is_staff = True
    staff.user.save()
    page = staff.post(url(Task), {"action": "stop", "_selected_action": task.pk}, follow=True)
    assert Task.objects.get().is_halted == stops
    assert ("Only its submitter or a maintainer" in words(page)) != stops


def test_a_task_offers_stop_or_resume_as_fits(admin, site):
    task = site.submit()
    assert f"/tasks/{task.pk}/stop/" in admin.get(page_of(task)).text
    stopped = send(admin, f"/tasks/{task.pk}/stop/", page_of(task))
    assert f"/tasks/{task.pk}/resume/" in stopped.text
    admin.post(url(Task), {"action": "resume", "_selected_action": task.pk})
    assert Task.objects.get().is_running


def test_a_checkpoint_shows_its_diff_and_the_three_ways_back(admin, site, at_gate):
    task = at_gate
    checkpoint = site.checkpoint(task, "After coding")
    page = admin.get(page_of(checkpoint))
    assert "return a - b" in words(page)
    for way in ("restore", "rewind", "fork"):
        assert f'action="/tasks/{task.pk}/checkpoints/{checkpoint.pk}/{way}/"' in page.text


def test_only_verify_of_an_unfinished_item_can_be_corrected_and_it_is_then_run(site):
    task = site.start(two_items())
    second = TodoItem.objects.get(index=1)
    form = {"verify": "echo corrected", "description": "Other", "status": "done"}
    staff = client_of(Role.DEVELOPER).user
    staff.is_staff = True
    staff.save()
    assert signed_in(staff).post(page_of(second), form).status_code == 403

    client_of(Role.MAINTAINER).post(page_of(second), form)
    second.refresh_from_db()
    assert (second.description, second.status) == ("Add multiply", "in_progress")
    assert site.gate(site.decide(task)).checks.get(kind="verify").command == "echo corrected"


def test_an_empty_list_that_tasks_do_not_fill_says_what_does(db):
    page = words(client_of(Role.ADMIN).get("/admin/agents/telegramlink/"))
    assert "under Account → Telegram" in page and "fills as tasks" not in page

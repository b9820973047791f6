import re

import pytest
from django.contrib.admindocs.views import simplify_regex
from django.test import Client
from django.urls import URLResolver, get_resolver

from agents.models import Approval, Installation, Role, Task
from agents.queries.history import checkpoints_of
from tests.agents.web.pages import client_of, send, words
from tests.support.team import one_item

pytestmark = pytest.mark.slow

OPEN = {
    *("/healthz", "/login/", "/admin/login/", "/setup/1/", "/join/1/"),
    *("/reset/", "/reset/1/", "/sso/", "/sso/callback/"),
}


def routes(patterns=None, prefix=""):
    for each in get_resolver().url_patterns if patterns is None else patterns:
        if isinstance(each, URLResolver):
            yield from routes(each.url_patterns, prefix + str(each.pattern))
        else:
            yield re.sub("<[^>]+>", "1", simplify_regex(prefix + str(each.pattern)))


def asks_for_a_login(response):
    location = response.get("Location", "")
    return response.status_code == 401 or location.startswith(("/login/?", "/admin/login/?"))


@pytest.mark.parametrize("method", ["get", "post"])
def test_nothing_else_is_open_without_a_login(db, client, method):
    paths = set(routes())
    assert {"/tasks/1/checkpoints/1/fork/", "/api/v1/tasks/1/stop/", "/admin/"} < paths
    replies = {path: getattr(client, method)(path) for path in paths}
    if method == "get":
        for forge in ("github", "gitlab"):
            assert replies.pop(f"/api/v1/webhooks/{forge}/").status_code == 405
    assert {path for path, reply in replies.items() if not asks_for_a_login(reply)} == OPEN


def test_signing_out_closes_the_pages_again(admin):
    assert admin.post("/logout/")["Location"] == "/login/"
    assert asks_for_a_login(admin.get("/"))


def pages_and_forms(site):
    task = site.start(one_item())
    approval, checkpoint = site.gate(task), checkpoints_of(task).last()
    url = task.get_absolute_url()
    pages = [url, f"{url}live/", f"{url}checkpoints/", f"/approvals/{approval.pk}/"]
    forms = [f"{url}{name}/" for name in ("stop", "resume", "message")]
    forms += [f"{url}checkpoints/{checkpoint.pk}/{name}/" for name in ("restore", "rewind", "fork")]
    return task, pages, [*forms, f"/approvals/{approval.pk}/decide/"]


def is_untouched(task):
    return [each.last_seq for each in Task.objects.all()] == [task.last_seq]


def test_someone_with_no_role_finds_no_task(site):
    task, pages, forms = pages_and_forms(site)
    outsider = client_of(Role.NONE)
    assert {outsider.get(page).status_code for page in pages} == {404}
    assert task.title not in words(outsider.get("/"))
    for form in forms:
        assert "There is no" in words(send(outsider, form, text="x", decision="approve"))
    assert is_untouched(task)


def test_a_viewer_reads_everything_and_changes_nothing(site):
    task, pages, forms = pages_and_forms(site)
    viewer = client_of(Role.VIEWER)
    for page in pages:
        response = viewer.get(page, follow=True)
        assert task.title in words(response)
        assert not re.search('<button class="btn[^>]*>(?!Show|Close<)', response.text)
    for form in [*forms, "/tasks/new/", "/demo/"]:
        assert 'role="alert"' in send(viewer, form, text="Add x", decision="approve").text
    assert is_untouched(task)


def test_a_developer_cannot_decide_on_the_task_of_another(site, at_gate):
    approval = site.gate(at_gate)
    page = send(client_of(Role.DEVELOPER), f"/approvals/{approval.pk}/decide/", decision="approve")
    assert "Only its submitter or a maintainer" in words(page)
    assert Approval.objects.get().state == "pending"


def test_only_an_admin_sees_or_changes_the_settings(site):
    maintainer = client_of(Role.MAINTAINER)
    assert maintainer.get("/settings/").status_code == 403
    assert maintainer.get("/settings/provider/").status_code == 403
    assert maintainer.post("/settings/", {"model": "openai/other"}).status_code == 403
    assert "Only an admin" in words(send(maintainer, "/settings/sandbox/", allowed="yes"))
    assert "Only an admin" in words(send(maintainer, "/settings/forget/", name="OPENAI_API_KEY"))
    assert not Installation.objects.exists()


def test_no_link_and_no_form_without_its_token_changes_a_task(site):
    task, _, forms = pages_and_forms(site)
    strict = Client(enforce_csrf_checks=True)
    strict.force_login(site.admin)
    assert all("Nothing was sent" in strict.get(form, follow=True).text for form in forms)
    assert all("The form has expired" in strict.post(form).text for form in forms)
    assert is_untouched(task)


@pytest.mark.parametrize("back", ["//localhost:9/", "http://localhost:9/", "/\\localhost", "admin"])
def test_a_form_never_leads_to_another_site(admin, back):
    assert admin.post("/tasks/new/", {"back": back})["Location"] == "/"


def test_a_missing_page_or_an_unknown_host_gets_a_sentence(admin):
    assert "no page at this address" in words(admin.get("/nowhere/"))
    assert "There is no task" in words(admin.get(f"/tasks/{10**30}/"))
    assert "DAEDALUS_ALLOWED_HOSTS" in words(admin.get("/", headers={"host": "other.invalid"}))

import re

from django.db import connection
from django.test.utils import CaptureQueriesContext

from agents.actions.control import stop_task
from agents.actions.repositories import add_repository
from agents.models import Role, Task
from agents.web.views.home import TASKS_PER_PAGE
from tests.agents.web.pages import client_of, send, words
from tests.support.repositories import make_repository


def listed(response):
    return [int(number) for number in re.findall(r'id="task-(\d+)"', response.text)]


def test_an_empty_list_says_what_to_do_next(admin):
    assert "Describe a change above" in words(admin.get("/"))
    assert "Try the demo, no key needed" in words(admin.get("/"))
    assert "ask an admin" in words(client_of(Role.VIEWER).get("/"))


def test_a_double_click_makes_one_task(admin):
    form = {"text": "Add subtract", "idempotency_key": admin.get("/").context["idempotency_key"]}
    places = {admin.post("/tasks/new/", form)["Location"] for _ in range(2)}
    assert places == {Task.objects.get().get_absolute_url()}


def test_other_words_in_a_used_form_make_another_task(admin):
    for text in ("Add subtract", "Add multiply"):
        admin.post("/tasks/new/", {"text": text, "idempotency_key": "same"})
    assert Task.objects.count() == 2


def test_a_refused_task_is_explained_once_and_stays_in_the_box(admin):
    page = send(admin, "/tasks/new/", text="Add <b>x</b>", repo="unknown", approve_plan="on")
    assert "unknown is not a repository" in words(page)
    assert ">Add &lt;b&gt;x&lt;/b&gt;</textarea>" in page.text
    assert 'name="approve_plan" checked' in page.text
    assert "unknown is not a repository" not in words(admin.get("/"))


def test_an_empty_task_is_refused(admin):
    assert "The task is empty" in words(send(admin, "/tasks/new/", text=" "))


def test_with_several_repositories_the_person_chooses(admin, site, tmp_path):
    assert '<select name="repo"' not in admin.get("/").text
    other = add_repository(site.admin, str(make_repository(tmp_path / "other")))
    assert '<option value="">calc, unless the task names one' in admin.get("/").text
    send(admin, "/tasks/new/", text="Add subtract", repo="other")
    assert Task.objects.get().repository == other


def test_status_and_resume_requests_are_answered_on_the_list(admin, site):
    task = stop_task(site.admin, site.submit().pk)
    assert f"({task.title}): Stopped." in words(send(admin, "/tasks/new/", text="status"))
    assert f"Task #{task.pk} is resumed" in words(send(admin, "/tasks/new/", text="continue"))
    assert Task.objects.get().is_running


def test_what_needs_the_person_comes_first(admin, site, at_gate):
    waiting, running, stopped = at_gate, site.submit(), site.submit()
    stop_task(site.admin, stopped.pk)
    for path in ("/", "/tasks/live/"):
        assert listed(admin.get(path)) == [waiting.pk, running.pk, stopped.pk]
    assert "Needs you</h2>" in admin.get("/").text
    assert "Needs you</h2>" not in client_of(Role.DEVELOPER).get("/").text


def test_the_list_is_paged_and_makes_a_fixed_number_of_queries(site):
    developer = client_of(Role.DEVELOPER)

    def queries():
        with CaptureQueriesContext(connection) as made:
            developer.get("/")
        return len(made)

    oldest = site.submit()
    with_one = queries()
    for _ in range(TASKS_PER_PAGE):
        site.submit()
    assert queries() == with_one
    assert listed(developer.get("/?page=2")) == [oldest.pk]
    assert len(listed(developer.get("/?page=nonsense"))) == TASKS_PER_PAGE


def test_a_demo_says_what_is_replayed_and_a_real_task_does_not(admin, site):
    assert "Only the model's replies are replayed" in words(send(admin, "/demo/"))
    assert "replayed" not in words(admin.get(site.submit().get_absolute_url()))

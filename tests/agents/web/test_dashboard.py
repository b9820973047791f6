import asyncio
import re

import pytest
from asgiref.sync import sync_to_async

from agents.flow.cursor import Cursor
from agents.flow.table import Phase, StepName
from agents.harness import roles
from agents.models import Event, Membership, Role, Task
from agents.queries.activity import work_in
from agents.web.views.home import TASKS_PER_PAGE
from agents.web.views.tasks import EVENTS_SHOWN
from tests.agents.live.test_socket import is_accepted, socket, token_of
from tests.agents.web.pages import client_of, words
from tests.agents.web.test_task_list import listed
from tests.support.rows import a_repository, a_task, a_user, move


@pytest.fixture
def developer(db):
    return client_of(Role.DEVELOPER)


def with_lines(task, count):
    seqs = range(task.last_seq + 1, count + 1)
    Event.objects.bulk_create(Event(task=task, seq=n, kind="info", message="A\nB") for n in seqs)
    Task.objects.filter(pk=task.pk).update(last_seq=count)
    return task


def test_search_and_filters_narrow_the_list(developer):
    me, other = developer.user, a_user("other")
    Membership.objects.create(user=me, repository=a_repository("hidden"), role=Role.NONE)
    asks = a_task(me, Phase.WAITING_FOR_INPUT, "Add 100% Coverage").pk
    gate = a_task(other, Phase.WAITING_FOR_APPROVAL, "Fix login", branch="feature/auth").pk
    done = a_task(me, Phase.COMPLETE, "Add login", repo="web").pk
    a_task(other, text="Add login", repo="hidden")
    for query, expected in [
        ({}, [asks, gate, done]),
        ({"search": " LOGIN  add"}, [done]),
        ({"search": "%"}, [asks]),
        ({"search": "auth other"}, [gate]),
        ({"search": f"#{done}"}, [done]),
        ({"search": "9" * 30}, []),
        ({"repo": "web"}, [done]),
        ({"state": "needs_you"}, [asks]),
        ({"state": "waiting"}, [asks, gate]),
        ({"mine": "on", "search": "login"}, [done]),
        ({"state": "odd", "search": "\0", "repo": "hidden", "mine": "on"}, [asks, done]),
    ]:
        assert listed(developer.get("/tasks/live/", query)) == expected, query
    assert "No task matches" in words(developer.get("/?search=nothing"))
    assert "State is left out" in words(developer.get("/?state=odd"))


def test_the_search_ignores_case_in_any_script(developer):
    task = a_task(developer.user)
    Task.objects.update(text="Исправь Überweisung (срочно)")
    for search, found in [("исправь üBER", [task.pk]), ("(СРОЧНО", [task.pk]), ("Ü.erweisung", [])]:
        assert listed(developer.get("/tasks/live/", {"search": search})) == found, search


def test_paging_and_updates_keep_the_filter(developer):
    for _ in range(TASKS_PER_PAGE + 1):
        a_task(developer.user)
    page = developer.get("/?search=add").text
    assert 'href="?search=add&amp;page=2"' in page
    assert 'data-source="/tasks/live/?search=add&amp;page=1"' in page


def test_every_title_counts_what_this_person_can_act_on(developer):
    for phase in (Phase.WAITING_FOR_APPROVAL, Phase.FAILED, Phase.STOPPED, Phase.CODING):
        task = a_task(developer.user, phase)
    a_task(a_user("other"), Phase.WAITING_FOR_INPUT)
    for path in ("/", "/insights/", "/notifications/", task.get_absolute_url()):
        assert "<title>(2) " in developer.get(path).text
    assert developer.get("/api/v1/inbox/").json()["needs_you"] == 2
    assert "<title>Tasks" in client_of(Role.VIEWER).get("/").text


def test_the_task_page_names_the_agent_at_work_as_the_timeline_does(developer):
    def at(step, item):
        cursor = Cursor(step, plan=1, item_count=3, commits=[""] * item)
        return Task(phase=Phase.CODING, stored_cursor=cursor.dump())

    for item in range(3):
        assert work_in(at(StepName.CODE, item)).agent == roles.coder(item).name
        assert work_in(at(StepName.PEER_REVIEW, item)).agent == roles.peer_reviewer(item).name
    assert all(work_in(at(step, 0)) for step in StepName)
    assert str(work_in(at(StepName.RUN_TESTS, 3))) == "Daedalus is testing the docs"
    task = a_task(developer.user, model_calls=1, priced_usd=0.25)
    page = developer.get(task.get_absolute_url())
    assert "Coder 1 is writing item 1 of 2 0 tokens$0.25 so far" in words(page)
    assert '<li aria-current="step">Code</li>' in page.text
    activity = f"/api/v1/tasks/{task.pk}/activity/"
    assert developer.get(activity).json()["working"]["agent"] == "Coder 1"
    assert client_of(Role.NONE).get(activity).status_code == 404


def test_a_long_timeline_shows_its_end_and_the_rest_a_page_at_a_time(developer):
    url = with_lines(a_task(developer.user), 2 * EVENTS_SHOWN + 1).get_absolute_url()

    def seqs(path):
        return [int(n) for n in re.findall(r'data-seq="(\d+)"', developer.get(url + path).text)]

    last = seqs("")
    middle = seqs(f"timeline/?before={last[0]}")
    assert len(last) == len(middle) == EVENTS_SHOWN
    assert seqs(f"?before={middle[0]}") + middle + last == list(range(1, 2 * EVENTS_SHOWN + 2))
    assert seqs("?before=x") == seqs(f"?before={'9' * 30}") == last
    assert "<summary>A</summary><pre>B</pre>" in developer.get(url).text
    assert client_of(Role.NONE).get(f"{url}timeline/").status_code == 404


def test_a_socket_that_is_far_behind_can_ask_for_the_end_alone(transactional_db):
    user = a_user("developer")
    task = with_lines(a_task(user), 50)

    async def listen(headers):
        async with socket(f"/ws?task={task.pk}&after=3&tail=2", headers) as opened:
            return [await opened.receive_json_from(10) for _ in range(3)]

    *lines, status = asyncio.run(listen(token_of(user)))
    assert [line["seq"] for line in lines] == [49, 50]
    assert status["working"] == "Coder 1 is writing item 1 of 2"


def test_the_inbox_socket_follows_the_count(transactional_db):
    user = a_user("developer")
    task = a_task(user)

    async def listen(headers):
        async with socket("/ws/inbox", headers) as opened:
            before = await opened.receive_json_from(10)
            await sync_to_async(move)(task, Phase.FAILED)
            return before["needs_you"], (await opened.receive_json_from(10))["needs_you"]

    assert asyncio.run(listen(token_of(user))) == (0, 1)
    assert not is_accepted("/ws/inbox")

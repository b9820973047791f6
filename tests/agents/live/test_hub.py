"""Many sockets at once, and what they get when something else fails."""

import asyncio
import gc
import json
import weakref

import pytest
from asgiref.sync import sync_to_async
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.db import OperationalError, connection
from django.test.utils import CaptureQueriesContext

from agents.accounts.actions.tokens import revoke_token
from agents.engine.history.events import record_event
from agents.engine.locks import locked_task
from agents.engine.messaging import wake
from agents.flow.table import Phase
from agents.live import hub, timelines
from agents.live.inboxes import InboxWatcher
from agents.live.rounds import Rounds, Wakeups
from agents.live.timelines import TaskWatcher
from agents.models import Event, Membership, Role
from agents.queries import status
from tests.agents.accounts.test_sockets import cookie_of
from tests.agents.live.test_socket import socket, token_of
from tests.agents.web.pages import signed_in
from tests.support.on_redis import ONCE_EACH, hanging, said_of_redis, stopped
from tests.support.rows import a_task, a_user, move
from tests.support.waiting import wait_until


@pytest.fixture
def task(db):
    return a_task(a_user("owner"))


def say(task, message):
    with locked_task(task.pk) as task:
        record_event(task, Event.Kind.INFO, message)


def scope_of(user):
    cookie = cookie_of(signed_in(user))
    return {"headers": [(b"host", b"localhost"), (b"cookie", cookie.encode())]}


def watching(user, task, after=0):
    named = task and task.pk
    watcher = TaskWatcher(scope_of(user), named=named, after=after, tail=None, transient=())
    watcher.check()
    return watcher


def sent(rounds, watchers, *changed, **wakeups):
    """What each gets, or the code with which it is closed."""
    wakeups = Wakeups({task.pk for task in changed}, **wakeups)
    while rounds.read(watchers, wakeups) < float("inf"):
        wakeups = Wakeups()
    got = [each.closing or [json.loads(text) for text in each.unsent] for each in watchers]
    for watcher in watchers:
        watcher.unsent = []
    return got


def test_a_line_takes_as_many_queries_for_many_people_as_for_one(task, monkeypatch):
    monkeypatch.setattr("agents.live.rounds._SECONDS_FOR_THE_REST", 3600)
    monkeypatch.setattr(timelines, "_STATUS_WAITS_SECONDS", 0)

    def queries(watchers):
        rounds = Rounds()
        sent(rounds, watchers)
        say(task, "Wakeups")
        with CaptureQueriesContext(connection) as made:
            assert {got[0]["message"] for got in sent(rounds, watchers, task)} == {"Wakeups"}
        return len(made)

    one, *many = (watching(a_user(f"viewer{n}", Role.VIEWER), task) for n in range(7))
    assert queries([one]) == queries(many)


def test_each_replays_from_its_own_place_page_by_page_and_then_gets_the_status(task, monkeypatch):
    monkeypatch.setattr(status, "EVENTS_PER_PAGE", 2)
    for number in range(6):
        say(task, f"Line {number}")
    last, places = task.events.count(), (0, 1, 5, 99)
    got = sent(Rounds(), [watching(task.submitter, task, after) for after in places])

    for after, (*lines, final) in zip(places, got, strict=True):
        assert [line["seq"] for line in lines] == list(range(after + 1, last + 1))
        assert final["type"] == "status"


@pytest.mark.parametrize(
    "lose",
    [
        lambda user, task: user.memberships.all().delete(),
        lambda user, task: Membership.objects.create(
            user=user, repository=task.repository, role=Role.NONE
        ),
        lambda user, task: User.objects.filter(pk=user.pk).update(is_active=False),
        lambda user, task: User.objects.filter(pk=user.pk).update(password="!"),
        lambda user, task: Session.objects.order_by("expire_date").last().delete(),
    ],
)
def test_whoever_lost_their_right_unannounced_gets_no_further_line(task, lose):
    viewer, rounds = a_user("viewer", Role.VIEWER), Rounds()
    watchers = [watching(task.submitter, task), watching(viewer, task)]
    sent(rounds, watchers)
    lose(viewer, task)
    say(task, "Not for them")
    kept, lost = sent(rounds, watchers, task)

    assert (kept[0]["message"], lost) == ("Not for them", 4403)


def test_a_follower_that_loses_its_latest_task_goes_back_to_the_one_before(task):
    user, rounds = task.submitter, Rounds()
    hidden = a_task(user, repo="hidden")
    watchers = [watching(user, None)]
    assert {each["task_id"] for each in sent(rounds, watchers)[0]} == {hidden.pk}
    Membership.objects.create(user=user, repository=hidden.repository, role=Role.NONE)
    say(hidden, "Not for them")

    assert {each["task_id"] for each in sent(rounds, watchers, hidden)[0]} == {task.pk}


def test_a_change_whose_wake_up_was_lost_reaches_timeline_and_inbox(task, monkeypatch):
    monkeypatch.setattr("agents.live.inboxes._SECONDS_BETWEEN", 0)
    inbox, rounds = InboxWatcher(scope_of(task.submitter)), Rounds()
    inbox.check()
    watchers = [watching(task.submitter, task), inbox]
    sent(rounds, watchers, poll=True)
    move(task, Phase.FAILED)
    timeline, counts = sent(rounds, watchers, poll=True)

    assert (timeline[-1]["phase"], counts[-1]["needs_you"]) == ("failed", 1)


async def next_line(opened):
    while (message := await opened.receive_json_from(30))["type"] != "log":
        pass
    return message["message"]


def test_a_socket_that_is_stuck_holds_up_no_other_and_misses_nothing(transactional_db, task):
    stuck = watching(task.submitter, task)

    async def listen(headers):
        with hub.hub.serving(stuck):
            parcels = [await stuck.outbox.get()]
            async with socket(f"/ws?task={task.pk}&after={task.last_seq}", headers) as other:
                for line in ("One", "Two"):
                    await sync_to_async(say)(task, line)
                    assert await next_line(other) == line
            assert stuck.outbox.empty()
            hub.hub.has_sent(stuck)
            return [*parcels, await stuck.outbox.get()]

    _, later = asyncio.run(listen(token_of(task.submitter)))
    assert [json.loads(text)["message"] for text in later[:2]] == ["One", "Two"]


def test_a_socket_outlasts_a_fault_of_the_database(transactional_db, task, monkeypatch):
    faults = [OperationalError("The server went away")]

    def failing_once(task):
        if faults:
            raise faults.pop()
        return status.task_status(task)

    async def listen(headers):
        async with socket(f"/ws?task={task.pk}", headers) as opened:
            return [(await opened.receive_json_from(30))["type"] for _ in range(task.last_seq + 1)]

    monkeypatch.setattr(timelines, "task_status", failing_once)
    assert asyncio.run(listen(token_of(task.submitter))) == ["log"] * task.last_seq + ["status"]
    assert not faults


@pytest.mark.parametrize("outage", [stopped, hanging])
def test_the_channel_layer_wakes_sockets_and_its_outage_loses_no_line(
    transactional_db, task, redis, monkeypatch, caplog, outage
):
    monkeypatch.setattr(hub, "_POLL_SECONDS", 3600 if outage is stopped else 0.5)

    user = task.submitter

    async def subscribed():
        await asyncio.to_thread(wait_until, lambda: wake.anyone_listens("access"), "the layer")

    async def listen(headers):
        async with socket(f"/ws?task={task.pk}&after={task.last_seq}", headers) as opened:
            await subscribed()
            await sync_to_async(say)(task, "Before")
            assert await next_line(opened) == "Before"
            with outage(redis):
                await sync_to_async(say)(task, "During")
                assert await next_line(opened) == "During"
            await subscribed()
            await sync_to_async(say)(task, "After")
            assert await next_line(opened) == "After"
            await sync_to_async(revoke_token)(user, (await user.api_tokens.aget()).pk)
            return await opened.receive_output(30)

    assert asyncio.run(listen(token_of(task.submitter)))["code"] == 4403
    assert said_of_redis(caplog) == ONCE_EACH


def test_nothing_of_a_socket_is_kept_once_it_has_closed(transactional_db, task):
    scope = scope_of(task.submitter)

    async def come_and_go():
        watcher = InboxWatcher(scope)
        await sync_to_async(watcher.check)()
        with hub.hub.serving(watcher):
            await watcher.outbox.get()
        return weakref.ref(watcher)

    async def count_the_kept():
        gone = [await come_and_go() for _ in range(10)]
        gc.collect()
        return sum(each() is not None for each in gone[:5])

    assert asyncio.run(count_the_kept()) == 0


def test_a_follower_that_gets_its_task_back_is_told_what_became_of_it(task):
    user, rounds = task.submitter, Rounds()
    watchers = [watching(user, None)]
    sent(rounds, watchers)
    barred = Membership.objects.create(user=user, repository=task.repository, role=Role.NONE)
    assert sent(rounds, watchers, access_changed=True) == [[]]
    barred.delete()

    assert sent(rounds, watchers, access_changed=True)[0][-1]["type"] == "status"

"""Cost is counted in queries and in steps of SQLite's virtual machine, and never in time."""

from collections import namedtuple

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from agents.accounts.actions.tokens import issue_token
from agents.adapters.chat.compaction import Kind
from agents.engine.history.entries import append_checkpoint, append_entry
from agents.flow.table import Phase
from agents.models import Role, Task
from agents.queries.checkpoints import conversation_at
from agents.queries.history import load_entries
from agents.queries.paging import KeysFirstPaginator
from tests.support.copies import copy_task, lengthen_timeline
from tests.support.histories import say
from tests.support.rows import a_task, a_user
from tests.support.visits import LISTS, SUMMARIES, Office

pytestmark = pytest.mark.slow

Cost = namedtuple("Cost", "queries steps")
ADDED_TASKS = 300
# Enough to count a task's rows and sort their keys, and too few to load them.
STEPS_FOR_EACH_TASK = {"Dashboard": 50, "Lists of the API": 130, "Lists of the admin": 130}


def cost_of(visit):
    tens = []
    with CaptureQueriesContext(connection) as queries:
        connection.connection.set_progress_handler(lambda: tens.append(1), 10)
        try:
            visit()
        finally:
            connection.connection.set_progress_handler(None, 0)
    return Cost(len(queries), 10 * len(tens))


def costs(office):
    return {
        (kind, name): cost_of(visit)
        for kind, visits in office.visits(office.member).items()
        for name, visit in visits.items()
    }


@pytest.mark.skipif(connection.vendor != "sqlite", reason="Only SQLite counts its steps.")
def test_a_longer_past_costs_only_the_pages_that_list_or_sum_it(site):
    office = Office.open(site)
    copy_task(office.finished, 110)  # Enough to fill the first page of every list.
    lengthen_timeline(office.waiting, 400)
    before = costs(office)

    copy_task(office.finished, ADDED_TASKS)
    lengthen_timeline(office.waiting, 4000)

    for (kind, name), cost in costs(office).items():
        assert cost.queries <= before[kind, name].queries, name
        added = cost.steps - before[kind, name].steps
        if kind in SUMMARIES:
            assert added > ADDED_TASKS, name  # Which shows that the count would notice.
        else:
            assert added < ADDED_TASKS * (STEPS_FOR_EACH_TASK[kind] if kind in LISTS else 1), name


@pytest.mark.parametrize("url", ["/api/status", "/api/logs", "/healthz"])
def test_polling_writes_nothing_and_starts_no_process(db, monkeypatch, url):
    user = a_user("developer", Role.DEVELOPER)
    a_task(user, Phase.WAITING_FOR_APPROVAL)
    client = Client(headers={"Authorization": f"Token {issue_token(user, by=None)[1]}"})
    client.get(url)  # A token's use is noted once a minute.
    monkeypatch.delattr("subprocess.Popen._execute_child")

    with CaptureQueriesContext(connection) as queries:
        assert client.get(url).status_code == 200

    assert 0 < len(queries) <= 7
    assert all(query["sql"].startswith("SELECT") for query in queries)


def test_pages_that_are_found_by_their_keys_keep_the_order_of_the_list(db):
    user = a_user("developer")
    for text in "caebd":
        a_task(user, text=text)
    pages = KeysFirstPaginator(Task.objects.order_by("-text"), 2)

    assert ["".join(task.text for task in page) for page in pages] == ["ed", "cb", "a"]


def test_a_checkpoint_shows_its_conversation_without_loading_what_was_compacted(db, monkeypatch):
    task, loaded = a_task(a_user("developer")), []
    for content in ("You write code.", "Add subtract.", "Long ago."):
        say(task, "user", content)
    summary = {"message": {"role": "user", "content": "So far."}, "kind": Kind.OPENING}
    append_entry(task, "compaction", conversation="coder:0:1:", details={"parts": [summary]})
    say(task, "user", "Go on.")
    checkpoint = append_checkpoint(task, "Now")
    monkeypatch.setattr(
        "agents.queries.history.load_entries",
        lambda links: loaded.extend(load_entries(links)) or loaded,
    )

    shown = conversation_at(checkpoint).messages

    assert [message["content"] for message in shown] == ["So far.", "Go on."]
    assert len(loaded) == 2

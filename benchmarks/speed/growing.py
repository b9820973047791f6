"""Grows an installation in this process, and measures it before and after. See growth.py."""

import gc
import os
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from pathlib import Path

from django.apps import apps
from django.conf import settings
from django.core.management import call_command
from django.db import connection

from agents.models import Task
from benchmarks.speed.figures import Figure
from tests.support.copies import copy_task, lengthen_timeline
from tests.support.model_server import ModelServer, Request
from tests.support.programs import past_shims
from tests.support.repositories import make_repository
from tests.support.server import sandbox_setting
from tests.support.site import Site
from tests.support.team import SUBTRACT, Team, finish, item, one_item, write
from tests.support.visits import LISTS, OF_ONE_TASK, SUMMARIES, Office

TASKS = (500, 5_000)
EVENTS = (1_000, 10_000)
TURNS = (8, 80)  # At 100, a person is asked whether the coder should go on.
REAL_TASKS = (1, 10)
ROUNDS = 3
# Ratios at ten times the size, with room for noise.
CONSTANT, COUNTING, LINEAR = 1.5, 2.5, 11.0

Times = dict[str, dict[str, float]]


def figures() -> Iterator[Figure]:
    call_command("migrate", verbosity=0)
    os.environ["PATH"] = past_shims(os.environ["PATH"])
    repository = make_repository(settings.DAEDALUS_HOME / "calc")
    with ModelServer(one_item()) as model:
        environment = model.environment() | {"TARGET_REPO_PATH": str(repository)}
        settings.READ_ENVIRONMENT, settings.SANDBOX = environment.copy, sandbox_setting()
        site = Site(model, repository, environment)
        office = Office.open(site)
        gc.freeze()  # Else a collection over the model library lands in some page's time.
        yield from more_real_tasks(site)
        yield from longer_conversation(site, office)
        yield from longer_timeline(office)
        yield from more_tasks(site, office)


def more_real_tasks(site: Site) -> Iterator[Figure]:
    before, added = stored_bytes(), []
    for number in range(1, REAL_TASKS[-1] + 1):
        change = write(f"subtract{number}.py", f"# {number}\n{SUBTRACT}")
        site.approve_all(site.submit(Team([item(f"Add subtract {number}", change)])))
        if number in REAL_TASKS:
            added.append(bytes_since(before))
    yield from storage_ratios("tasks", REAL_TASKS, added)


def longer_conversation(site: Site, office: Office) -> Iterator[Figure]:
    added, times = [], []
    for turns in TURNS:
        before = stored_bytes()
        script = one_item(overrides={"coder": coder_of(turns)})
        task = site.start(script, user=office.member)
        added.append(bytes_since(before))
        times.append(timed(replace(office, waiting=task), [office.member], OF_ONE_TASK))
    yield from storage_ratios("turns", TURNS, added)
    # The tab of checkpoints shows the whole conversation.
    yield from time_ratios("turns", TURNS, times, linear=["Task page and its tabs"])


def coder_of(turns: int) -> Callable[[Request], object]:
    def reply(request: Request) -> object:
        turn = sum(message["role"] == "assistant" for message in request.messages)
        return write("subtract.py", f"# {turn}\n{SUBTRACT}") if turn < turns else finish()

    return reply


def longer_timeline(office: Office) -> Iterator[Figure]:
    times = []
    for events in EVENTS:
        lengthen_timeline(office.waiting, events)
        times.append(timed(office, [office.member], OF_ONE_TASK))
    yield from time_ratios("events", EVENTS, times)


def more_tasks(site: Site, office: Office) -> Iterator[Figure]:
    times, sizes = [], []
    for tasks in TASKS:
        copy_task(office.finished, tasks - Task.objects.count())
        times.append(timed(office, [office.member, site.admin]))
        sizes.append(database_bytes())
    yield from time_ratios("tasks", TASKS, times, linear=SUMMARIES)
    each = (sizes[1] - sizes[0]) / (TASKS[1] - TASKS[0])
    yield Figure("Database, with its indexes, for a task of one item", each / 1000, "kB")


def timed(office: Office, users: Collection[object], kinds: Collection[str] = ()) -> Times:
    """The best of a few rounds, by kind and then by visit."""
    if connection.vendor == "postgresql":  # As its autovacuum would have by then.
        with connection.cursor() as cursor:
            cursor.execute("VACUUM ANALYZE")
    times: Times = {}
    for user in users:
        for kind, visits in office.visits(user).items():
            if kind in kinds or not kinds:
                best = {f"{name} as {user}": best_time(visit) for name, visit in visits.items()}
                times.setdefault(kind, {}).update(best)
    return times


def best_time(visit: Callable[[], object]) -> float:
    seconds = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        visit()
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def time_ratios(
    what: str, sizes: tuple[int, int], times: list[Times], linear: Collection[str] = ()
) -> Iterator[Figure]:
    for kind, small in times[0].items():
        large = times[1][kind]
        worst = max(small, key=lambda name: large[name] - small[name])
        yield Figure(
            f"{kind}, {sizes[1]:,} {what} to {sizes[0]:,}",
            sum(large.values()) / sum(small.values()),
            "times",
            LINEAR if kind in linear else COUNTING if kind in LISTS else CONSTANT,
            f"Most: {worst}, from {small[worst] * 1000:.0f} to {large[worst] * 1000:.0f} ms",
        )


def storage_ratios(what: str, sizes: tuple[int, int], added: list[dict]) -> Iterator[Figure]:
    for place, small in added[0].items():
        large = added[1][place]
        name = f"Bytes in {place}, {sizes[1]} {what} to {sizes[0]}"
        note = f"From {small / 1000:,.0f} to {large / 1000:,.0f} kB"
        yield Figure(name, large / small, "times", LINEAR, note)


def bytes_since(before: dict[str, int]) -> dict[str, int]:
    return {place: size - before[place] for place, size in stored_bytes().items()}


def stored_bytes() -> dict[str, int]:
    """The size of the stores and of the rows as text, since a database's file grows by pages."""
    tables = (model._base_manager for model in apps.get_models() if not model._meta.proxy)
    return {
        "rows": sum(len(str(row)) for table in tables for row in table.values_list()),
        "stores": folder_bytes(settings.DAEDALUS_HOME / "stores"),
        "workspaces": folder_bytes(settings.DAEDALUS_WORKSPACE_DIR),
    }


def folder_bytes(folder: Path) -> int:
    return sum(path.lstat().st_size for path in folder.rglob("*") if path.is_file())


def database_bytes() -> int:
    queries = {
        "sqlite": "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size",
        "postgresql": "SELECT pg_database_size(current_database())",
    }
    with connection.cursor() as cursor:
        cursor.execute(queries[connection.vendor])
        return cursor.fetchone()[0]

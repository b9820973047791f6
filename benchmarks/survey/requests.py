"""Every route of the URL resolver, by the table of tests/access, and every command of the bot.

What each changes in the database is rolled back.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from django.db import transaction
from django.test import Client
from django.urls import get_resolver
from telegram import Update

from agents.features.telegram.bot import inbox, outbox
from agents.features.telegram.bot.commands import MENU
from agents.features.telegram.models import TelegramLink
from agents.web.rendering.diffs import RENDERED_DIFFS
from benchmarks.survey.costs import NotTimed, Timing, left_out, timed
from benchmarks.survey.installation import Installation
from research.mining.forms import MOST_INSTANCES
from tests.access.routes import Row
from tests.access.test_every_route import ROWS, Visitor, methods_of, outcome_of, request, routes
from tests.support.visits import Office

_KINDS = {"api": "API", "pages": "page", "admin": "admin"}
_LEAST_PRIVILEGED_FIRST = ("submitter", "maintainer", "admin")  # An admin's queries filter least.
_EDIT = {"tree": "{tree}", "path": "subtract.py", "text": "subtract = None\n"}
_PATCH = "--- /dev/null\n+++ b/patched.py\n@@ -0,0 +1 @@\n+x = 1\n"
# The table's rows only show who is let in to these. With this data they do their work.
_WORKING = {
    ("api:task-approve", "POST"): {"trees": ["{tree}"]},
    ("api:approval-file", "GET"): {"path": "tables.py"},
    ("api:approval-edit", "POST"): _EDIT,
    ("api:approval-apply-patch", "POST"): {"tree": "{tree}", "patch": _PATCH},
    ("edit_change", "POST"): _EDIT,
    ("suite", "POST"): {"limit": MOST_INSTANCES, "commits": 5},
    ("research-api:export", "GET"): {"since": "{last_week}"},
}
_MESSAGES = (
    *("/task Add divide", "/review main", "/status {task}", "/logs {task}", "/stop {task}"),
    *("/resume {fork}", "/quick Add divide", "/unlink", "/help", "Add divide"),
)


def time_routes(installation: Installation, is_wanted: Callable[[str], bool]) -> Iterator[Timing]:
    visitors = {name: Visitor(installation.people[name]) for name in _LEAST_PRIVILEGED_FIRST}
    client = Client(raise_request_exception=False, headers={"Host": "localhost"})

    def visit(row: Row, who: str, by_token: bool) -> None:
        RENDERED_DIFFS.clear()  # Each visit is to be somebody's first.
        response = request(client, row, visitors[who], installation.ids, by_token=by_token)
        if response.streaming:
            for _ in response:
                pass
        if (outcome := outcome_of(response, client)) >= 400 and outcome != row.answers:
            raise NotTimed(f"It answered {outcome}.")

    for part, rows in ROWS.items():
        for row in rows:
            if (data := _WORKING.get((row.name, row.method))) is not None:
                row = replace(row, data=data, answers=None)
                row = replace(row, arguments=row.arguments.replace("pairs", "trajectories"))
            who = next((each for each in visitors if each in row.allowed), None)
            name = f"{row.method} {row.name} {row.arguments}".strip()
            name += f" (answers {row.answers})" if row.answers else ""
            if who and is_wanted(name):  # A route that is for nobody has nothing to time.
                deed = _rolled_back(partial(visit, row, who, part == "api"))
                yield timed(_KINDS[part], name, deed)

    covered = {(row.name, row.method) for rows in ROWS.values() for row in rows}
    existing = {
        f"{method} {name}".strip()
        for name, _, view in routes(get_resolver().url_patterns)
        for method in methods_of(view) or [""]
    }
    yield from left_out(
        "route", existing, {n for name, m in covered for n in (name, f"{m} {name}")}
    )


def time_daily_work(
    installation: Installation, is_wanted: Callable[[str], bool]
) -> Iterator[Timing]:
    """Lists with their filters, and the rounds that workers, bot and sockets make all day."""
    user = installation.people["maintainer"]
    for visits in Office(user, installation.finished, installation.waiting).visits(user).values():
        for name, visit in visits.items():
            if is_wanted(name) and ("?" in name or not name.startswith("/")):
                yield timed("page" if "?" in name else "round", name, _rolled_back(visit))


def time_bot(installation: Installation, is_wanted: Callable[[str], bool]) -> Iterator[Timing]:
    sender = TelegramLink.objects.get(pk=installation.ids["telegram_link"]).telegram_id

    def receive(text: str) -> None:
        message = {
            "message_id": 1,
            "date": 1,
            "chat": {"id": sender, "type": "private"},
            "from": {"id": sender, "is_bot": False, "first_name": "Submitter"},
            "text": text.format(**installation.ids),
        }
        if refusal := inbox.receive(1, Update.de_json({"update_id": 1, "message": message})):
            raise NotTimed(refusal)
        outbox.take(1, sender)

    for text in filter(is_wanted, _MESSAGES):
        yield timed("bot", text, _rolled_back(partial(receive, text)))
    yield from left_out("bot", MENU, (text.split()[0].removeprefix("/") for text in _MESSAGES))


def _rolled_back(deed: Callable[[], object]) -> Callable[[], None]:
    def run() -> None:
        with transaction.atomic():
            deed()
            transaction.set_rollback(True)

    return run

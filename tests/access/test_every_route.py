"""Walks the table in routes.py as each kind of person."""

import asyncio
from datetime import timedelta
from http.cookies import SimpleCookie

import pytest
from channels.testing import WebsocketCommunicator
from django.contrib.contenttypes.models import ContentType
from django.db import connection, transaction
from django.test import Client
from django.urls import URLResolver, get_resolver, reverse

from agents.accounts.actions import tokens
from agents.accounts.actions.tokens import issue_token, use_token
from agents.live.urls import urlpatterns as socket_patterns
from agents.models import Task
from daedalus_site.asgi import application
from tests.access.areas import AREAS
from tests.access.routes import ADMIN, ADMIN_PAGES, ANYONE, API, PAGES, SOCKETS, STAFF, VIEWER
from tests.agents.web.pages import signed_in
from tests.support.database import rows_written
from tests.support.world import MARK, build_world

pytestmark = pytest.mark.slow

ROWS = {
    "api": API + [row for area in AREAS for row in area.API],
    "pages": PAGES + [row for area in AREAS for row in area.PAGES],
    "admin": ADMIN_PAGES + [row for area in AREAS for row in area.ADMIN_PAGES],
}
# Django's own: they redirect to a route that has a row, or answer 404, and look nothing up.
ONLY_REDIRECTS = ("/<path:object_id>/", "admin/(?P<url>.*)$")


def routes(patterns, prefix="", namespace=""):
    for each in patterns:
        pattern = prefix + str(each.pattern)
        if isinstance(each, URLResolver):
            inner = f"{namespace}{each.namespace}:" if each.namespace else namespace
            yield from routes(each.url_patterns, pattern, inner)
        elif each.name or not pattern.endswith(ONLY_REDIRECTS):
            yield namespace + each.name if each.name else pattern, pattern, each.callback


def methods_of(view):
    """A page does not say which it takes."""
    if not hasattr(view, "cls"):
        return set()
    names = getattr(view, "actions", None) or view.cls().allowed_methods
    return {name.upper() for name in names} - {"HEAD", "OPTIONS"}


def test_the_table_has_every_route_and_no_other():
    known = {(row.name, row.method) for rows in ROWS.values() for row in rows}
    names = {name for name, _ in known}
    found = list(routes(get_resolver().url_patterns))
    missing = []
    for name, pattern, view in found:
        table = "API" if methods_of(view) else "ADMIN_PAGES" if name[:5] == "admin" else "PAGES"
        arguments = " ".join(["KIND"] * pattern.count("<"))
        missing += [
            f'{table}: Row("{name}", "{method}", "{arguments}", WHO),  # {pattern}'
            for method in methods_of(view) or ([] if name in names else ["GET or POST"])
            if (name, method) not in known
        ]
    missing += [
        f'SOCKETS: "{each.pattern}": ("/ADDRESS", WHO),'
        for each in socket_patterns
        if str(each.pattern) not in SOCKETS
    ]
    assert not missing, "\n".join(["Add these to tests/access/routes.py, or to an area:", *missing])
    assert not names - {name for name, _, _ in found}, "Remove the rows of these routes."


class Visitor:
    def __init__(self, user, *, read_only=False):
        self.headers, self.cookies = {}, ""
        if user:
            _, secret = issue_token(user, by=user, read_only=read_only)
            use_token(secret)
            self.headers = {"Authorization": f"Token {secret}"}
            self.cookies = signed_in(user).cookies.output(attrs=[], header="", sep=";")


@pytest.fixture
def world(db, settings, tmp_path):
    settings.REST_FRAMEWORK = settings.REST_FRAMEWORK | {"DEFAULT_THROTTLE_RATES": {"caller": None}}
    people, ids = build_world(settings, tmp_path)
    for area in AREAS:
        ids |= area.populate(people, ids)
    ids["key"] = Task.objects.get(pk=ids["asking"]).question_key
    ids["task_type"] = ContentType.objects.get_for_model(Task).pk
    visitors = {name: Visitor(people.get(name)) for name in sorted(ANYONE)}
    return visitors | {"read-only": Visitor(people["admin"], read_only=True)}, ids


def contents():
    with connection.cursor() as cursor:
        tables = set(connection.introspection.table_names(cursor)) - {"django_session"}
        return {table: cursor.execute(f'SELECT * FROM "{table}"').fetchall() for table in tables}


def filled(value, ids):
    if isinstance(value, list):
        return [filled(each, ids) for each in value]
    return value.format(**ids) if isinstance(value, str) else value


def request(client, row, visitor, ids, *, by_token):
    arguments = [ids.get(word, word) for word in row.arguments.split()]
    path = f"/{row.name}" if "/" in row.name else reverse(row.name, args=arguments)
    data = {name: filled(value, ids) for name, value in row.data.items()}
    send = getattr(client, row.method.lower())
    client.cookies = SimpleCookie("" if by_token else visitor.cookies)
    if not by_token:
        return send(path, data)
    as_json = {} if row.method == "GET" else {"content_type": "application/json"}
    return send(path, data, headers=visitor.headers, **as_json)


def outcome_of(response, client):
    """A status. A refused form goes back to its page, with the reason in the session."""
    if response.status_code != 302:
        return response.status_code
    if response["Location"].startswith(("/login/?", "/admin/login/?")):
        return 401
    return 403 if client.session.get("refused") else 302


def expected(row, who, ids):
    if row.answers == 401:  # A webhook takes only its signature, whoever is signed in.
        return {401}
    if who == "read-only":
        return expected(row, "admin", ids) if row.method == "GET" else {403}
    if who in row.allowed:
        return {row.answers} if row.answers else {200, 201, 202, 204, 302}
    if who == "anonymous" or (row.name.startswith("admin:") and who not in STAFF):
        return {401}
    if row.data.get("repo"):  # Named by words, it is one of those that Daedalus may not use.
        return {403} if who in VIEWER else {400, 403}
    names_a_row = set(row.arguments.split()) & set(ids) or "{" in str(list(row.data.values()))
    # What is all for admins is refused whole, which says nothing about any row of it.
    is_for_admins = row.allowed <= ADMIN and not {"unused", "task"} & set(row.arguments.split())
    return {404} if names_a_row and who not in VIEWER and not is_for_admins else {403, 404}


@pytest.mark.parametrize("part", ROWS)
def test_each_route_serves_just_those_who_may_use_it(world, part, monkeypatch):
    # Or a walk of over a minute would take a token's new `last_used` for a change.
    monkeypatch.setattr(tokens, "_USE_PRECISION", timedelta(days=1))
    visitors, ids = world
    client, before, faults = Client(raise_request_exception=False), contents(), []
    for row in ROWS[part]:
        for who, visitor in visitors.items():
            if who == "read-only" and part != "api":
                continue
            with transaction.atomic():
                writes = rows_written()
                response = request(client, row, visitor, ids, by_token=part == "api")
                outcome, wanted = outcome_of(response, client), expected(row, who, ids)
                visit = f"{row.method} {row.name} as {who}"
                if outcome not in wanted:
                    faults.append(f"{visit}: {outcome}, not {' or '.join(map(str, wanted))}")
                wrote = rows_written() != writes
                if outcome >= 400 and wrote and contents() != before:
                    faults.append(f"{visit}: refused, yet something changed")
                if (
                    who not in VIEWER | {"read-only"}
                    and MARK in response.text
                    and MARK not in str(row)
                ):
                    faults.append(f"{visit}: shows what is hidden")
                transaction.set_rollback(True)
    assert not faults, "\n".join(faults)


@pytest.mark.django_db(transaction=True)
def test_each_socket_lets_in_just_those_who_may_use_it(world):
    visitors, ids = world

    async def is_let_in(address, headers):
        headers = {"host": "localhost", "origin": "http://localhost"} | headers
        encoded = [(name.lower().encode(), value.encode()) for name, value in headers.items()]
        socket = WebsocketCommunicator(application, address.format(**ids), encoded)
        accepted, _ = await socket.connect(30)
        await socket.disconnect(timeout=30)
        return accepted

    for address, allowed in SOCKETS.values():
        for who in ANYONE:
            for headers in (visitors[who].headers, {"cookie": visitors[who].cookies}):
                assert asyncio.run(is_let_in(address, headers)) == (who in allowed), (address, who)

import asyncio
from contextlib import asynccontextmanager

import pytest
from asgiref.sync import sync_to_async
from channels.testing import WebsocketCommunicator
from django.db import OperationalError
from django.db.backends.utils import CursorWrapper
from django.test import Client

from agents.accounts.actions.users import add_user
from agents.accounts.models import ApiToken
from agents.actions.control import send_message
from agents.models import Role
from daedalus_site.asgi import application
from tests.support.tokens import create_token


@asynccontextmanager
async def socket(path, headers):
    encoded = [(name.encode(), value.encode()) for name, value in headers.items()]
    communicator = WebsocketCommunicator(application, path, [(b"host", b"localhost:1"), *encoded])
    communicator.accepted, _ = await communicator.connect(10)
    yield communicator
    await communicator.disconnect()


def is_accepted(path, **headers):
    async def attempt():
        async with socket(path, headers) as opened:
            return opened.accepted

    return asyncio.run(attempt())


def token_of(user):
    return {"authorization": f"Token {create_token(user)}"}


def test_while_the_database_is_away_a_socket_is_refused_without_an_error(site):
    headers = token_of(site.admin)

    def away(*statement):
        raise OperationalError("connection failed")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(CursorWrapper, "execute", away)
        assert not is_accepted("/ws/inbox", **headers)

    assert is_accepted("/ws/inbox", **headers)


def test_it_replays_after_a_sequence_number_and_then_streams(site):
    task = site.submit()
    send_message(site.admin, task.pk, "Second")

    async def listen(headers):
        async with socket(f"/ws?task={task.pk}&after=1", headers) as opened:
            replayed = [await opened.receive_json_from(10) for _ in range(2)]
            await sync_to_async(send_message)(site.admin, task.pk, "Third")
            return [*replayed, await opened.receive_json_from(10)]

    second, status, third = asyncio.run(listen(token_of(site.admin)))

    assert (second["type"], second["seq"], second["message"]) == ("log", 2, "Second")
    assert (status["type"], status["phase"]) == ("status", "queued")
    assert (third["seq"], third["message"]) == (3, "Third")


def test_without_a_task_it_follows_the_callers_latest(site):
    async def listen(headers):
        async with socket("/ws", headers) as opened:
            await sync_to_async(site.submit)(text="Add this")
            return await opened.receive_json_from(10)

    assert asyncio.run(listen(token_of(site.admin)))["message"] == "Add this"


def test_revoking_the_token_ends_the_stream(site):
    task = site.submit()

    async def listen(headers):
        async with socket(f"/ws?task={task.pk}&after=1", headers) as opened:
            await opened.receive_json_from(10)
            await ApiToken.objects.all().adelete()
            await sync_to_async(send_message)(site.admin, task.pk, "Not for them")
            return await opened.receive_output(10)

    assert asyncio.run(listen(token_of(site.admin)))["type"] == "websocket.close"


def test_it_needs_a_token_in_the_header_and_a_right_to_the_task(site):
    path = f"/ws?task={site.submit().pk}"

    assert not is_accepted(path)
    assert not is_accepted(f"{path}&token={create_token(site.admin)}")
    assert not is_accepted(path, **token_of(add_user("outsider", Role.NONE, None)))
    assert not is_accepted("/ws?task=x", **token_of(site.admin))
    assert is_accepted(path, **token_of(add_user("viewer", Role.VIEWER, None)))


@pytest.mark.parametrize(
    ("origin", "accepted"),
    [("http://localhost:1", True), ("http://localhost:2", False), ("null", False)],
)
def test_a_session_counts_only_from_our_own_pages(site, origin, accepted):
    browser = Client()
    browser.force_login(site.admin)
    cookie = browser.cookies.output(attrs=[], header="").strip()

    assert is_accepted("/ws", cookie=cookie, origin=origin) == accepted

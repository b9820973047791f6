import asyncio

import pytest
from asgiref.sync import sync_to_async

from agents.accounts.actions.passwords import change_password
from agents.accounts.actions.tokens import issue_token, revoke_token
from agents.accounts.actions.users import change_access
from agents.live import hub
from agents.live.identity import identify
from tests.agents.live.test_socket import socket
from tests.agents.web.pages import signed_in
from tests.support.server import PASSWORD

NEW = "another long password"


def cookie_of(browser):
    return browser.cookies.output(attrs=[], header="").strip()


def user_of(**headers):
    caller = identify({"headers": [(k.encode(), v.encode()) for k, v in headers.items()]})
    return caller and caller[0]


def test_each_end_of_access_closes_an_idle_socket_unprompted(
    transactional_db, admin, developer, monkeypatch
):
    monkeypatch.setattr(hub, "_POLL_SECONDS", 3600)

    def closes(headers, end):
        async def listen():
            async with socket("/ws", headers) as opened, socket("/ws", bystander) as other:
                assert opened.accepted
                assert await opened.receive_nothing(0.05)
                await sync_to_async(end)()
                closing = await opened.receive_output(10)
                assert await other.receive_nothing(0.05)
                return closing == {"type": "websocket.close", "code": 4403}

        return asyncio.run(listen())

    def token_of(user):
        return {"authorization": f"Bearer {issue_token(user, by=user, read_only=True)[1]}"}

    def session():
        developer.refresh_from_db()
        return {"cookie": cookie_of(signed_in(developer))}

    bystander, browser, admins = token_of(admin), signed_in(developer), signed_in(admin)
    reset = {"password1": PASSWORD, "password2": PASSWORD, "usable_password": "true"}

    assert closes(token_of(developer), lambda: revoke_token(admin, developer.api_tokens.get().pk))
    assert closes({"cookie": cookie_of(browser)}, lambda: browser.post("/logout/"))
    assert closes(session(), lambda: change_password(developer, PASSWORD, NEW))
    assert closes(
        session(), lambda: admins.post(f"/admin/auth/user/{developer.pk}/password/", reset)
    )
    assert closes(token_of(developer), lambda: change_access(admin, developer.pk, is_active=False))


def test_an_idle_socket_closes_when_its_token_expires(transactional_db, developer, monkeypatch):
    monkeypatch.setattr(hub, "_POLL_SECONDS", 0.05)
    token, secret = issue_token(developer, by=developer)

    async def listen():
        async with socket("/ws", {"authorization": f"Bearer {secret}"}) as opened:
            await developer.api_tokens.aupdate(expires=token.created)
            return await opened.receive_output(10)

    assert asyncio.run(listen()) == {"type": "websocket.close", "code": 4403}


def test_an_unknown_host_is_refused_even_with_a_token(developer):
    authorization = f"Token {issue_token(developer, by=developer)[1]}"
    assert user_of(host="localhost", authorization=authorization) == developer
    assert user_of(host="other.example", authorization=authorization) is None


@pytest.mark.parametrize(
    ("origin", "accepted"),
    [("https://daedalus.example", True), ("http://localhost:1", False), ("https://x.y", False)],
)
def test_behind_tls_only_the_public_origin_may_use_a_session(developer, settings, origin, accepted):
    settings.CSRF_TRUSTED_ORIGINS, settings.SECURE_SSL_REDIRECT = [settings.PUBLIC_URL], True
    user = user_of(host="localhost:1", origin=origin, cookie=cookie_of(signed_in(developer)))
    assert (user == developer) == accepted

"""The real bot and client library against the stand-in, one round at a time, in this process."""

import ssl

import httpx
import pytest
from asgiref.sync import async_to_sync, sync_to_async

from agents.features.telegram.actions import issue_link_code
from agents.features.telegram.bot import outbox, pastes
from agents.features.telegram.bot.client import connected
from agents.features.telegram.bot.main import Bot
from agents.features.telegram.queries import bot_address
from agents.models import Role
from tests.support.rows import a_user
from tests.support.telegram_server import TelegramServer

_NO_CERTIFICATES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


@async_to_sync
async def _round(hear, send, confirm):
    async with connected(bot_address()) as client:
        bot, pauses = Bot(client), {}
        while hear and await bot.poll(0) and confirm:
            pass
        for chat in sorted(await sync_to_async(outbox.collect)(client.id)) if send else ():
            pauses[chat] = await bot.send_due(chat)
    return pauses


class Phones:
    """Each round is a new bot, so that nothing but the database outlives it."""

    def __init__(self, telegram, environment):
        self.telegram, self.environment = telegram, environment
        self._next_id = 11

    def round(self, *, hear=True, send=True, confirm=True):
        """Returns the messages that arrived."""
        before = len(self.telegram.sent)
        self.pauses = _round(hear, send, confirm)
        return self.telegram.sent[before:]

    def unlinked(self):
        self._next_id += 1
        self.environment["TELEGRAM_ALLOWED_USER_IDS"] += f" {self._next_id}"
        return Phone(self, self._next_id)

    def linked(self, user):
        phone = self.unlinked()
        phone.user = user
        assert "Linked" in phone.says(f"/start {issue_link_code(user).code}")
        return phone

    def of(self, name, role=Role.DEVELOPER):
        return self.linked(a_user(name, role))


class Phone:
    def __init__(self, phones, number):
        self.phones, self.id = phones, number

    def news(self):
        return [sent for sent in self.phones.round() if sent.chat == self.id]

    def says(self, text, **options):
        """Returns what the bot then sends to this phone, as one text."""
        self.phones.telegram.write(self.id, text, **options)
        return "\n".join(sent.text for sent in self.news())

    def presses(self, sent, button):
        self.phones.telegram.press(sent, button)
        return "\n".join(sent.text for sent in self.news())

    @property
    def last(self):
        return self.phones.telegram.sent_to(self.id)[-1]


@pytest.fixture
def telegram():
    with TelegramServer() as server:
        yield server


@pytest.fixture
def phones(db, settings, tmp_path, telegram, monkeypatch):
    # Loading the system's certificates for each round would be most of these tests' time.
    monkeypatch.setattr(
        httpx._transports.default, "create_ssl_context", lambda **options: _NO_CERTIFICATES
    )
    monkeypatch.setattr(pastes, "WAIT_SECONDS", 0)
    environment = telegram.environment()
    settings.DAEDALUS_HOME = tmp_path / "home"
    settings.READ_ENVIRONMENT = environment.copy
    return Phones(telegram, environment)


@pytest.fixture
def phone(phones):
    """A developer's."""
    return phones.of("developer")


@pytest.fixture
def target(phones, repository):
    phones.environment["TARGET_REPO_PATH"] = str(repository)

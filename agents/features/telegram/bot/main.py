"""The bot's process: one loop polls for updates, and another starts a sender for each chat."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from functools import partial

from asgiref.sync import sync_to_async
from telegram import Update

from agents.engine.locks import locked_database
from agents.engine.messaging import wake
from agents.faults import Fault
from agents.features.telegram.bot import inbox, outbox, pastes
from agents.features.telegram.bot.client import Client, connected
from agents.features.telegram.bot.commands import MENU
from agents.features.telegram.bot.downloads import download
from agents.features.telegram.models import TelegramBot
from agents.features.telegram.queries import BotAddress, bot_address

logger = logging.getLogger(__name__)

POLL_SECONDS = 25
_RESCAN_SECONDS = 30
_BETWEEN_ROUNDS_SECONDS = 0.2  # A busy task changes many times a second.
_SHORTEST_IDLE_POLL_SECONDS = 1  # Some servers do not hold a poll.
_OFFSET_SECONDS = 24 * 3600  # After a week of silence, ids restart: an old offset would drop them.
_PRUNE_SECONDS = 3600


class Bot:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._offset: int | None = None
        self._last_update_at = 0.0
        self._senders: dict[int, asyncio.Task[None]] = {}
        self._changed: set[int] | None = None  # The tasks to look at. None is all of them.
        self._woken = asyncio.Event()

    async def poll(self, seconds: int = POLL_SECONDS) -> bool:
        """Poll once. The next poll confirms these updates, after their effects are stored."""
        if time.time() - self._last_update_at > _OFFSET_SECONDS:
            self._offset = None
        polled = list(await self._client.updates(self._offset, seconds))
        updates = list(filter(inbox.is_allowed, polled))
        while updates:
            parts = pastes.parts_of_first(updates)
            if pastes.may_continue(parts[-1]):
                # Left unconfirmed meanwhile, so that a kill loses no part.
                await asyncio.sleep(pastes.WAIT_SECONDS)
                again = await self._client.updates(parts[0].update_id, 0)
                later = [update for update in again if update.update_id > polled[-1].update_id]
                polled += later
                updates += filter(inbox.is_allowed, later)
                if pastes.parts_of_first(updates) != parts:
                    continue
            await self._receive(parts)
            updates = [update for update in updates if update not in parts]
        if polled:
            self._offset, self._last_update_at = polled[-1].update_id + 1, time.time()
        return bool(polled)

    async def send_due(self, chat_id: int) -> float | None:
        """Send all that is due in one chat. Returns the seconds until the next is due."""
        take = sync_to_async(partial(outbox.take, self._client.id, chat_id))
        while isinstance(outgoing := await take(), outbox.Outgoing):
            message = outgoing.message
            try:
                if message.state == message.State.OUTDATED:
                    await self._client.remove_buttons(message)
                    await sync_to_async(outbox.record_buttons_removed)(message)
                else:
                    message_id = await self._send(outgoing)
                    await sync_to_async(outbox.record_sent)(message, message_id)
            except Fault as problem:
                await sync_to_async(outbox.record_problem)(message, problem)
        return outgoing

    async def serve(self, while_true: Callable[[], bool]) -> None:
        loop = asyncio.get_running_loop()
        with closing(wake.Listener(wake.EVENTS)) as changes:
            loop.add_reader(changes, lambda: self._wake(changes.wait(0)))
            background = [
                asyncio.create_task(_repeat(self._dispatch)),
                asyncio.create_task(_repeat(_prune)),
            ]
            try:
                await _repeat(self._poll_with_pause, while_true)
            finally:
                loop.remove_reader(changes)
                for task in (*background, *self._senders.values()):
                    task.cancel()

    async def _poll_with_pause(self) -> None:
        began, offset = time.monotonic(), self._offset
        await self.poll()
        if self._offset == offset:
            await asyncio.sleep(began + _SHORTEST_IDLE_POLL_SECONDS - time.monotonic())

    async def _receive(self, parts: list[Update]) -> None:
        downloads = await download(self._client, parts)
        toast = await sync_to_async(inbox.receive)(self._client.id, *parts, downloads=downloads)
        self._wake(None)
        if toast and parts[0].callback_query:
            await self._client.acknowledge(parts[0].callback_query, toast)

    async def _send(self, outgoing: outbox.Outgoing) -> int | None:
        try:
            return await self._client.send(outgoing.message, outgoing.file)
        except Fault as problem:
            if instead := outbox.instead_of_diff(outgoing.message, problem):
                return await self._client.send(instead, None)
            raise

    def _wake(self, task_ids: set[int] | None) -> None:
        if task_ids is None or wake.ANYTHING in task_ids:
            self._changed = None
        elif self._changed is not None:
            self._changed |= task_ids
        self._woken.set()

    async def _dispatch(self) -> None:
        self._woken.clear()
        changed, self._changed = self._changed, set()
        try:
            chats = await sync_to_async(outbox.collect)(self._client.id, changed)
        except Exception:
            self._changed = None
            raise
        for chat_id in chats - self._senders.keys():
            self._senders[chat_id] = asyncio.create_task(self._send_until_empty(chat_id))
        try:
            await asyncio.wait_for(self._woken.wait(), _RESCAN_SECONDS)
        except TimeoutError:
            self._changed = None

    async def _send_until_empty(self, chat_id: int) -> None:
        try:
            while pause := await self.send_due(chat_id):
                await asyncio.sleep(pause)
        except Exception as error:
            _log_error(error)
            await asyncio.sleep(_RESCAN_SECONDS)
        del self._senders[chat_id]
        self._wake(set())  # A message may have been queued just as this sender ended.


async def run() -> None:
    """Run the bot until cancelled. It waits out outages, and picks up changed settings."""
    await _repeat(_connect_and_serve)


async def _connect_and_serve() -> None:
    address = bot_address()
    async with connected(address) as client:
        await sync_to_async(_remember)(client)
        await client.offer_menu({name: text.capitalize() for name, text in MENU.items()})
        logger.info("Telegram: connected as @%s", client.username)
        await Bot(client).serve(partial(_is_current, address))


def _is_current(address: BotAddress) -> bool:
    with suppress(Fault):
        return bot_address() == address
    return False


@locked_database()
def _remember(client: Client) -> None:
    TelegramBot.objects.all().delete()
    TelegramBot.objects.create(id=client.id, username=client.username)


async def _prune() -> None:
    await sync_to_async(outbox.prune)()
    await asyncio.sleep(_PRUNE_SECONDS)


async def _repeat(
    work: Callable[[], Awaitable[object]], while_true: Callable[[], bool] = lambda: True
) -> None:
    """Repeat `work`, backing off while it fails. A lasting problem is logged once."""
    failures, last_problem = 0, ""
    while while_true():
        try:
            await work()
        except Exception as error:
            if repr(error) != last_problem:
                _log_error(error)
            pause = outbox.pause_after(error, failures)
            failures, last_problem = failures + 1, repr(error)
        else:
            pause, failures, last_problem = _BETWEEN_ROUNDS_SECONDS, 0, ""
        await asyncio.sleep(pause)


def _log_error(error: Exception) -> None:
    if isinstance(error, Fault):
        logger.warning("%s", error)
    else:
        logger.error("The Telegram bot met an error, and will try again", exc_info=error)

"""Closes any socket at the moment that its token, session or user stops being valid."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from channels.db import database_sync_to_async
from channels.middleware import BaseMiddleware

from agents.actions.sockets import ACCESS
from agents.live.hub import Hub
from agents.live.identity import REFUSED, socket_user

Message = dict[str, Any]
Send = Callable[[Message], Awaitable[None]]

_access_hub = Hub(ACCESS)


class CloseWhenAccessEnds(BaseMiddleware):
    """A consumer asks who is there before each send. This asks while it has nothing to send."""

    async def __call__(self, scope: Message, receive: Any, send: Send) -> None:
        is_closed = False

        async def send_until_closed(message: Message) -> None:
            nonlocal is_closed
            if not is_closed:
                is_closed = message["type"] == "websocket.close"
                await send(message)

        with _access_hub.watch(None) as changed:
            watcher = asyncio.create_task(_close_once_unknown(scope, changed, send_until_closed))
            try:
                await self.inner(scope, receive, send_until_closed)
            finally:
                watcher.cancel()


async def _close_once_unknown(scope: Message, changed: asyncio.Event, send: Send) -> None:
    while await changed.wait():
        changed.clear()
        if await database_sync_to_async(socket_user)(scope) is None:
            await send({"type": "websocket.close", "code": REFUSED})
            return

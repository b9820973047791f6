"""What the sockets share. They only send, and ask who is listening before each read."""

import asyncio
import logging
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from channels.generic.websocket import AsyncJsonWebsocketConsumer
from django.contrib.auth.models import User

from agents.live.identity import REFUSED, socket_user
from agents.refusals import Forbidden, Refusal

logger = logging.getLogger(__name__)

_UNPROMPTED_LOOK_SECONDS = 5
_BROKEN = 4500


class StreamingConsumer(AsyncJsonWebsocketConsumer):
    _streams: tuple[asyncio.Task[None], ...] = ()

    async def serve(self, *streams: Coroutine[None, None, None]) -> None:
        await self.accept()
        self._streams = tuple(asyncio.create_task(self._guarded(each)) for each in streams)

    async def refuse(self) -> None:
        await self.close(REFUSED)

    async def receive(self, *args: Any, **kwargs: Any) -> None:
        """Clients have nothing to say."""

    async def disconnect(self, code: int) -> None:
        for stream in self._streams:
            stream.cancel()

    def caller(self) -> User:
        if user := socket_user(self.scope):
            return user
        raise Forbidden

    async def _guarded(self, stream: Coroutine[None, None, None]) -> None:
        try:
            await stream
        except Refusal:
            await self.refuse()
        except Exception:
            logger.exception("A socket failed")
            await self.close(_BROKEN)  # The client reconnects, where silence would strand it.


async def next_look(changed: asyncio.Event) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(_UNPROMPTED_LOOK_SECONDS):
            await changed.wait()

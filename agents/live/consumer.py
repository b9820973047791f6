"""/ws: replays a task's timeline, then streams it. The database is the only source."""

import asyncio
import logging
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncJsonWebsocketConsumer
from django.contrib.auth.models import User
from django.http import QueryDict
from rest_framework.exceptions import ValidationError

from agents.api.requests import TaskQuery, parsed
from agents.live.hub import drafts_hub, events_hub
from agents.live.identity import socket_user
from agents.queries.access import get_task
from agents.queries.status import events_after, latest_task, task_status
from agents.queries.usage import draft_of
from agents.refusals import Forbidden, Refusal

logger = logging.getLogger(__name__)

_UNPROMPTED_LOOK_SECONDS = 5
_REFUSED = 4403
_BROKEN = 4500


class TaskConsumer(AsyncJsonWebsocketConsumer):
    """Without `task`, it follows whichever task is the caller's latest.

    With `drafts=1` it also sends replies while they are written, which older clients do not expect.
    """

    _streams: tuple[asyncio.Task[None], ...] = ()
    _followed: int | None = None
    _status: dict[str, Any] | None = None

    async def connect(self) -> None:
        try:
            asked = QueryDict(self.scope["query_string"])
            query = parsed(TaskQuery, asked)
            self._named: int | None = query.get("task")
            self._seq: int = query.get("after", 0)
            first = await self._news()
        except (Refusal, ValidationError):
            await self.close(_REFUSED)
            return
        await self.accept()
        streams = [self._stream(first)]
        if asked.get("drafts") == "1":
            streams.append(self._stream_drafts())
        self._streams = tuple(asyncio.create_task(self._guarded(each)) for each in streams)

    async def receive(self, *args: Any, **kwargs: Any) -> None:
        """Clients have nothing to say."""

    async def disconnect(self, code: int) -> None:
        for stream in self._streams:
            stream.cancel()

    async def _stream(self, news: list[dict[str, Any]]) -> None:
        with events_hub.watch(self._named) as changed:
            changed.set()  # Something may have happened since the first read.
            while True:
                for message in news:
                    await self.send_json(message)
                if self._caught_up:
                    await _next_look(changed)
                changed.clear()
                news = await self._news()

    async def _stream_drafts(self) -> None:
        sent = None
        with drafts_hub.watch(self._named) as changed:
            while True:
                changed.clear()
                if (draft := await self._draft()) != sent:
                    await self.send_json(
                        {"type": "draft", "task_id": self._followed, "draft": draft}
                    )
                    sent = draft
                await _next_look(changed)

    async def _guarded(self, stream: Coroutine[None, None, None]) -> None:
        try:
            await stream
        except Refusal:
            await self.close(_REFUSED)
        except Exception:
            logger.exception("A socket failed")
            await self.close(_BROKEN)  # The client reconnects, where silence would strand it.

    def _user(self) -> User:
        if user := socket_user(self.scope):
            return user
        raise Forbidden

    @database_sync_to_async
    def _draft(self) -> dict[str, Any] | None:
        return draft_of(get_task(self._user(), self._followed).pk) if self._followed else None

    @database_sync_to_async
    def _news(self) -> list[dict[str, Any]]:
        user = self._user()
        self._caught_up = True
        task = latest_task(user) if self._named is None else get_task(user, self._named)
        if task is None:
            return []
        if self._followed not in (None, task.pk):
            self._seq = 0
        self._followed = task.pk
        news = [
            {"type": "log", "task_id": task.pk, **event}
            for event in events_after(task.pk, self._seq)
        ]
        self._seq = news[-1]["seq"] if news else self._seq
        self._caught_up = self._seq >= task.last_seq
        if self._caught_up and (status := task_status(task)) != self._status:
            self._status = status
            news.append({"type": "status", **status})
        return news


async def _next_look(changed: asyncio.Event) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(_UNPROMPTED_LOOK_SECONDS):
            await changed.wait()

"""The WebSocket consumers. They only send the messages that the hub prepares for them."""

import asyncio
from typing import Any

from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncWebsocketConsumer
from django.db import OperationalError
from django.http import QueryDict
from rest_framework import serializers
from rest_framework.exceptions import ValidationError

from agents.api.requests import TaskQuery, parsed_query
from agents.live.hub import hub
from agents.live.identity import REFUSED
from agents.live.inboxes import InboxWatcher
from agents.live.timelines import TaskWatcher
from agents.live.watchers import Watcher
from agents.refusals import Refusal

_FLAGS = {"drafts": "draft", "output": "output"}  # Query flags, and the message type of each.


class NoSuchRoute(AsyncWebsocketConsumer):
    channel_layer_alias = None

    async def connect(self) -> None:
        await self.close()


class _SendingConsumer(AsyncWebsocketConsumer):
    channel_layer_alias = None  # The hub listens on one channel for all sockets.
    _sending: asyncio.Task[None] | None = None

    def watcher(self) -> Watcher:
        raise NotImplementedError

    async def __call__(self, *arguments: Any) -> None:
        try:
            await super().__call__(*arguments)
        finally:
            if self._sending:
                self._sending.cancel()

    async def connect(self) -> None:
        try:
            watcher = self.watcher()
            await database_sync_to_async(watcher.check)()
        except (Refusal, ValidationError):
            await self.close(REFUSED)
            return
        except OperationalError:  # Every open page tries again and again, so this is not logged.
            await self.close()
            return
        await self.accept()
        self._sending = asyncio.create_task(self._keep_sending(watcher))

    async def _keep_sending(self, watcher: Watcher) -> None:
        with hub.serving(watcher):
            while isinstance(parcel := await watcher.outbox.get(), list):
                for text in parcel:
                    await self.send(text)
                hub.has_sent(watcher)
        await self.close(parcel)


class _SocketQuery(TaskQuery):
    tail = serializers.IntegerField(required=False, min_value=1, max_value=10**9)


class TaskConsumer(_SendingConsumer):
    """/ws: replays a task's timeline, then streams it. Without `task`, the caller's latest.

    With `drafts=1` and `output=1` it also sends replies and commands' output while they are
    written, which older clients do not expect. With `tail=N`, a client that is further behind
    than N lines gets only the last N.
    """

    def watcher(self) -> Watcher:
        asked = QueryDict(self.scope["query_string"])
        query = parsed_query(_SocketQuery, asked)
        return TaskWatcher(
            self.scope,
            named=query.get("task"),
            after=query.get("after", 0),
            tail=query.get("tail"),
            transient={kind for flag, kind in _FLAGS.items() if asked.get(flag) == "1"},
        )


class InboxConsumer(_SendingConsumer):
    """/ws/inbox: how many tasks need the caller, and when their list has changed."""

    def watcher(self) -> Watcher:
        return InboxWatcher(self.scope)

"""/ws: replays a task's timeline, then streams it. The database is the only source."""

from collections.abc import Callable
from typing import Any

from channels.db import database_sync_to_async
from django.http import QueryDict
from rest_framework import serializers
from rest_framework.exceptions import ValidationError

from agents.api.requests import TaskQuery, parsed
from agents.live.hub import drafts_hub, events_hub
from agents.live.streaming import StreamingConsumer, next_look
from agents.queries.access import get_task
from agents.queries.activity import output_of, work_in
from agents.queries.status import events_after, latest_task, task_status
from agents.queries.usage import draft_of
from agents.refusals import Refusal

_Reader = Callable[[int], dict[str, Any] | None]

# What passes without a trace in the timeline: the flag that asks for it, its type, its source.
_FLEETING: list[tuple[str, str, _Reader]] = [
    ("drafts", "draft", draft_of),
    ("output", "output", output_of),
]


class _SocketQuery(TaskQuery):
    tail = serializers.IntegerField(required=False, min_value=1, max_value=10**9)


class TaskConsumer(StreamingConsumer):
    """Without `task`, it follows whichever task is the caller's latest.

    With `drafts=1` and `output=1` it also sends replies and commands' output while they are
    written, which older clients do not expect. With `tail=N`, a client that is further behind
    than N lines gets only the last N.
    """

    _followed: int | None = None
    _status: dict[str, Any] | None = None

    async def connect(self) -> None:
        try:
            asked = QueryDict(self.scope["query_string"])
            query = parsed(_SocketQuery, asked)
            self._named: int | None = query.get("task")
            self._seq: int = query.get("after", 0)
            self._tail: int | None = query.get("tail")
            first = await self._news()
        except (Refusal, ValidationError):
            await self.refuse()
            return
        readers = {kind: read for flag, kind, read in _FLEETING if asked.get(flag) == "1"}
        await self.serve(
            self._stream(first), *([self._stream_fleeting(readers)] if readers else [])
        )

    async def _stream(self, news: list[dict[str, Any]]) -> None:
        with events_hub.watch(self._named) as changed:
            changed.set()  # Something may have happened since the first read.
            while True:
                for message in news:
                    await self.send_json(message)
                if self._caught_up:
                    await next_look(changed)
                changed.clear()
                news = await self._news()

    async def _stream_fleeting(self, readers: dict[str, _Reader]) -> None:
        sent: dict[str, Any] = {}
        with drafts_hub.watch(self._named) as changed:
            while True:
                changed.clear()
                for kind, now in (await self._fleeting(readers)).items():
                    if now != sent.get(kind):
                        await self.send_json({"type": kind, "task_id": self._followed, kind: now})
                        sent[kind] = now
                await next_look(changed)

    @database_sync_to_async
    def _fleeting(self, readers: dict[str, _Reader]) -> dict[str, Any]:
        if self._followed is None:
            return {}
        task = get_task(self.caller(), self._followed)
        return {kind: read(task.pk) for kind, read in readers.items()}

    @database_sync_to_async
    def _news(self) -> list[dict[str, Any]]:
        user = self.caller()
        self._caught_up = True
        task = latest_task(user) if self._named is None else get_task(user, self._named)
        if task is None:
            return []
        if self._followed not in (None, task.pk):
            self._seq = 0
        self._followed = task.pk
        if self._tail:
            self._seq = max(self._seq, task.last_seq - self._tail)
        news = [
            {"type": "log", "task_id": task.pk, **event}
            for event in events_after(task.pk, self._seq)
        ]
        self._seq = news[-1]["seq"] if news else self._seq
        self._caught_up = self._seq >= task.last_seq
        if self._caught_up:
            status = task_status(task) | {"working": str(work_in(task) or "") or None}
            if status != self._status:
                self._status = status
                news.append({"type": "status", **status})
        return news

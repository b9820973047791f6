"""/ws/inbox: how many tasks need the caller, and when their list has changed."""

import asyncio
from typing import Any

from channels.db import database_sync_to_async

from agents.live.hub import events_hub
from agents.live.streaming import StreamingConsumer, next_look
from agents.queries.overview import last_change, tasks_needing
from agents.refusals import Refusal

_SECONDS_BETWEEN = 1.0  # Every line of every task's timeline wakes it.


class InboxConsumer(StreamingConsumer):
    async def connect(self) -> None:
        try:
            first = await self._inbox()
        except Refusal:
            await self.refuse()
            return
        await self.serve(self._stream(first))

    async def _stream(self, inbox: dict[str, Any]) -> None:
        sent = None
        with events_hub.watch(None) as changed:
            changed.set()  # Something may have happened since the first read.
            while True:
                if inbox != sent:
                    await self.send_json({"type": "inbox", **inbox})
                    sent = inbox
                await asyncio.sleep(_SECONDS_BETWEEN)
                await next_look(changed)
                changed.clear()
                inbox = await self._inbox()

    @database_sync_to_async
    def _inbox(self) -> dict[str, Any]:
        user = self.caller()
        return {"needs_you": tasks_needing(user).count(), "changed": last_change(user)}

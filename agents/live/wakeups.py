"""Brings wake-ups into the web process's event loop: by the channel layer, or by pipes."""

import asyncio
from collections.abc import Callable, Collection
from contextlib import ExitStack, closing, suppress
from typing import Any

from channels.layers import get_channel_layer

from agents.engine.messaging import wake

Callback = Callable[[str, Collection[int]], None]  # Called with a topic and its subjects.

_RETRY_SECONDS = 0.5


async def listen(topics: Collection[str], callback: Callback) -> None:
    """Relay wake-ups until cancelled. If some may be lost, relay the subject wake.ANYTHING."""
    if (layer := get_channel_layer()) is None:
        await _listen_to_pipes(topics, callback)
    else:
        await _listen_to_layer(layer, topics, callback)


async def _listen_to_pipes(topics: Collection[str], callback: Callback) -> None:
    loop = asyncio.get_running_loop()

    def read(topic: str, listener: wake.Listener) -> None:
        callback(topic, listener.wait(0))

    with ExitStack() as listeners:
        for topic in topics:
            listener = listeners.enter_context(closing(wake.Listener(topic)))
            loop.add_reader(listener, read, topic, listener)
            listeners.callback(loop.remove_reader, listener)
        await loop.create_future()


async def _listen_to_layer(layer: Any, topics: Collection[str], callback: Callback) -> None:
    from agents.engine.messaging.redis_link import ERRORS, link

    while True:
        if link().is_up():
            try:
                await _relay(layer, topics, callback)
            except ERRORS as error:
                link().report(error)
            finally:
                with suppress(*ERRORS):
                    await layer.flush()
        callback(wake.EVENTS, [wake.ANYTHING])
        await asyncio.sleep(_RETRY_SECONDS)


async def _relay(layer: Any, topics: Collection[str], callback: Callback) -> None:
    from agents.engine.messaging.redis_wake import subject_of
    from agents.live.layer import LOST

    channel = await layer.new_channel()
    for topic in topics:
        await layer.group_add(topic, channel)
    callback(wake.EVENTS, [wake.ANYTHING])
    while True:
        with suppress(ValueError, TypeError, KeyError):  # Ignore malformed messages.
            message = await layer.receive(channel)
            if message["type"] == LOST:
                raise ConnectionError(message["error"])
            callback(message["type"], [subject_of(message)])

"""A channels-redis pub/sub layer that sleeps while idle and reports a lost connection.

As it comes, it polls ten times a second, and in an outage logs a traceback each second.
"""

from typing import Any

from channels_redis.pubsub import RedisPubSubChannelLayer, RedisSingleShardConnection

from agents.engine.messaging.redis_link import ERRORS

LOST = "connection.lost"  # A channel's last message. The listener must then flush and resubscribe.
_LONGEST_READ_SECONDS = 3600


class ChannelLayer(RedisPubSubChannelLayer):
    def _get_layer(self) -> Any:
        layer = super()._get_layer()
        if not isinstance(layer._shards[0], _Shard):
            layer._shards = [_Shard(shard.host, layer) for shard in layer._shards]
        return layer


class _Shard(RedisSingleShardConnection):
    async def _do_receiving(self) -> None:
        async with self._lock:  # Held until the first subscription has connected, or failed to.
            if self._pubsub.connection is None:
                return
        try:
            while True:
                message = await self._pubsub.get_message(
                    ignore_subscribe_messages=True, timeout=_LONGEST_READ_SECONDS
                )
                self._receive_message(message)
        except ERRORS as error:
            news = self.channel_layer.channel_layer.serialize({"type": LOST, "error": str(error)})
            for queue in self.channel_layer.channels.values():
                queue.put_nowait(news)

from channels.generic.websocket import AsyncWebsocketConsumer
from django.urls import re_path

from agents.live.consumer import TaskConsumer
from agents.live.inbox import InboxConsumer


class NoSuchRoute(AsyncWebsocketConsumer):
    async def connect(self) -> None:
        await self.close()


urlpatterns = [
    re_path(r"^ws/?$", TaskConsumer.as_asgi()),
    re_path(r"^ws/inbox/?$", InboxConsumer.as_asgi()),
    re_path("", NoSuchRoute.as_asgi()),
]

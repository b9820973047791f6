import os

import django
from asgiref.sync import sync_to_async
from channels.routing import ProtocolTypeRouter, URLRouter
from django.core.handlers.asgi import ASGIHandler
from django.http import HttpRequest
from django.http.response import HttpResponseBase


class OneThreadHandler(ASGIHandler):
    """Runs a request's middleware and view in one call on its thread, as under WSGI.

    Django's own changes threads for each middleware, and on a busy machine each change is a wait.
    """

    def load_middleware(self, is_async: bool = False) -> None:
        super().load_middleware(is_async=False)

    async def get_response_async(self, request: HttpRequest) -> HttpResponseBase:
        return await sync_to_async(self.get_response)(request)


os.environ.setdefault("DJANGO_SETTINGS_MODULE", "daedalus_site.settings")
django.setup(set_prefix=False)

# This needs Django set up.
from agents.live.urls import urlpatterns  # noqa: E402

application = ProtocolTypeRouter({"http": OneThreadHandler(), "websocket": URLRouter(urlpatterns)})

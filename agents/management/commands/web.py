from argparse import SUPPRESS, ArgumentParser
from typing import Any

from django.conf import settings
from django.db import connection
from django.urls import reverse
from django.utils.module_loading import import_string

from agents.actions.registry import register_target
from agents.engine.database.sharing import share_connections
from agents.engine.workers.shutdown import end_with_parent
from agents.management.address import Address, add_address_arguments, startup_message
from agents.management.base import DaedalusCommand
from agents.management.host_check import check_host
from agents.start_up import without_collecting

_CONNECTIONS = 10


class Command(DaedalusCommand):
    help = "Run the web process alone: pages, admin, API and WebSocket."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_address_arguments(parser)
        parser.add_argument("--parent", type=int, help=SUPPRESS)

    def handle(self, *, host: str, port: int, parent: int | None, **options: Any) -> None:
        # Importing daphne installs Twisted's reactor, which no other command should get.
        from daphne.endpoints import build_endpoint_description_strings

        from agents.management.http_server import BoundedServer

        address = Address(host, port)
        with address.claimed():
            if parent:
                end_with_parent(parent)
            else:  # Otherwise `up` has done all this.
                check_host(serves_pages=True)
                register_target()
                self.stdout.write(startup_message(address))
                self.stdout.flush()
            connection.close()
            share_connections(_CONNECTIONS)
            settings.ALLOWED_HOSTS.append(f"[{host}]" if ":" in host else host)
            settings.PUBLIC_URL = settings.DAEDALUS_URL or address.url
            BoundedServer(
                _loaded_application(),
                endpoints=build_endpoint_description_strings(host=host, port=port),
                verbosity=0,
            ).run()


def _loaded_application() -> Any:
    """With every view imported and frozen, or each full collection would pause all requests."""
    with without_collecting():
        application = import_string(settings.ASGI_APPLICATION)
        reverse("home")
    return application

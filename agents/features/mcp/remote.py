"""Connecting to a remote server, for a task or for an admin who tries it."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from agents.features.mcp.models import McpServer
from agents.known_secrets import known_secrets
from agents.text.cleaning import storable

if TYPE_CHECKING:
    from agents.features.mcp.client.connection import Connection


def connect(
    server: McpServer, seconds: float, cancelled: Callable[[], bool] = lambda: False
) -> "Connection":
    # Imported late, so that only a process that uses a server pays for the SDK.
    from agents.features.mcp.client.connection import Connection
    from agents.features.mcp.client.transports import over_http

    transport = partial(over_http, *server.endpoint(server.token()))
    secrets = known_secrets()  # Read anew, since the token may be newer than a running step.
    return Connection(transport, lambda text: secrets.masked(storable(text)), seconds, cancelled)

"""Starts a client command: on the server that the settings name, or else on this installation."""

import os
from collections.abc import Callable, Mapping, Sequence

from agents.client.arguments import parse
from agents.client.commands import run
from agents.client.console import Console
from agents.client.exits import Exit, Failure
from agents.client.remote import HttpTransport
from agents.client.transport import Transport

_SERVER, _TOKEN = "DAEDALUS_SERVER", "DAEDALUS_TOKEN"


def run_client(name: str, arguments: Sequence[str], set_up_django: Callable[[], None]) -> int:
    options = parse(name, arguments)
    console = Console(as_json=options.json, may_ask=not getattr(options, "no_input", False))

    def connect() -> Transport:
        server, token = _server_and_token()
        console.hide(token)
        if server and options.user:
            raise Failure(f"{_TOKEN} says who you are: leave out --user.", Exit.USAGE)
        if server:
            return HttpTransport(server, token)
        set_up_django()
        from agents.management.in_process import InProcessTransport

        return InProcessTransport(options.user, console.note)

    return run(name, options, console, connect)


def _server_and_token() -> tuple[str, str]:
    """Both, or neither."""
    server, token = _named_in(os.environ)
    if not (server and token):
        from daedalus_site import env  # Slow to import.

        server, token = _named_in(env.read_environment())
        # This folder may be a stranger's repository, whose .env must not draw your token to them.
        own = env.read_file(env.home_directory(os.environ) / ".env") | os.environ
        own_server, own_token = _named_in(own)
        if server and token and token == own_token and server != own_server:
            raise Failure(
                f"This folder's .env chooses {_SERVER}, but {_TOKEN} comes from elsewhere, "
                "so it is not sent: set both in one place.",
                Exit.USAGE,
            )
    if bool(server) != bool(token):
        given, missing = (_SERVER, _TOKEN) if server else (_TOKEN, _SERVER)
        raise Failure(
            f"{given} is set, but {missing} is not: set both to use a server elsewhere, "
            "or neither to use this machine's.",
            Exit.USAGE,
        )
    return server, token


def _named_in(values: Mapping[str, str]) -> tuple[str, str]:
    return values.get(_SERVER, "").strip(), values.get(_TOKEN, "").strip()

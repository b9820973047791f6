"""The address that the web process listens on, and the message that tells the operator of it."""

import errno
import ipaddress
import socket
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from urllib.parse import urlsplit

from django.conf import settings
from django.urls import reverse

from agents.accounts.actions.users import first_admin_code
from agents.adapters.sandbox.exposure import REMOTE_FIX, exposed
from agents.faults import Fault
from agents.queries.configuration import runs_unsandboxed

_EVERYWHERE = {"0.0.0.0": "127.0.0.1", "::": "::1"}


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    @property
    def url(self) -> str:
        host = _EVERYWHERE.get(self.host, self.host)
        return f"http://{f'[{host}]' if ':' in host else host}:{self.port}"

    @property
    def is_loopback(self) -> bool:
        try:
            found = socket.getaddrinfo(self.host, self.port)
        except OSError:
            return False
        return all(ipaddress.ip_address(address[0]).is_loopback for *_, address in found)

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Raise Fault unless listening here is safe and possible. Tell workers if it is public."""
        public = urlsplit(settings.DAEDALUS_URL).hostname  # A proxy can expose even loopback.
        is_remote = not self.is_loopback or public not in (None, "localhost", "127.0.0.1", "::1")
        with exposed(settings.DAEDALUS_HOME) if is_remote else nullcontext():
            if is_remote and not settings.ALLOW_UNSANDBOXED_REMOTE and runs_unsandboxed():
                raise Fault(
                    f"Commands run with no sandbox, so whoever signs in at {public or self.host} "
                    f"could take over this machine: use a sandbox, {REMOTE_FIX}"
                )
            self._require_free()
            yield

    def _require_free(self) -> None:
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            socket.create_server((self.host, self.port), family=family).close()
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                raise Fault(
                    f"Port {self.port} is already in use: end the program that has it, "
                    "or choose another with WEB_PORT or --port."
                ) from error
            raise Fault(
                f"Cannot listen on {self.host}, port {self.port} ({error.strerror}): choose an "
                "address of this machine with WEB_HOST and WEB_PORT, or --host and --port."
            ) from error


def startup_message(address: Address) -> str:
    url = settings.DAEDALUS_URL or address.url
    if code := first_admin_code():
        link = url + reverse("first_admin", args=[code])
        return f"Daedalus is running. Open this link to create the first admin:\n\n  {link}"
    return f"Daedalus is running at {url}/"


def add_address_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--host", default=settings.WEB_HOST, help="default: %(default)s")
    parser.add_argument(
        "--port", type=_port, default=settings.WEB_PORT, help="default: %(default)s"
    )


def _port(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= 65535):
        raise ArgumentTypeError(f"{text!r} is no port: give a number from 1 to 65535")
    return int(text)

"""The transport to a server elsewhere. It uses urllib, since httpx takes 0.1 s to import."""

import re
import ssl
from collections.abc import Mapping
from contextlib import suppress
from http.client import BadStatusLine, HTTPException, RemoteDisconnected
from urllib.error import URLError
from urllib.parse import urljoin, urlsplit
from urllib.request import (
    HTTPHandler,
    HTTPSHandler,
    OpenerDirector,
    ProxyHandler,
    Request,
    UnknownHandler,
)

from agents.client.exits import Exit, Failure, Unreachable
from agents.client.transport import Reply, Transport

# A POST may have to clone a repository before it can reply.
_TIMEOUT_SECONDS = {"GET": 20, "POST": 300}
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_VISIBLE_ASCII = re.compile(r"[!-~]+")


class HttpTransport(Transport):
    def __init__(self, address: str, token: str) -> None:
        self.address = _checked(address)
        if not _VISIBLE_ASCII.fullmatch(token):
            raise Failure(
                "DAEDALUS_TOKEN holds a space or a character that no token has: copy it again.",
                Exit.USAGE,
            )
        self._token = token
        # Without a handler for redirects, the token goes to this address and to no other.
        self._opener = OpenerDirector()
        for handler in (HTTPHandler(), HTTPSHandler(), UnknownHandler()):
            self._opener.add_handler(handler)
        if urlsplit(self.address).hostname not in _LOOPBACK:
            self._opener.add_handler(ProxyHandler())

    def send(self, method: str, path: str, headers: Mapping[str, str], body: bytes) -> Reply:
        headers = {**headers, "Authorization": f"Token {self._token}", "User-Agent": "daedalus"}
        request = Request(self.address + path, body or None, headers, method=method)
        try:
            with self._opener.open(request, timeout=_TIMEOUT_SECONDS[method]) as response:
                if 300 <= response.status < 400:
                    raise self._redirected(response.headers.get("Location", ""))
                return Reply(response.status, response.headers.get_content_type(), response.read())
        except (OSError, HTTPException) as error:
            raise self._explained(error) from None

    def _redirected(self, location: str) -> Failure:
        try:
            target = urlsplit(urljoin(self.address, location))
            where = f"{target.scheme}://{target.netloc}{target.path.partition('/api/')[0]}"
        except ValueError:
            where = "another address"
        return Failure(
            f"{self.address} redirects to {where}, where the token is not sent: "
            "set DAEDALUS_SERVER to the address at which Daedalus itself answers.",
            Exit.NO_SERVER,
        )

    def _explained(self, error: Exception) -> Failure:
        # urllib wraps the errors that come before the whole request is sent, and no others.
        cause = error.reason if isinstance(error, URLError) else error
        if isinstance(cause, ssl.SSLCertVerificationError):
            return Failure(
                f"The certificate of {self.address} is not trusted ({cause.verify_message}): "
                "check DAEDALUS_SERVER, or name your authority's file in SSL_CERT_FILE.",
                Exit.NO_SERVER,
            )
        if isinstance(cause, BadStatusLine) and not isinstance(cause, RemoteDisconnected):
            return not_daedalus(self.address, "it does not speak HTTP")
        why = getattr(cause, "strerror", None) or str(cause)
        return Unreachable(
            f"{self.address} does not answer ({why}): "
            "check that Daedalus runs there, and that DAEDALUS_SERVER is right.",
            may_have_arrived=cause is error,
        )


def not_daedalus(address: str, why: str) -> Unreachable:
    """A proxy, too, answers in its own words while Daedalus restarts behind it."""
    return Unreachable(
        f"{address} does not answer as Daedalus does ({why}): "
        "set DAEDALUS_SERVER to the address of its first page.",
        may_have_arrived=False,
    )


def _checked(address: str) -> str:
    """The error does not quote the address, which may hold a password."""
    with suppress(ValueError):  # From a host or a port that cannot be.
        url = urlsplit(address)
        names_host = (url.hostname or "").encode("idna") and url.port != 0
        is_plain = _VISIBLE_ASCII.fullmatch(address) and not set(address) & set("?#@")
        if url.scheme in ("http", "https") and names_host and is_plain:
            return re.sub(r"(/api(/v1)?)?/*$", "", url.geturl(), count=1)
    raise Failure(
        "DAEDALUS_SERVER is no plain address: write it as https://HOST or http://HOST:PORT.",
        Exit.USAGE,
    )

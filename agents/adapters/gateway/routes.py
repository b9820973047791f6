"""The gateway's own connections: to checked addresses, or through the operator's proxy."""

import contextlib
import socket
import ssl
from base64 import b64encode
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import httpx

from agents.adapters.gateway.addresses import Address

_TIMEOUT = httpx.Timeout(600, connect=20)


@dataclass(frozen=True)
class Route:
    """How to reach one host. Its name is not looked up again, so the answer cannot change."""

    addresses: Sequence[Address]
    trust: ssl.SSLContext
    proxy: httpx.URL | None = None


class Upstream:
    """Sends requests along a route. It follows no redirect and keeps no cookie."""

    def __init__(self, route: Route) -> None:
        self._route = route
        self._transport = httpx.HTTPTransport(verify=route.trust, proxy=route.proxy)

    def send(self, request: httpx.Request) -> httpx.Response:
        request.extensions["timeout"] = _TIMEOUT.as_dict()
        if self._route.proxy:
            return self._transport.handle_request(request)
        url = request.url
        request.extensions["sni_hostname"] = url.raw_host.decode()
        failure = httpx.ConnectError("its name has no address")
        for address in self._route.addresses:
            request.url = url.copy_with(host=str(address))
            try:
                return self._transport.handle_request(request)
            except (httpx.ConnectError, httpx.ConnectTimeout) as error:
                failure = httpx.ConnectError(str(error))
        raise failure

    def close(self) -> None:
        self._transport.close()


@contextlib.contextmanager
def tunnel(route: Route, url: httpx.URL) -> Iterator[socket.socket]:
    """A plain connection to the host and port of `url`."""
    if not route.proxy:
        with _connect(route.addresses, port_of(url)) as connection:
            connection.settimeout(None)
            yield connection
        return
    headers = {"Host": authority(url)}
    if route.proxy.userinfo:
        headers["Proxy-Authorization"] = basic(route.proxy.username, route.proxy.password)
    extensions = {"target": authority(url).encode(), "timeout": _TIMEOUT.as_dict()}
    request = httpx.Request("CONNECT", route.proxy, headers=headers, extensions=extensions)
    with httpx.HTTPTransport(verify=route.trust) as transport:
        response = transport.handle_request(request)
        if not response.is_success:
            raise httpx.ProxyError(f"the proxy answered {response.status_code}")
        connection = response.extensions["network_stream"].get_extra_info("socket")
        connection.settimeout(None)
        yield connection


def _connect(addresses: Sequence[Address], port: int) -> socket.socket:
    failure = OSError("its name has no address")
    for address in addresses:
        try:
            return socket.create_connection((str(address), port), _TIMEOUT.connect)
        except OSError as error:
            failure = error
    raise failure


def port_of(url: httpx.URL) -> int:
    return url.port or (443 if url.scheme == "https" else 80)


def authority(url: httpx.URL) -> str:
    """The host and the port, even where that is the scheme's usual one."""
    host = url.raw_host.decode()
    return f"[{host}]:{port_of(url)}" if ":" in host else f"{host}:{port_of(url)}"


def basic(user: str, password: str) -> str:
    return "Basic " + b64encode(f"{user}:{password}".encode()).decode()

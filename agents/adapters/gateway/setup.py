"""The purpose of a set-up run: public hosts, and the configured indexes with their logins."""

import contextlib
import ssl
import threading
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from ipaddress import ip_network
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import httpx

from agents.adapters.gateway.addresses import Address, AllowedHosts, resolve, why_not_public
from agents.adapters.gateway.certificates import issue
from agents.adapters.gateway.indexes import Index
from agents.adapters.gateway.purpose import Refused, Send
from agents.adapters.gateway.routes import Route, authority, port_of

# The indexes that installers use unless told otherwise. Some networks give these names to a cache.
DEFAULT_INDEXES = """
    pypi.org files.pythonhosted.org registry.npmjs.org registry.yarnpkg.com proxy.golang.org
    sum.golang.org index.crates.io static.crates.io repo.maven.apache.org repo1.maven.org
    rubygems.org index.rubygems.org
""".split()  # noqa: SIM905
_MOST_HOSTS_NOTED = 200


@dataclass(frozen=True)
class Network:
    """How the operator's own installers reach the world."""

    trust: ssl.SSLContext
    unverified: Collection[str] = ()  # Hosts, with a port or not, whose certificate may be any.
    proxies: Mapping[str, httpx.URL] = field(default_factory=dict, repr=False)  # By scheme.
    no_proxy: str = ""

    def proxy_for(self, url: httpx.URL, addresses: Sequence[Address]) -> httpx.URL | None:
        if proxy_bypass_environment(authority(url), {"no": self.no_proxy}):
            return None
        for entry in ("127.0.0.0/8", "::1", *self.no_proxy.split(",")):
            with contextlib.suppress(ValueError):
                if any(each in ip_network(entry.strip(), strict=False) for each in addresses):
                    return None
        return self.proxies.get(url.scheme)


@dataclass
class Traffic:
    """What one set-up asked for, each by its host and port."""

    contacted: dict[str, str] = field(default_factory=dict)  # With why it failed, if it did.
    refused: dict[str, str] = field(default_factory=dict)  # With the kind of address.

    def advice(self) -> list[str]:
        return [
            *(_refusal(host, kind) for host, kind in self.refused.items()),
            *(f"The gateway could not use {host}: {why}." for host, why in self.failures.items()),
        ]

    @property
    def failures(self) -> dict[str, str]:
        return {host: why for host, why in self.contacted.items() if why}


class SetupPurpose:
    def __init__(self, indexes: Sequence[Index], allowed: Sequence[str], network: Network) -> None:
        self._private = [index for index in indexes if index.is_private]
        self._network = network
        self._allowed = AllowedHosts.parse(
            [
                *allowed,
                *(authority(index.url) for index in indexes),
                *(f"{host}:443" for host in DEFAULT_INDEXES),
            ]
        )
        hosts = {index.url.raw_host.decode() for index in self._private}
        self.certificate = issue(hosts) if hosts else None
        self._lock = threading.Lock()
        self._traffic = Traffic()

    @property
    def traffic(self) -> Traffic:
        with self._lock:
            return Traffic(dict(self._traffic.contacted), dict(self._traffic.refused))

    def route(self, url: httpx.URL) -> Route:
        host, port, network = url.raw_host.decode(), port_of(url), self._network
        addresses = resolve(host, port)
        for address in addresses:
            if (kind := why_not_public(address)) and not self._allowed.admits(host, port, address):
                self._note(self._traffic.refused, url, kind)
                raise Refused(_refusal(authority(url), kind))
        self._note(self._traffic.contacted, url, "")
        is_verified = not {host, authority(url)} & set(network.unverified)
        trust = network.trust if is_verified else httpx.create_ssl_context(verify=False)
        return Route(addresses, trust, network.proxy_for(url, addresses))

    def certificate_for(self, url: httpx.URL) -> ssl.SSLContext | None:
        has_login = any(authority(index.url) == authority(url) for index in self._private)
        return self.certificate.context if self.certificate and has_login else None

    def answer(self, request: httpx.Request, send: Send) -> httpx.Response:
        url = request.url
        for index in self._private:
            if path := index.real_path(request):
                response = index.fetch(request, path, send)
                if response.status_code == httpx.codes.UNAUTHORIZED:
                    self.failed(url, "it refused the login in the server's settings")
                return response
        return send(request)

    def failed(self, url: httpx.URL, reason: str) -> None:
        self._note(self._traffic.contacted, url, reason)

    def _note(self, notes: dict[str, str], url: httpx.URL, text: str) -> None:
        host = authority(url)
        with self._lock:
            if host in notes or len(notes) < _MOST_HOSTS_NOTED:
                notes[host] = text or notes.get(host, "")


def _refusal(host: str, kind: str) -> str:
    return (
        f"The gateway refused {host}, which is {kind}. "
        f"If set-up needs it, an admin can add {host} to SETUP_ALLOWED_HOSTS."
    )

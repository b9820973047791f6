"""Which addresses are public, and which others an admin has allowed."""

import ipaddress
import re
import socket
from collections.abc import Iterable
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network

import psutil

Address = IPv4Address | IPv6Address

# Azure's and Oracle's. The other clouds use link-local or private addresses.
_METADATA = (IPv4Network("168.63.129.16/32"), IPv4Network("192.0.0.0/24"))
_NAT64 = IPv6Network("64:ff9b::/96")
_GLOBAL_UNICAST = IPv6Network("2000::/3")
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|((?:\*\.)?\w[\w.-]*))(?::(\d{1,5}))?", re.ASCII)


def why_not_public(address: Address) -> str | None:
    """What kind of address this is, in words, unless it is a public one."""
    address = _unwrapped(address)
    if address.is_loopback or address.is_unspecified:
        return "the host's loopback"
    if address.is_link_local or any(address in network for network in _METADATA):
        return "a link-local or metadata address"
    is_unicast = address in _GLOBAL_UNICAST if address.version == 6 else not address.is_multicast
    if not (address.is_global and is_unicast):
        return "a private address"
    return "an address of the host itself" if address in _own_addresses() else None


def resolve(host: str, port: int) -> list[Address]:
    """The addresses of a name, in the order to try them. Empty if it has none."""
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return []
    return list(dict.fromkeys(ipaddress.ip_address(entry[4][0]) for entry in found))


@dataclass(frozen=True)
class AllowedHosts:
    """Hosts and networks that may be reached although they are not public."""

    names: frozenset[tuple[str, int | None]] = frozenset()  # With no port, any.
    networks: frozenset[tuple[IPv4Network | IPv6Network, int | None]] = frozenset()

    @classmethod
    def parse(cls, entries: Iterable[str]) -> "AllowedHosts":
        """Raises ValueError, with the entry, for one that is no name, address or network."""
        names, networks = set(), set()
        for entry in entries:
            match = _HOST.fullmatch(entry.lower())
            host = match[1] or match[2] if match else entry
            port = int(match[3]) if match and match[3] else None
            try:
                networks.add((ipaddress.ip_network(host, strict=False), port))
            except ValueError:
                if not match:
                    raise ValueError(entry) from None
                names.add((host.rstrip("."), port))
        return cls(frozenset(names), frozenset(networks))

    def admits(self, host: str, port: int, address: Address) -> bool:
        return self.has_name(host, port) or self.has_address(address, port)

    def has_name(self, host: str, port: int) -> bool:
        host = host.rstrip(".")
        return any(
            host == name or (name.startswith("*.") and host.endswith(name[1:]))
            for name, only in self.names
            if only in (None, port)
        )

    def has_address(self, address: Address, port: int) -> bool:
        address = _unwrapped(address)
        return any(address in network for network, only in self.networks if only in (None, port))


def _unwrapped(address: Address) -> Address:
    """The IPv4 address that an IPv6 address stands for, if it does."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


def _own_addresses() -> set[Address]:
    """A firewall in front of the host does not see what the host sends to itself."""
    return {
        ipaddress.ip_address(each.address)
        for interface in psutil.net_if_addrs().values()
        for each in interface
        if each.family in (socket.AF_INET, socket.AF_INET6)
    }

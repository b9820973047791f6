"""What a webhook may point at, what it says, and how it is signed."""

import hashlib
import hmac
import re
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

LONGEST_ADDRESS = 2000

_PLAIN_ADDRESS = re.compile(r"https?://[\w.:\[\]-]+(?:[/?][!-~]*)?", re.ASCII | re.IGNORECASE)
_IPV4_WITHIN = (ip_network("::/96"), ip_network("::ffff:0:0/96"), ip_network("64:ff9b::/96"))
# Receivers make links of bare addresses, and some turn @name, #name and [a](b) into more.
_WOULD_LINK = re.compile(r"(?<=[@#.:\]])(?=\S)")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def why_not_an_address(url: str, *, may_be_private: bool) -> str:
    """Return why a URL is invalid, or "". Its host is resolved and checked only on sending."""
    if len(url) > LONGEST_ADDRESS:
        return f"The address is too long: use {LONGEST_ADDRESS:,} characters or fewer."
    try:
        parts = urlsplit(url)
        usable = _PLAIN_ADDRESS.fullmatch(url) and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or len(parts.netloc) > 260:
        return (
            "That is not a webhook address: paste one that starts with https://, "
            "with no spaces and no user name."
        )
    if parts.scheme != "https" and not may_be_private:
        return "Only an admin may add an address without encryption: use https://."
    try:
        return why_not_reach(parts.hostname or "", may_be_private=may_be_private)
    except ValueError:
        return ""


def why_not_reach(ip: str, *, may_be_private: bool) -> str:
    address = ip_address(ip)
    if isinstance(address, IPv6Address) and not address.is_loopback:
        if any(address in network for network in _IPV4_WITHIN):
            address = IPv4Address(address.packed[-4:])
        else:
            address = address.sixtofour or address
    if address.is_link_local or address.is_multicast or address.is_unspecified:
        return "The address is link-local or names no single machine: use another."
    if not (address.is_global or may_be_private):
        return "The address is in a private network, which only an admin's webhook may reach."
    return ""


def inert(text: str) -> str:
    """Escape untrusted text so that it reads the same in a chat, but cannot mention or link."""
    return _WOULD_LINK.sub("\N{ZERO WIDTH SPACE}", text).translate(_ENTITIES)


def signature(secret: str, timestamp: int, body: bytes) -> str:
    return (
        "v1=" + hmac.new(secret.encode(), b"%d.%b" % (timestamp, body), hashlib.sha256).hexdigest()
    )

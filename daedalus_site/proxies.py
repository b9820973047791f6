"""The client's own address, when requests come through a proxy."""

import ipaddress
from collections.abc import Callable

from django.conf import settings
from django.http import HttpRequest, HttpResponse

Handler = Callable[[HttpRequest], HttpResponse]


def client_address_middleware(get_response: Handler) -> Handler:
    def handle(request: HttpRequest) -> HttpResponse:
        # The header is removed, so that nothing further on believes the part that the client wrote.
        forwarded = request.META.pop("HTTP_X_FORWARDED_FOR", "")
        request.META["REMOTE_ADDR"] = client_address(request.META.get("REMOTE_ADDR", ""), forwarded)
        return get_response(request)

    return handle


def client_address(peer: str, forwarded: str) -> str:
    """The client's address: the rightmost in the forwarded list that is no trusted proxy."""
    address = _parsed(peer)
    if address is None:
        return peer
    for hop in reversed(forwarded.split(",")):
        earlier = _parsed(hop.strip())
        if earlier is None or not any(address in each for each in settings.TRUSTED_PROXIES):
            break
        address = earlier
    return str(address)


def _parsed(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    if text.startswith("["):  # Some proxies add the port.
        text = text[1:].partition("]")[0]
    elif text.count(":") == 1:
        text = text.partition(":")[0]
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address

"""Downloads one page and makes text of it. `process.py` runs this module as a program."""

import contextlib
import json
import resource
import signal
import sys
from ipaddress import ip_address

import httpx
import nh3
from markdownify import ATX, markdownify

from agents.adapters.gateway.addresses import AllowedHosts, resolve, why_not_public
from agents.adapters.gateway.page_hosts import parse_page_hosts
from agents.adapters.gateway.routes import Route, Upstream, authority, port_of
from agents.adapters.gateway.setup import Network
from agents.adapters.sandbox.package_indexes import find_package_indexes
from agents.adapters.sandbox.setup_network import operators_network
from agents.faults import Fault
from agents.features.fetching.page import MOST_BYTES, MOST_REDIRECTS, Page, PageProblem
from agents.refusals import Refusal
from agents.text.cleaning import headline
from agents.text.decoding import decoded

_HEADERS = {
    "Accept": "text/markdown, text/html;q=0.9, */*;q=0.8",
    "Accept-Encoding": "gzip",
    "User-Agent": "Daedalus",
}
_HTML = ("text/html", "application/xhtml+xml")
_NEVER_TEXT = ("image/", "audio/", "video/", "font/", "application/pdf")
_MOST_MEMORY_BYTES = 2 * 1024**3
_TOO_LARGE = f"The page is over {MOST_BYTES // 10**6} MB: look for a smaller one."


def read_page(address: str, hosts: AllowedHosts, network: Network) -> Page:
    """Raises PageProblem. The target of each redirect is checked as the first address is."""
    try:
        url = httpx.URL(address)
        for redirects in range(MOST_REDIRECTS + 1):
            route = _route(url, hosts, network, "The page redirects. " if redirects else "")
            with (
                contextlib.closing(Upstream(route)) as upstream,
                contextlib.closing(
                    upstream.send(httpx.Request("GET", url, headers=_HEADERS))
                ) as reply,
            ):
                if not reply.has_redirect_location:
                    return Page(str(url), _text_of(reply))
                url = url.join(reply.headers["Location"])
    except (httpx.InvalidURL, ValueError) as error:
        raise PageProblem(f"That is no usable URL, or redirects to none: {error}") from None
    except httpx.HTTPError as error:
        why = headline(str(error), 200) or type(error).__name__
        raise PageProblem(f"{authority(url)} could not be read: {why}") from None
    raise PageProblem(f"The page redirects more than {MOST_REDIRECTS} times: try another.")


def _route(url: httpx.URL, hosts: AllowedHosts, network: Network, opening: str) -> Route:
    if url.scheme not in ("http", "https") or not url.host or url.userinfo:
        raise PageProblem(f"{opening}Only an http:// or https:// URL with no login can be read.")
    host, port = url.raw_host.decode(), port_of(url)
    # This comes before the look-up, which would itself carry the name to a stranger's server.
    if not _is_listed(host, port, hosts):
        raise PageProblem(
            f"{opening}{headline(authority(url))} is not among this repository's hosts to read "
            "from. A maintainer can add it on the repository's admin page."
        )
    addresses = resolve(host, port)
    for address in addresses:
        if (kind := why_not_public(address)) and not hosts.has_address(address, port):
            raise PageProblem(
                f"{opening}{host} is {kind}, so it is not read. An admin can add {address} to "
                "the repository's hosts to read from."
            )
    return Route(addresses, network.trust, network.proxy_for(url, addresses))


def _is_listed(host: str, port: int, hosts: AllowedHosts) -> bool:
    try:
        return hosts.has_address(ip_address(host), port)
    except ValueError:
        return hosts.has_name(host, port)


def _text_of(reply: httpx.Response) -> str:
    if not reply.is_success:
        phrase = httpx.codes.get_reason_phrase(reply.status_code)
        raise PageProblem(f"The server answered {reply.status_code} {phrase}".strip() + ".")
    kind = reply.headers.get("Content-Type", "").partition(";")[0].strip().lower()
    not_text = PageProblem(f"That is no text ({headline(kind, 60)}): look for an HTML version.")
    if kind.startswith(_NEVER_TEXT):
        raise not_text
    body = bytearray()
    for piece in reply.iter_bytes():
        body += piece
        if len(body) > MOST_BYTES:
            raise PageProblem(_TOO_LARGE)
    text = decoded(bytes(body), [reply.charset_encoding or "utf-8"], is_html=kind in _HTML).text
    if kind not in _HTML:
        if "\0" in text:
            raise not_text
        return text
    # nh3 closes the tags that a page may leave open. Escapes would hide a secret from masking.
    text = markdownify(
        nh3.clean(text),
        heading_style=ATX,
        strip=["img"],
        escape_asterisks=False,
        escape_underscores=False,
    )
    if len(text) > MOST_BYTES:
        raise PageProblem(_TOO_LARGE)
    return text


def main(address: str, hosts: str, seconds: int) -> dict[str, str]:
    signal.alarm(seconds)  # It ends this process, even if the worker has been killed.
    with contextlib.suppress(ValueError, OSError):  # macOS has no such limit.
        resource.setrlimit(resource.RLIMIT_AS, (_MOST_MEMORY_BYTES, _MOST_MEMORY_BYTES))
    try:
        network = operators_network(find_package_indexes())
        return read_page(address, parse_page_hosts(hosts), network)._asdict()
    except (PageProblem, Fault, Refusal) as problem:
        return {"problem": str(problem)}
    except (RecursionError, MemoryError):
        return {"problem": "The page is too deeply nested or too large to read: try another."}


if __name__ == "__main__":
    json.dump(main(*json.loads(sys.argv[1])), sys.stdout)

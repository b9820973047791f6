"""Settings that are addresses: Daedalus's own, its proxies, its mail server and its issuer."""

import ipaddress
import re
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import parseaddr
from urllib.parse import SplitResult, unquote, urlsplit

from agents.adapters.gateway.addresses import AllowedHosts
from agents.text.cleaning import without_url_credentials
from daedalus_site.env import BadSetting, words

_WEB_PORTS = {"http": 80, "https": 443}
_MAIL_PORTS = {"smtp": 25, "smtp+tls": 587, "smtps": 465}
_EVERY_INTERFACE = {"0.0.0.0": "127.0.0.1", "::": "::1"}


@dataclass(frozen=True)
class MailServer:
    scheme: str = "smtp"
    host: str = ""
    port: int = 25
    user: str = ""
    password: str = ""


def public_url(values: Mapping[str, str]) -> str:
    """DAEDALUS_URL as a browser writes it in an Origin header, or "" where it is not set."""
    text = values.get("DAEDALUS_URL", "").strip()
    if not text:
        return ""
    url = _server(text, _WEB_PORTS)
    if url is None or "@" in url.netloc:
        raise BadSetting(
            "DAEDALUS_URL cannot be used: set it to the address that people open, with no path, "
            "such as https://daedalus.example.com."
        )
    port = "" if url.port in (None, _WEB_PORTS[url.scheme]) else f":{url.port}"
    return f"{url.scheme}://{_bracketed(url.hostname or '')}{port}"


def local_url(host: str, port: int) -> str:
    return f"http://{_bracketed(_EVERY_INTERFACE.get(host, host))}:{port}"


def trusted_proxies(
    values: Mapping[str, str],
) -> list[ipaddress.IPv4Network | ipaddress.IPv6Network]:
    """The proxies to trust. With a public address, the default is a proxy on this machine."""
    default = ["127.0.0.0/8", "::1"] if public_url(values) else []
    named = words(values, "DAEDALUS_TRUSTED_PROXIES") or default
    try:
        return [ipaddress.ip_network(each, strict=False) for each in named]
    except ValueError as error:
        raise BadSetting(
            f"DAEDALUS_TRUSTED_PROXIES cannot be used ({error}): list addresses or networks, "
            "such as 10.0.0.5, 172.18.0.0/16."
        ) from error


def setup_allowed_hosts(values: Mapping[str, str]) -> tuple[str, ...]:
    entries = tuple(words(values, "SETUP_ALLOWED_HOSTS"))
    try:
        AllowedHosts.parse(entries)
    except ValueError as entry:
        raise BadSetting(
            f"SETUP_ALLOWED_HOSTS cannot use {without_url_credentials(str(entry))}: list hosts or "
            "networks, such as git.corp.example, 10.0.0.5:8081, 10.2.0.0/16."
        ) from None
    return entries


def oidc_issuer(values: Mapping[str, str]) -> str:
    """The issuer's URL for single sign-on, or "" if that is off."""
    text = values.get("OIDC_ISSUER", "").strip().removesuffix("/.well-known/openid-configuration")
    if not text:
        return ""
    if not re.fullmatch(
        r"(https://[^\s/?#@]+|http://(localhost|127\.0\.0\.1)(:\d+)?)(/[^\s?#]*)?", text
    ):
        raise BadSetting(f"OIDC_ISSUER is {text!r}: set it to the provider's https:// issuer URL.")
    if not values.get("OIDC_CLIENT_ID", "").strip():
        raise BadSetting("OIDC_ISSUER is set without OIDC_CLIENT_ID: set both, or neither.")
    return text


def mail_server(values: Mapping[str, str]) -> MailServer:
    """The mail server that EMAIL_URL names. Its host is empty if EMAIL_URL is not set."""
    text = values.get("EMAIL_URL", "").strip()
    if not text:
        return MailServer()
    url = _server(text, _MAIL_PORTS)
    if url is None or "@" in (url.username or ""):  # Masking would miss the password.
        # The value is left out, for it may hold a password.
        raise BadSetting(
            "EMAIL_URL cannot be used: write it as smtp+tls://USER:PASSWORD@HOST:PORT, with smtp, "
            "smtp+tls or smtps, and percent-encode any @ / ? # [ or ] in the login (@ is %40)."
        )
    user, password = unquote(url.username or ""), unquote(url.password or "")
    port = url.port or _MAIL_PORTS[url.scheme]
    return MailServer(url.scheme, url.hostname or "", port, user, password)


def mail_sender(values: Mapping[str, str], site_url: str) -> str:
    text = values.get("EMAIL_FROM", "").strip()
    if not text:
        host = urlsplit(site_url).hostname or ""
        return (
            f"Daedalus <daedalus@{'localhost' if re.fullmatch(r'[0-9.]+|.*:.*', host) else host}>"
        )
    if not (text.isprintable() and re.fullmatch(r"[^@\s]+@[^@\s]+", parseaddr(text)[1])):
        raise BadSetting(f"EMAIL_FROM is {text!r}: set it to an e-mail address.")
    return text


def _server(text: str, schemes: Mapping[str, int]) -> SplitResult | None:
    try:
        url = urlsplit(text)
        usable = url.scheme in schemes and url.port != 0
    except ValueError:
        return None
    is_bare = url.path in ("", "/") and not url.query and not url.fragment
    return (
        url if usable and is_bare and re.fullmatch(r"[a-z0-9_.:-]+", url.hostname or "") else None
    )


def _bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host

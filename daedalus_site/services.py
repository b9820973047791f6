"""The database and Redis, as their two settings name them."""

from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

import dj_database_url

from daedalus_site.env import BadSetting

_REDIS_OPTIONS = ("db", "username", "password")
_REDIS_TLS_OPTIONS = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile", "ssl_cert_reqs")

_READ_COMMITTED = 2  # As psycopg numbers it.
# A server that vanishes without hanging up is given up after about 15 s, and not after hours.
_PATIENCE = {
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 5,
    "keepalives_count": 2,
    "tcp_user_timeout": 15_000,
}


def database(values: Mapping[str, str], home: Path) -> dict[str, Any]:
    url = values.get("DAEDALUS_DATABASE_URL", "").strip()
    return _postgresql(url) if url else _sqlite(home)


def redis_url(values: Mapping[str, str]) -> str:
    url = values.get("DAEDALUS_REDIS_URL", "").strip()
    if url and _scheme(url) not in ("redis", "rediss", "unix"):
        # Neither message repeats the value, which may hold a password.
        raise BadSetting(
            "DAEDALUS_REDIS_URL cannot be read: write it as redis://:PASSWORD@HOST:6379/0."
        )
    allowed = _REDIS_OPTIONS + (_REDIS_TLS_OPTIONS if _scheme(url) == "rediss" else ())
    options = parse_qs(urlsplit(url).query)
    if options.keys() - allowed or not options.get("db", ["0"])[0].isdecimal():
        # The client would find out only when it first connects, in the middle of a request.
        raise BadSetting(
            "DAEDALUS_REDIS_URL has an option that cannot be used: after the ? it takes only "
            f"{', '.join(allowed)}, and db is a number."
        )
    return _with_plain_scheme(url) if url else ""


def redis_prefix(url: str, secret_key: str, database: Mapping[str, Any]) -> str:
    """Keeps apart installations on one Redis, whose pub/sub ignores the database number.

    A restored copy has the same key. Host names are left out: each host may have its own.
    """
    parts = urlsplit(url)
    number = parse_qs(parts.query).get("db", [parts.path.strip("/")])[0]
    identity = f"redis {secret_key} {database['NAME']} {int(number) if number.isdecimal() else 0}"
    return f"daedalus:{sha256(identity.encode()).hexdigest()[:16]}:"


def channel_layers(url: str, prefix: str) -> dict[str, Any]:
    if not url:
        return {}  # One in memory would not reach the workers: see agents.engine.messaging.pipes.
    host = {"address": url, "protocol": 2, "socket_timeout": 2, "socket_connect_timeout": 2}
    config = {"hosts": [host], "prefix": prefix}
    return {"default": {"BACKEND": "agents.live.layer.ChannelLayer", "CONFIG": config}}


def broker_class(url: str) -> str:
    name = "redis_broker.RedisBroker" if url else "database_broker.DatabaseBroker"
    return f"agents.engine.messaging.{name}"


def _sqlite(home: Path) -> dict[str, Any]:
    # IMMEDIATE takes the write lock at BEGIN, so writers queue and none fails halfway. In return,
    # no model call, command or push may happen inside a transaction.
    return {
        "ENGINE": "daedalus_site.engines.sqlite3",
        "NAME": home / "daedalus.sqlite3",
        "OPTIONS": {
            "transaction_mode": "IMMEDIATE",
            "timeout": 20,
            # Whatever the build's defaults, a commit is on the disk itself when it returns.
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA fullfsync=ON",
        },
    }


def _postgresql(url: str) -> dict[str, Any]:
    if _scheme(url) in ("postgres", "postgresql"):
        parsed: dict[str, Any] = {**dj_database_url.parse(_with_plain_scheme(url))}
        if parsed["NAME"]:
            options = {**_PATIENCE, **parsed.get("OPTIONS", {})}
            # Whatever the server's default: under a lock, each query must see all earlier commits.
            options["isolation_level"] = _READ_COMMITTED
            return parsed | {"ENGINE": "daedalus_site.engines.postgresql", "OPTIONS": options}
    raise BadSetting(
        "DAEDALUS_DATABASE_URL cannot be read: write it as "
        "postgresql://USER:PASSWORD@HOST:5432/NAME, with any space or @ : / # ? of the "
        "password percent-encoded. Leave it empty for SQLite."
    )


def _scheme(url: str) -> str:
    """A URL's scheme, or "" if the URL is malformed."""
    try:
        parts = urlsplit(url)
        parts.port  # noqa: B018  Reading it is what checks it.
    except ValueError:
        return ""
    # A bare / # or ? cuts a password in two, and an error would then show its halves as names.
    is_cut = "@" in parts.path + parts.query.partition("=")[0] or "#" in url
    return parts.scheme if "://" in url and not is_cut and len(url.split()) == 1 else ""


def _with_plain_scheme(url: str) -> str:
    scheme, _, rest = url.partition("://")
    return f"{scheme.lower()}://{rest}"

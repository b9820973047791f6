"""Checking the services that workers need, for the page, the API and the doctor."""

import tempfile
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.db import connection

from agents.disk import has_room, no_room
from agents.engine.database.wording import place
from agents.faults import Fault
from agents.models import Task
from agents.queries.workers import Queue, queue_now, running_workers

# Keyed by words in the error's message.
_REDIS_FIXES = {
    ("password", "authenticat"): "correct the password in DAEDALUS_REDIS_URL",
    ("maxmemory",): "raise its maxmemory",
    ("read only",): "name the primary in DAEDALUS_REDIS_URL, not a replica",
    ("connect", "timeout"): "start it, or correct its address in DAEDALUS_REDIS_URL",
}


@dataclass(frozen=True)
class Summary:
    queue: Queue
    database: str
    redis: str  # Empty if there is none.
    redis_answers: bool | None
    version: str
    version_warning: str


def summary() -> Summary:
    redis, answers = "", None
    if settings.DAEDALUS_REDIS_URL:
        try:
            redis, answers = check_redis(), True
        except Fault as fault:
            redis, answers = str(fault), False
    return Summary(
        queue_now(), describe_database(), redis, answers, own_version(), version_warning()
    )


def storage_trouble() -> str:
    """Why no work can be stored, in words fit for any user. Raises if the database is down."""
    Task.objects.exists()
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT current_setting('transaction_read_only')")
            if cursor.fetchone() == ("on",):  # A replica, or a hosted server whose disk is full.
                return "The database is read-only."
    home = settings.DAEDALUS_HOME
    for folder in filter(Path.exists, (home, home / "stores", settings.DAEDALUS_WORKSPACE_DIR)):
        try:
            if not has_room(folder):
                raise no_room()
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            return f"The server's disk cannot be written to ({error.strerror})."
    return ""


def describe_database() -> str:
    if connection.vendor == "sqlite":
        return f"SQLite in {settings.DAEDALUS_HOME}"
    version = ".".join(map(str, connection.get_database_version()))
    return f"{place(connection)}, version {version}"


def check_redis() -> str:
    """Redis's address and version, or a Fault. Neither holds the password."""
    from agents.engine.messaging import redis_link

    url = urlsplit(settings.DAEDALUS_REDIS_URL)
    name = f"Redis at {url.netloc.rpartition('@')[2] or url.path}"
    try:
        with redis_link.connect(settings.DAEDALUS_REDIS_URL) as client:
            redis_link.try_out(client)
            about: Any = client.info("server")
    except (*redis_link.ERRORS, TypeError, ValueError) as error:  # The last two: the URL's options.
        said = str(error).rstrip(".")
        fixes = (
            fix for signs, fix in _REDIS_FIXES.items() if any(s in said.lower() for s in signs)
        )
        fix = next(fixes, "check it and DAEDALUS_REDIS_URL")
        raise Fault(f"{name} cannot be used ({said}): {fix}.") from None
    return f"{name}, version {about['redis_version']}"


def version_warning() -> str:
    """A warning about workers of another version than this process's, or "" if there are none."""
    others = running_workers().exclude(version=own_version())
    found = sorted({f"{worker.host} runs {worker.version}" for worker in others})
    if not found:
        return ""
    return (
        f"This is version {own_version()}, but {' and '.join(found)}: "
        "install the same version on every host, and restart."
    )


@cache
def own_version() -> str:
    return metadata.version("daedalus")

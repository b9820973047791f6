"""Checks that all hosts on one PostgreSQL have the same stores and the same secret key.

The database keeps a mark of each. With SQLite there is only one host, so nothing is checked.
"""

import uuid
from contextlib import suppress

from django.conf import settings
from django.db import connection
from django.utils.crypto import salted_hmac

from agents.disk import replace_text
from agents.engine.locks import locked_database
from agents.faults import Fault
from agents.models import Installation
from agents.queries.workers import no_worker_runs


def check_host(*, serves_pages: bool) -> None:
    """Raise Fault if this host's stores or key differ from the installation's.

    The first host to start sets the marks. So does a web process while no worker runs, which is
    how an operator changes the key or the volume.
    """
    if connection.vendor == "sqlite":
        return
    marks = {"stores_mark": _stores_mark(), "key_mark": _key_mark()}
    known = Installation.objects.exclude(key_mark="").values(*marks)
    if known.first() == marks:
        return
    with locked_database():
        expected = known.first()
        if expected is None or (serves_pages and no_worker_runs()):
            marks["stores_mark"] = _stores_mark() or _mark_stores()
            Installation.objects.update_or_create(pk=1, defaults=marks)
            return
    problems = []
    if expected["stores_mark"] != _stores_mark():
        problems.append(
            f"{settings.DAEDALUS_HOME / 'stores'} is not the folder that holds this installation's "
            "stores: mount the web host's DAEDALUS_HOME, or the folder 'stores' in it, there."
        )
    if expected["key_mark"] != marks["key_mark"]:
        problems.append(
            f"{settings.DAEDALUS_HOME / 'secret_key'} is not this installation's secret key: "
            "replace it with a copy of the web host's."
        )
    if problems:
        meant = "If the change is meant, stop all workers and start the web process first."
        raise Fault(" ".join([*problems, meant]))


def _key_mark() -> str:
    return salted_hmac("installation", "", algorithm="sha256").hexdigest()


def _stores_mark() -> str:
    with suppress(FileNotFoundError):
        return (settings.DAEDALUS_HOME / "stores/.installation").read_text().strip()
    return ""


def _mark_stores() -> str:
    stores, mark = settings.DAEDALUS_HOME / "stores", uuid.uuid4().hex
    stores.mkdir(mode=0o700, exist_ok=True)
    replace_text(stores / ".installation", mark)
    return mark

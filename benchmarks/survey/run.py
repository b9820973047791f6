"""Times everything at one size. Django takes one installation only, so this needs a new process."""

import gc
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import django
from django.db.backends.signals import connection_created

from benchmarks.survey.costs import Timing, count_queries
from benchmarks.survey.sizes import Size
from tests.support.model_server import ModelServer
from tests.support.server import Server
from tests.support.team import one_item


def time_all(size: Size, backend: str, only: str) -> list[Timing]:
    sys.addaudithook(_refuse_other_hosts)
    with ExitStack() as held:
        folder = Path(held.enter_context(tempfile.TemporaryDirectory())).resolve()
        model = held.enter_context(ModelServer(one_item()))
        places = {
            "TARGET_REPO_PATH": folder / "parcels",
            "DAEDALUS_WORKSPACE_DIR": folder / "workspaces",
        }
        server = Server(folder, model.environment() | places, backend=backend)
        if server.redis:
            held.callback(server.redis.stop)
        server.migrate()
        os.chdir(folder)  # Away from any .env of the checkout.
        os.environ.clear()
        os.environ.update(server.environment, LOG_LEVEL="CRITICAL")
        os.environ["DJANGO_SETTINGS_MODULE"] = "daedalus_site.settings"
        connection_created.connect(count_queries)
        django.setup()
        return list(_timings(server, model, size, lambda name: bool(re.search(only, name)), held))


def _timings(
    server: Server,
    model: ModelServer,
    size: Size,
    is_wanted: Callable[[str], bool],
    held: ExitStack,
) -> Iterator[Timing]:
    from agents.adapters import llm
    from agents.engine.database.migrating import migrate
    from benchmarks.survey import commands, requests
    from benchmarks.survey.installation import populate
    from benchmarks.survey.tools import Agents, make_history
    from tests.agents.features.fetching.servers import documentation
    from tests.support.mcp_server import Tracker
    from tests.support.site import Site

    migrate()
    llm.preload()
    gc.freeze()  # Else a collection over the model library lands in some page's time.
    site = Site(model, make_history(server.directory / "parcels", size), server.environment)
    agents = Agents(site, size, held.enter_context(Tracker()), held.enter_context(documentation()))
    installation = populate(server, site, agents, size)
    for table in installation.not_grown:
        yield Timing("table", table, None, "Its rows could not be copied.")
    yield from (each for each in agents.timings() if is_wanted(each.name))
    yield from requests.time_routes(installation, is_wanted)
    yield from requests.time_daily_work(installation, is_wanted)
    yield from requests.time_bot(installation, is_wanted)
    yield from commands.time_daedalus(installation, site.repository, is_wanted)
    yield from commands.time_ddl(server, site.repository, size, is_wanted)


def _refuse_other_hosts(event: str, arguments: tuple[Any, ...]) -> None:
    """Some requests name made-up hosts. Asking for one would add a name server's time."""
    if event == "socket.getaddrinfo" and arguments[0] not in ("127.0.0.1", b"127.0.0.1"):
        raise OSError(f"{arguments[0]} is no server of this benchmark")

"""Times a trivial command in each backend, beside a bare subprocess and a fresh `docker run`.

    .venv/bin/python -m benchmarks.sandbox [--rounds 31] [--image NAME]

With no image it starts an engine of its own, as the tests do, which takes dockerd and root. With
one it uses the engine that DOCKER_HOST names. The contenders run in shuffled order, so that other
load falls on all alike. A backend's time includes opening the sandbox, as it does in a task.
One contender also starts the host's PostgreSQL under bubblewrap, from data that is prepared once.
"""

import argparse
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from agents.adapters.sandbox import Profile, open_sandbox
from agents.adapters.sandbox.containers import vacate
from agents.adapters.sandbox.lasting import LastingSandbox
from agents.adapters.sandbox.services.running import ServiceSetup
from agents.adapters.sandbox.services.templates import Templates
from agents.adapters.servers.declared import Service, ServicePlan
from tests.support.engine import IMAGE, shared_engine

MOST_MS_ADDED_BY_BUBBLEWRAP = 25
LEAST_TIMES_FASTER_THAN_A_FRESH_CONTAINER = 4
MOST_MS_ADDED_BY_POSTGRESQL = 1000
COMMAND = "echo ok"
POSTGRESQL = ServicePlan(
    (Service("postgres", variables={"POSTGRES_DB": "shop"}),),
    prepare="psql -qc 'CREATE TABLE numbers AS SELECT generate_series(1, 10000)'",
)


def in_sandbox(profile: Profile, workspace: Path) -> str:
    sandbox = open_sandbox(profile, workspace=workspace, hidden=[workspace.parent])
    return sandbox.run(COMMAND, timeout=60).output


def with_postgresql(workspace: Path) -> str:
    sandbox = open_sandbox("bubblewrap", workspace=workspace, hidden=[workspace.parent])
    templates = Templates(workspace.parent / "templates")
    services = ServiceSetup(POSTGRESQL, templates, 60, key="benchmark", is_pristine=True)
    with LastingSandbox(sandbox, services) as lasting:
        return lasting.run_once(COMMAND, timeout=60).output


def as_process(*prefix: str) -> str:
    return subprocess.check_output([*prefix, "bash", "-c", COMMAND], text=True)


def medians(contenders: dict[str, Callable[[], str]], rounds: int) -> dict[str, float]:
    times: dict[str, list[float]] = {name: [] for name in contenders}
    order = random.Random(1)
    for _ in range(rounds + 1):
        for name in order.sample(list(contenders), len(contenders)):
            time.sleep(0.05)  # The kernel is still tearing down the last one's namespaces.
            started = time.perf_counter()
            output = contenders[name]()
            times[name].append((time.perf_counter() - started) * 1000)
            assert output == "ok\n", (name, output)
    return {name: statistics.median(taken[1:]) for name, taken in times.items()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=31)
    parser.add_argument("--image", help="one with bash")
    arguments = parser.parse_args()
    if not arguments.image:
        os.environ["DOCKER_HOST"] = shared_engine(os.getpid())
    image = arguments.image or IMAGE

    with tempfile.TemporaryDirectory() as scratch:
        slot = Path(scratch, "containers", "benchmark")
        contenders = {"bare subprocess": as_process}
        for backend in ("local", "bubblewrap", "docker"):
            (workspace := Path(scratch, backend)).mkdir()
            profile = Profile(backend, image=image, slot=slot)
            contenders[backend] = partial(in_sandbox, profile, workspace)
        contenders["with PostgreSQL"] = partial(with_postgresql, Path(scratch, "bubblewrap"))
        fresh = ("docker", "run", "--rm", "--network=none", image)
        contenders["fresh docker run"] = partial(as_process, *fresh)
        try:
            ms = medians(contenders, arguments.rounds)
        finally:
            vacate(slot)

    for name, median in ms.items():
        print(f"{name:18}{median:7.1f} ms")
    added, ratio = ms["bubblewrap"] - ms["bare subprocess"], ms["fresh docker run"] / ms["docker"]
    most, least = MOST_MS_ADDED_BY_BUBBLEWRAP, LEAST_TIMES_FASTER_THAN_A_FRESH_CONTAINER
    print(f"bubblewrap adds {added:.1f} ms (aim: at most {most})")
    print(f"docker is {ratio:.1f} times faster than a fresh container (aim: at least {least})")
    database, allowed = ms["with PostgreSQL"] - ms["bubblewrap"], MOST_MS_ADDED_BY_POSTGRESQL
    print(f"a prepared PostgreSQL adds {database:.0f} ms (aim: under {allowed})")
    return 0 if added <= most and ratio >= least and database < allowed else 1


if __name__ == "__main__":
    sys.exit(main())

"""Times an outside agent's call through the gateway, beside the same call made directly.

    .venv/bin/python -m benchmarks.gateway [--rounds 15]

The stand-in answers after one second. The request holds 200 kB of source code, as in the middle of
a task. The barrier does nothing, and there is no sandbox.
"""

import argparse
import json
import os
import secrets
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import django
import httpx

from benchmarks.sandbox import medians
from tests.support.migrated import copy_migrated_database
from tests.support.model_server import DEFAULT_KEY, Answer, ModelServer, Request, say
from tests.support.program_requests import request_in

MOST_TIMES_SLOWER = 1.1
_SOURCE_BYTES = 200_000
_OTHER_SECRETS = 10


def after_a_second(request: Request) -> Answer:
    time.sleep(1)
    return say("Done. " * 100)


def ask(client: httpx.Client, url: str, key: str, protocol: str, source: str) -> str:
    path, body = request_in(protocol, result=source)
    content = json.dumps(body | {"model": "claude-stand-in"})
    reply = client.post(url + path, content=content, headers={"x-api-key": key})
    return "ok\n" if "Done." in reply.text else reply.text


def set_up_django() -> None:
    os.environ.update(DJANGO_SETTINGS_MODULE="tests.settings", LOG_LEVEL="WARNING")
    django.setup()
    from django.conf import settings

    from agents.engine.database.sharing import share_connections

    copy_migrated_database(settings.DATABASES["default"]["NAME"])
    share_connections(2)  # As a worker does.


@contextmanager
def gateway(environment: dict[str, str]) -> Iterator[Any]:
    """The gateway of a new task's coder, to the model that `environment` chooses."""
    from django.conf import settings

    from agents.adapters.sandbox import open_sandbox
    from agents.engine.leases import Lease
    from agents.harness.inference import inference_gateway
    from agents.harness.roles import coder
    from agents.harness.step_context import StepContext
    from tests.support.rows import a_step, a_task, a_user

    others = {f"TOKEN_{number}": secrets.token_hex(20) for number in range(_OTHER_SECRETS)}
    settings.READ_ENVIRONMENT = (environment | others).copy
    lease = Lease.claim(a_step(a_task(a_user(f"developer-{secrets.token_hex(4)}"))).pk)
    assert lease
    with ExitStack() as held:
        step = StepContext(lease, lambda: False, held)
        sandbox = open_sandbox("local", workspace=settings.DAEDALUS_HOME, hidden=[])
        yield held.enter_context(inference_gateway(step, sandbox, coder(0), barrier=lambda: None))


def measure(rounds: int) -> dict[str, float]:
    files = sorted(Path(django.__file__).with_name("db").rglob("*.py"))
    source = "".join(file.read_text() for file in files)[:_SOURCE_BYTES]
    with (
        ModelServer(after_a_second) as model,
        httpx.Client() as client,
        gateway(model.environment("anthropic")) as way,
    ):
        contenders = {
            "direct": partial(ask, client, model.url, DEFAULT_KEY, "messages", source),
            "passed on": partial(ask, client, way.url, way.key, "messages", source),
            "translated": partial(ask, client, way.url, way.key, "chat", source),
        }
        return medians(dict(contenders), rounds)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=15)
    rounds = parser.parse_args().rounds
    set_up_django()
    ms = measure(rounds)
    for name, median in ms.items():
        print(f"{name:12}{median:7.0f} ms, {median / ms['direct']:.3f} times")
    print(f"aim: at most {MOST_TIMES_SLOWER} times")
    return 0 if max(ms.values()) / ms["direct"] <= MOST_TIMES_SLOWER else 1


if __name__ == "__main__":
    sys.exit(main())

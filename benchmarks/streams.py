"""The CPU time of one reply in many small events, over that of reading and parsing them alone.

    .venv/bin/python -m benchmarks.streams [--events 100000] [WIRE …]

The baseline is httpx with `json.loads` on each line. The stand-in runs in a process of its own.
"""

import argparse
import json
import multiprocessing
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import httpx

from agents.adapters import llm
from benchmarks.gateway import gateway, set_up_django
from tests.support.model_server import DEFAULT_KEY, ModelServer, Request, say
from tests.support.program_requests import OWN_PROVIDER, request_in

MOST_TIMES_THE_BASELINE = 2.5
WORD = "word"


@contextmanager
def stand_in(events: int) -> Iterator[ModelServer]:
    def script(request: Request) -> object:
        count = 1 if "briefly" in request.text else events
        return say(WORD * count).but(piece_size=len(WORD))

    def serve() -> None:
        with model:
            model.stopping.wait()

    model = ModelServer(script)
    process = multiprocessing.get_context("fork").Process(target=serve, daemon=True)
    process.start()
    try:
        yield model
    finally:
        process.kill()


def read_alone(url: str, key: str, protocol: str, text: str) -> int:
    path, body = request_in(protocol, text=text)
    with httpx.stream("POST", url + path, json=body, headers={"x-api-key": key}, timeout=60) as got:
        lines = (line for line in got.iter_lines() if line.startswith("data: {"))
        return sum(bool(json.loads(line.removeprefix("data: "))) for line in lines)


def through_gateway(url: str, key: str, protocol: str, text: str) -> int:
    path, body = request_in(protocol, text=text)
    reply = httpx.post(url + path, json=body, headers={"x-api-key": key}, timeout=600)
    return reply.text.count(WORD)


def as_own_agent(environment: dict[str, str], text: str) -> int:
    messages = [{"role": "user", "content": text}]
    reply = llm.complete(environment["DAEDALUS_MODEL"], messages, [], environment=environment)
    return reply.message["content"].count(WORD)


def cpu_seconds(ask: Callable[[str], int], events: int) -> float:
    ask("Answer briefly.")  # The first call imports what it needs.
    began = time.process_time()
    received = ask("Answer.")
    assert received >= events, received
    return time.process_time() - began


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--events", type=int, default=100_000)
    parser.add_argument("wires", nargs="*", metavar="WIRE", help=", ".join(OWN_PROVIDER))
    arguments = parser.parse_args()
    timed, worst = partial(cpu_seconds, events=arguments.events), 0.0
    with stand_in(arguments.events) as model:
        set_up_django()
        for wire in arguments.wires or OWN_PROVIDER:
            environment = model.environment(OWN_PROVIDER[wire])
            alone = timed(partial(read_alone, model.url, DEFAULT_KEY, wire))
            seconds = {"own agent": timed(partial(as_own_agent, environment))}
            with gateway(environment) as way:
                seconds["gateway"] = timed(partial(through_gateway, way.url, way.key, wire))
            shown = (
                f"{name} {each:.2f} s ({each / alone:.1f} x)" for name, each in seconds.items()
            )
            print(f"{wire:10} baseline {alone:.2f} s", *shown, sep=", ", flush=True)
            worst = max(worst, max(seconds.values()) / alone)
    print(f"aim: at most {MOST_TIMES_THE_BASELINE} times")
    return 0 if worst <= MOST_TIMES_THE_BASELINE else 1


if __name__ == "__main__":
    sys.exit(main())

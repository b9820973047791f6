"""Time every command, page, API route, bot command and agent tool, on a small and a huge input.

Exits with 1 if anything could not be timed, such as a new command that has no use here yet.
"""

import argparse
import multiprocessing
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from benchmarks.speed.__main__ import machine, row
from benchmarks.survey.costs import Cost, Timing
from benchmarks.survey.run import time_all
from benchmarks.survey.sizes import SIZES

COLUMNS = ("Kind", "What", "Small, ms", "Large, ms", "Large, CPU ms", "CPU growth", "Queries")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.survey", description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="time only these names")
    parser.add_argument("--rows", type=int, default=40, help="how many of the worst to print")
    parser.add_argument("--backend", choices=("sqlite", "postgres"), default="sqlite")
    options = parser.parse_args()
    print(machine(), *(f"{name}: {size}" for name, size in SIZES.items()), "", sep="\n", flush=True)
    with ProcessPoolExecutor(
        2, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        time_size = partial(time_all, backend=options.backend, only=options.only)
        small, large = pool.map(time_size, SIZES.values())

    before = {(each.kind, each.name): each.cost for each in small}
    costs = {(each.kind, each.name): each.cost for each in large}
    pairs = [(key, few, many) for key, many in costs.items() if many and (few := before.get(key))]
    pairs.sort(key=lambda pair: -pair[2].cpu_seconds)
    print(row(COLUMNS), row(["---"] * len(COLUMNS)), sep="\n")
    for key, few, many in pairs[: options.rows]:
        print(row([*key, *_cells(few, many)]))
    counts = Counter(kind for (kind, _), _, _ in pairs)
    print("\nTimed:", ", ".join(f"{count} of kind {kind}" for kind, count in counts.items()))
    for (kind, name), few, many in pairs:
        if many.queries > 2 * few.queries + 10:
            print(f"Queries grow: {kind} {name}, from {few.queries} to {many.queries}")
    missing = {_why_missing(each): None for each in (*small, *large) if not each.cost}
    print(*missing, sep="\n")
    return 1 if missing else 0


def _cells(few: Cost, many: Cost) -> list[str]:
    times = (f"{1000 * each:,.0f}" for each in (few.seconds, many.seconds, many.cpu_seconds))
    queries = f"{few.queries} → {many.queries}" if many.queries else ""
    return [*times, f"{many.cpu_seconds / few.cpu_seconds:.1f}", queries]


def _why_missing(timing: Timing) -> str:
    return f"Not covered: {timing.kind} {timing.name}. {timing.why_not}"


if __name__ == "__main__":
    sys.exit(main())

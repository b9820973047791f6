"""Kills a real installation again and again. Run it as: python -m benchmarks.crashes"""

import argparse
import itertools
import statistics
import tempfile
from collections import Counter
from pathlib import Path

from tests.support.crashes import POWER, SERVERS, VICTIMS, crashing_installation, random_plan


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--backend",
        choices=["sqlite", "postgres"],
        default="sqlite",
        help="postgres means PostgreSQL and Redis, which are then among the killed",
    )
    parser.add_argument(
        "--power-cuts",
        action="store_true",
        help="cut the power of the disk that holds the home and the repository; takes root",
    )
    options = parser.parse_args()
    only = POWER if options.power_cuts else None

    kills, tasks, repeated = [], 0, 0
    with (
        tempfile.TemporaryDirectory() as folder,
        crashing_installation(Path(folder), options.backend, may_lose_power=bool(only)) as crashes,
    ):
        while len(kills) < options.kills:
            seed = options.seed * 1000 + tasks
            plan = itertools.islice(
                random_plan(seed, options.backend, only), options.kills - len(kills)
            )
            outcome = crashes.run_task(plan, seed)  # Raises if anything was lost or doubled.
            kills += outcome.kills
            tasks += 1
            repeated += outcome.repeated_calls
            print(f"task {tasks}: {len(outcome.kills)} kills", flush=True)

    print(f"\n{len(kills)} kills in {tasks} tasks, each of which ended as the undisturbed one did")
    print(f"repeated model calls: {repeated}")
    for moment, count in Counter(moment for moment, _, _ in kills).most_common():
        print(f"  {moment}: {count}")
    print("seconds from the kill until the task went on, where it had work to do:")
    for victim in (*VICTIMS, *SERVERS, POWER):
        every = [seconds for _, killed, seconds in kills if killed == victim]
        if times := [seconds for seconds in every if seconds is not None]:
            print(
                f"  {victim}: {len(every)} kills, median {statistics.median(times):.1f}, "
                f"longest {max(times):.1f}"
            )


if __name__ == "__main__":
    main()

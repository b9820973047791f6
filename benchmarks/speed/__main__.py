"""Measure how fast Daedalus is, and whether it meets its targets. See docs/performance.md."""

import argparse
import os
import platform
import sys
import traceback
from collections.abc import Iterator, Sequence
from importlib import import_module

from benchmarks.speed.figures import Figure

PARTS = ("start", "overhead", "conversation", "live", "load", "idle")
COLUMNS = ("Part", "Figure", "Measured", "Target", "Note")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; or all")
    parts = parser.parse_args().parts or PARTS
    if unknown := [part for part in parts if part not in PARTS]:
        parser.error(f"There is no part {unknown[0]}. Choose from {', '.join(PARTS)}.")

    print(machine(), end="\n\n")
    print(row(COLUMNS), row(["---"] * len(COLUMNS)), sep="\n", flush=True)
    failures = []
    for part in parts:
        try:
            for figure in figures_of(part):
                print(row(cells(part, figure)), flush=True)
                if figure.is_missed:
                    failures.append(f"Missed: {figure.name}")
        except Exception:
            traceback.print_exc()
            failures.append(f"Could not be measured: {part}")
    if failures:
        print("", *failures, sep="\n")
    return 1 if failures else 0


def figures_of(part: str) -> Iterator[Figure]:
    yield from import_module(f"benchmarks.speed.{part}").measure()


def machine() -> str:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return (
        f"{platform.system()} on {platform.machine()}, {os.cpu_count()} cores, {memory:.0f} GB, "
        f"Python {platform.python_version()}. Load average at the start: {os.getloadavg()[0]:.1f}."
    )


def cells(part: str, figure: Figure) -> list[str]:
    target = "" if figure.at_most is None else f"at most {amount(figure.at_most, figure.unit)}"
    missed = " **missed**" if figure.is_missed else ""
    return [part, figure.name, amount(figure.value, figure.unit), target + missed, figure.note]


def amount(value: float, unit: str) -> str:
    number = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return f"{number} {unit}".strip()


def row(texts: Sequence[str]) -> str:
    return f"| {' | '.join(texts)} |"


if __name__ == "__main__":
    sys.exit(main())

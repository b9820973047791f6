"""Compare the cost and time of one small fix with real agent programs. See docs/performance.md."""

import argparse
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from benchmarks.peers import fix
from benchmarks.peers.programs import TITLES, Program
from benchmarks.peers.routes import installation
from benchmarks.peers.runs import Run
from benchmarks.speed.__main__ import machine, row

# Fresh input over the leanest program's, and time over the fastest one's.
TARGETS = {"quick": (0.5, 1.25), "full": (1.0, 1.6)}


def main() -> int:
    options = _options()
    print(machine(), flush=True)
    with tempfile.TemporaryDirectory() as folder:
        runs = _measure(Path(folder), options)
    programs = [run for side, run in runs.items() if side not in TARGETS]
    least = min(run.fresh for run in programs), min(run.seconds for run in programs)
    rows, misses = [], []
    for side, run in runs.items():
        ratios = [run.fresh / least[0], run.seconds / least[1]]
        cells = [f"{ratio:.2f}" for ratio in ratios]
        for index, target in enumerate(TARGETS.get(side, ())):
            cells[index] += f" (at most {target})"
            if ratios[index] > target:
                cells[index] += " **missed**"
                misses.append(side)
        rows.append([side, str(len(run.calls)), _kb(run.fresh), f"{run.seconds:.1f}", *cells])
    _table(["", "Calls", "Fresh input", "Seconds", "Over the leanest", "Over the fastest"], rows)
    for route in options.routes:
        _print_profile(route, runs[route])
    if options.prompts:
        _save_prompts(options.prompts, runs)
    return 1 if misses else 0


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.peers", description=__doc__)
    parser.add_argument("clone", type=Path, help="a clone of pallets/itsdangerous")
    parser.add_argument("--rounds", type=int, default=3, help="the median one counts (3)")
    parser.add_argument(
        "--programs", nargs="+", choices=TITLES, default=["claude", "codex", "opencode"]
    )
    parser.add_argument("--routes", nargs="+", choices=TARGETS, default=list(TARGETS))
    parser.add_argument("--prompts", type=Path, help="a folder in which to save every request")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1.")
    look = ["git", "-C", options.clone, "cat-file", "-e", fix.COMMIT]
    if subprocess.run(look, capture_output=True).returncode:
        parser.error(f"{options.clone} lacks commit {fix.COMMIT[:7]}: clone pallets/itsdangerous.")
    return options


def _measure(folder: Path, options: argparse.Namespace) -> dict[str, Run]:
    """Each side's run of median time. Sides take turns, after one run each that is not counted."""
    programs = [Program(name, folder / name, options.clone) for name in options.programs]
    with installation(folder / "daedalus", options.clone) as daedalus:
        sides: dict[str, Callable[[float], Run]] = {each.title: each.run for each in programs}
        sides |= {route: partial(daedalus.run, route) for route in options.routes}
        for side, run in sides.items():
            print(f"Warming up {side}", file=sys.stderr)
            fix.require_same_turns(run(0), side)
        rounds = [
            {side: run(fix.REPLY_SECONDS) for side, run in sides.items()}
            for _ in range(options.rounds)
        ]
    return {
        side: sorted((each[side] for each in rounds), key=lambda run: run.seconds)[len(rounds) // 2]
        for side in sides
    }


def _print_profile(route: str, run: Run) -> None:
    calls = Counter(call.role for call in run.calls)
    sent: Counter[str] = Counter()
    for call in run.calls:
        sent[call.role] += len(call.prompt)
    roles = [
        [role, str(calls[role]), _kb(sent[role]), _kb(fresh)]
        for role, fresh in run.fresh_by_role().items()
    ]
    _table([f"Role on the {route} route", "Calls", "Input", "Fresh input"], roles)
    steps = [[name, f"{start:.2f}", f"{end - start:.2f}"] for name, start, end in run.steps]
    _table([f"Step on the {route} route", "Starts at", "Seconds"], steps)


def _save_prompts(folder: Path, runs: dict[str, Run]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for side, run in runs.items():
        for number, call in enumerate(run.calls, 1):
            name = "-".join(filter(None, [side, f"{number:02}", call.role]))
            (folder / f"{name}.jsonl").write_bytes(call.prompt)


def _table(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    print("", *map(row, [columns, ["---"] * len(columns), *rows]), sep="\n")


def _kb(size: int) -> str:
    return f"{size / 1000:.1f} kB"


if __name__ == "__main__":
    sys.exit(main())

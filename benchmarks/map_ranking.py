"""Does the map made from a commit's message name the files that the commit changed?

    .venv/bin/python -m benchmarks.map_ranking REPOSITORY... [--commits 40] [--skip 0]

Each map is of the commit's parent, and is compared with two of the same size: a plain listing,
and the map for no task. "First task" is the map of a repository that nothing was read of before.
Only commits that modify one to five existing code files count.
"""

import argparse
import statistics
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from agents.adapters.context.cache import ContextCache
from agents.adapters.context.map.drawing import draw_map, estimated_tokens, path_in
from agents.adapters.context.map.index import finish_index
from agents.adapters.context.map.kinds import is_code
from agents.adapters.workspace.blobs import CommitBlobs
from agents.adapters.workspace.clone import PrivateClone
from tests.support.repositories import git

TOKENS = 2000
COLUMNS = ("listing", "no task", "map", "map's first 10", "first task", "its first 10")


def changes(repository: Path) -> Iterator[tuple[str, str, set[str]]]:
    """Parent, message and modified code files, newest first."""
    log = git(
        repository,
        *("log", "--no-merges", "--no-renames", "-2000", "--diff-filter=M", "--name-only"),
        "--format=%x01%P%x02%B%x02",
    )
    for entry in log.split("\x01")[1:]:
        parent, message, names = entry.split("\x02")
        changed = set(filter(is_code, names.split("\n")))
        if parent and 1 <= len(changed) <= 5:
            yield parent, message, changed


def listing(paths: list[str]) -> list[str]:
    """Code files alone, the shallowest first: the most that a listing can do."""
    shown, room = [], TOKENS
    for path in sorted(filter(is_code, paths), key=lambda path: (path.count("/"), path)):
        if (room := room - estimated_tokens(path) - 1) >= 0:
            shown.append(path)
    return shown


def shares_found(clone: PrivateClone, parent: str, message: str, changed: set[str]) -> list[float]:
    source = CommitBlobs(clone, parent)

    def mapped(task: str, store: Path = clone.directory) -> list[str]:
        drawn = draw_map(ContextCache(store), source, task, TOKENS, lambda: False)
        lines = (drawn.focus or drawn.overview).splitlines()
        return [path_in(line) for line in lines]

    with tempfile.TemporaryDirectory() as empty:
        first = mapped(message, Path(empty))
    finish_index(ContextCache(clone.directory), source, lambda: False)
    plain, ranked = listing([path for path, _, _ in source.entries()]), mapped(message)
    contenders = (plain, mapped(""), ranked, ranked[:10], first, first[:10])
    return [len(changed.intersection(paths)) / len(changed) for paths in contenders]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", nargs="+", type=Path)
    parser.add_argument("--commits", type=int, default=40)
    parser.add_argument("--skip", type=int, default=0)
    options = parser.parse_args()

    def report(name: str, rows: list[list[float]]) -> None:
        means = (statistics.mean(column) for column in zip(*rows, strict=True))
        cells = (f"{label} {mean:.0%}" for label, mean in zip(COLUMNS, means, strict=True))
        print(f"{name} ({len(rows)} commits): {', '.join(cells)}", flush=True)

    every = []
    for repository in options.repositories:
        with tempfile.TemporaryDirectory() as folder:
            clone = PrivateClone(Path(folder))
            clone.changes.symlink_to(git(repository, "rev-parse", "--absolute-git-dir"))
            chosen = islice(changes(repository), options.skip, options.skip + options.commits)
            rows = [shares_found(clone, *change) for change in chosen]
        report(str(repository), rows)
        every += rows
    report("All", every)


if __name__ == "__main__":
    main()

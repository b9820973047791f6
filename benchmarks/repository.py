"""Context loading, search and prompt size on large repositories, beside git's own commands.

    .venv/bin/python -m benchmarks.repository [--files 500 5000 50000] [--rounds 5]

Real tasks run up to the planner's first request. Each round times git and Daedalus one after the
other, so that other load falls on both, and the medians are compared.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest.mock import patch

import django

from benchmarks.large_repository import make_large_repository
from tests.support.model_server import ModelServer, say
from tests.support.repositories import commit_files
from tests.support.team import one_item

TARGET_FILES = 50_000
LOADING_TARGET, SEARCH_TARGET = 5.0, 2.0
TASK = "Fix the limit in merge_order_cache, so that a closed session sends no invoice"
# As a model writes them, with the option under which git grep reads them alike.
SEARCHES = {
    "merge_order_cache4": "-F",
    r"def \w+_ledger_token12[0-9]+": "-P",
    "(?i)nosuchthing": "-P",
    "parse_graph_route77|send_queue_batch99": "-P",
}
WITHOUT_PLAIN_TEXT = r"[A-Z]{12}\d"  # Git cannot rule files out for this one. It has no target.


def timed(times: list[float], function: Callable) -> Callable:
    def measure(*arguments, **options):
        started = time.perf_counter()
        try:
            return function(*arguments, **options)
        finally:
            times.append(time.perf_counter() - started)

    return measure


class Bench:
    def __init__(self, site, repository: Path) -> None:
        self.site = site
        self.repository = repository
        self.times: dict[str, list[float]] = defaultdict(list)
        site.environment["TARGET_REPO_PATH"] = str(repository)

    def git(self, name: str, *arguments: str) -> list[str]:
        command = ["git", "-C", self.repository, *arguments]
        done = timed(self.times[name], subprocess.run)(command, capture_output=True, text=True)
        return done.stdout.splitlines()

    def load(self, name: str):
        """Times one task's step, and the part of it that is about the context."""
        from agents.actions.control import stop_task
        from agents.flow.steps import load_context as step

        task = self.site.work(self.site.submit(text=TASK), until="load_context")
        parts: list[float] = []
        with (
            patch.object(step, "read_context", timed(parts, step.read_context)),
            patch.object(step, "read_summary", timed(parts, step.read_summary)),
        ):
            timed(self.times[f"{name} step"], self.site.step)()
        self.times[name].append(sum(parts))
        task = self.site.work(task, until="code")
        assert task.cursor.step == "code", task.error
        stop_task(self.site.admin, task.pk)
        return task

    def search(self, task, pattern: str, option: str) -> None:
        from agents.adapters.files.operations import Files
        from agents.adapters.workspace.clone import PrivateClone
        from agents.adapters.workspace.grep import files_holding

        root = task.workspace_directory / "0/files"
        clone = PrivateClone(task.repository.store_directory)
        files = Files(root, partial(files_holding, clone, root))
        expected = self.git(f"git {pattern}", "grep", "-n", option, pattern)
        found = timed(self.times[pattern], files.search)(pattern).splitlines()
        places = [
            {tuple(hit.split(":")[:2]) for hit in hits if ":" in hit} for hits in (expected, found)
        ]
        assert places[0] == places[1], found

    def median(self, name: str) -> float:
        return statistics.median(self.times[name])


def measure(site, repository: Path, files: int, rounds: int) -> bool:
    """Print the figures for one size, and return whether the targets are met."""
    bench = Bench(site, repository)
    task = bench.load("first")
    while task.context["map"]["unread_files"]:
        task = bench.load("first")
    for _ in range(rounds):
        bench.git("status", "status", "--porcelain")
        bench.git("grep", "grep", "-n", "-F", next(iter(SEARCHES)))
        task = bench.load("cached")
        for pattern, option in (SEARCHES | {WITHOUT_PLAIN_TEXT: "-P"}).items():
            bench.search(task, pattern, option)
    prompt = site.requests("planner")[-1].system
    commit_files(repository, {"service0/part0/new.py": "def new():\n    pass\n"})
    bench.load("next")

    baseline = bench.median("status") + bench.median("grep")
    print(f"\n{files:,} files. git status plus git grep: {baseline:.2f} s")
    print(f"  the planner's system prompt: {len(prompt):,} characters")
    print(f"  loads until every file was read: {len(bench.times['first'])}")
    for name, label in (("first", "first load"), ("cached", "cached"), ("next", "a new commit")):
        context, step = (
            bench.times[key][0] if name == "first" else bench.median(key)
            for key in (name, f"{name} step")
        )
        print(
            f"  {label}: context {context:.2f} s ({context / baseline:.1f}x), "
            f"whole step {step:.2f} s ({step / baseline:.1f}x)"
        )
    ratios = {}
    for pattern in (*SEARCHES, WITHOUT_PLAIN_TEXT):
        ratios[pattern] = bench.median(pattern) / bench.median(f"git {pattern}")
        print(f"  search {pattern}: {bench.median(pattern):.2f} s ({ratios[pattern]:.1f}x)")
    return bench.median("cached") < LOADING_TARGET * baseline and all(
        ratios[pattern] <= SEARCH_TARGET for pattern in SEARCHES
    )


def script(request):
    return one_item()(request) if request.tools else say("Services, made of parts.\n" * 200)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, nargs="+", default=[500, 5000, TARGET_FILES])
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()

    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"  # A throw-away home.
    django.setup()
    from django.conf import settings
    from django.core.management import call_command

    from agents.adapters.llm.library import load_litellm
    from tests.support.site import Site

    call_command("migrate", verbosity=0)
    load_litellm()  # As a worker has, before its first task.
    missed = False
    with tempfile.TemporaryDirectory() as folder, ModelServer(script) as model:
        site = Site(model, None, model.environment() | {"SETUP_COMMAND": ""})
        settings.READ_ENVIRONMENT = site.environment.copy
        for files in options.files:
            repository = make_large_repository(Path(folder, f"parcels{files}"), files)
            met = measure(site, repository, files, options.rounds)
            missed = missed or (files >= TARGET_FILES and not met)
    if missed:
        sys.exit(f"A target was missed: loading {LOADING_TARGET:g}x, search {SEARCH_TARGET:g}x.")


if __name__ == "__main__":
    main()

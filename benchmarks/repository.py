"""Context loading, search and checkpoints on large repositories, beside git doing the like.

    .venv/bin/python -m benchmarks.repository [--files 50000] [--rounds 3] [--clone PATH]

Real tasks run up to the coder's first request. Each round times git and Daedalus one after the
other, so that other load falls on both, and the medians are compared. On a busy machine, go by the
ratio of CPU time.
"""

import argparse
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from functools import partial
from pathlib import Path
from unittest.mock import patch

import django

from benchmarks.large_repository import make_large_repository
from tests.support.model_server import ModelServer, http_error, say
from tests.support.repositories import commit_files, git, make_repository
from tests.support.team import one_item, role_of, run

TARGET_FILES, TARGET = 50_000, 2.0
TASK = "Fix the limit in merge_order_cache, so that a closed session sends no invoice"
# As a model writes them, with the option under which git grep reads them alike.
SEARCHES = {
    "merge_order_cache4": "-F",
    r"def \w+_ledger_token12[0-9]+": "-P",
    "(?i)nosuchthing": "-P",
    "parse_graph_route77|send_queue_batch99": "-P",
    r"[A-Z]{12}\d": "-P",  # It has no plain text.
}
WORD = next(iter(SEARCHES))
LOOK = ("status", "grep")
PARTS = ("fetch", "checkout", "context", "checkpoint")  # Of the step that loads the context.
# Each figure, with the git commands that do the like.
BASELINES = {
    "first context": ("grep the commit", *LOOK),
    "first step": ("clone", "grep the commit", *LOOK),
    "new commit's context": LOOK,
    "new commit's step": ("check out", *LOOK),
    "cached context": LOOK,
    "cached step": ("check out", *LOOK),
    **{f"search {pattern}": (f"grep {pattern}",) for pattern in SEARCHES},
}
# Daedalus's own way to check out, and git's fastest way to store new files safely.
GIT_OPTIONS = ("checkout.workers=0", "core.bigFileThreshold=1", "core.fsync=committed", "gc.auto=0")


@dataclass(frozen=True)
class Seconds:
    wall: float = 0
    cpu: float = 0

    def __add__(self, other: "Seconds") -> "Seconds":
        return Seconds(self.wall + other.wall, self.cpu + other.cpu)

    def __sub__(self, other: "Seconds") -> "Seconds":
        return Seconds(self.wall - other.wall, self.cpu - other.cpu)


def now() -> Seconds:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return Seconds(time.perf_counter(), time.process_time() + children.ru_utime + children.ru_stime)


class Bench:
    def __init__(self, site, repository: Path) -> None:
        self.site = site
        self.repository = repository
        self.times: dict[str, list[Seconds]] = defaultdict(list)
        site.environment["TARGET_REPO_PATH"] = str(repository)

    @contextmanager
    def timing(self, name: str) -> Iterator[None]:
        started = now()
        yield
        self.times[name].append(now() - started)

    def git(self, name: str, *arguments: str | Path) -> list[str]:
        options = [word for option in GIT_OPTIONS for word in ("-c", option)]
        with self.timing(name):
            done = subprocess.run(
                ["git", "-C", self.repository, *options, *arguments],
                capture_output=True,
                errors="replace",
            )
        assert not done.stderr, done.stderr
        return done.stdout.splitlines()

    def clone(self, name: str, option: str) -> None:
        copy = self.repository.with_name("copy")
        self.git(name, "clone", "--quiet", option, ".", copy)
        shutil.rmtree(copy)

    def load(self, name: str):
        """Times one task's step, and the part of it that is about the context."""
        from agents.actions.control import stop_task
        from agents.adapters.workspace.workspace import Workspace
        from agents.flow.steps import load_context as step

        def counted(owner: object, function: str):
            return patch.object(owner, function, self.timing(function)(getattr(owner, function)))

        task = self.site.work(self.site.submit(script, TASK), until="load_context")
        with (
            counted(step, "read_context"),
            counted(step, "read_summary"),
            counted(step, "take_start"),
            counted(Workspace, "bring_to"),
            counted(Workspace, "snapshot"),
            self.timing(f"{name} step"),
        ):
            self.site.step()
        context = sum(self.times.pop("read_context") + self.times.pop("read_summary"), Seconds())
        checkout = self.times.pop("bring_to")[0]  # Reading a commit's findings sets it off.
        self.times[f"{name} context"].append(context if name == "cached" else context - checkout)
        self.times[f"{name} checkout"].append(checkout)
        self.times[f"{name} fetch"].append(sum(self.times.pop("take_start"), Seconds()))
        self.times[f"{name} checkpoint"].append(sum(self.times.pop("snapshot"), Seconds()))
        task = self.site.work(task, until="code")
        assert task.cursor.step == "code", task.error
        stop_task(self.site.admin, task.pk)
        return task

    def search(self, task, pattern: str, option: str, *, is_generated: bool) -> None:
        from agents.adapters.files.operations import Files
        from agents.adapters.workspace.clone import PrivateClone
        from agents.adapters.workspace.grep import files_holding

        root = task.workspace_directory / "0/files"
        clone = PrivateClone(task.repository.store_directory)
        files = Files(root, partial(files_holding, clone, root))
        expected = self.git(f"grep {pattern}", "grep", "-n", option, pattern)
        with self.timing(f"search {pattern}"):
            found = files.search(pattern).splitlines()
        theirs, ours = (
            {tuple(hit.split(":")[:2]) for hit in hits if ":" in hit} for hits in (expected, found)
        )
        # A real repository has lock files, which are skipped, and hits beyond the limit.
        assert ours == theirs if is_generated else ours <= theirs, found

    def median(self, *names: str) -> Seconds:
        """The sum of these names' medians."""
        columns = (zip(*map(astuple, self.times[name]), strict=True) for name in names)
        return sum((Seconds(*map(statistics.median, each)) for each in columns), Seconds())

    def report(self, name: str, baseline: tuple[str, ...], note: str = "") -> bool:
        """Print a figure, and return whether it meets the target."""
        ours, theirs = self.median(name), self.median(*baseline)
        print(
            f"  {name}: {ours.wall:.2f} s, {ours.wall / theirs.wall:.1f}x git's "
            f"{theirs.wall:.2f} s ({' + '.join(baseline)}). "
            f"CPU {ours.cpu:.2f} s, {ours.cpu / theirs.cpu:.1f}x. {note}",
            flush=True,
        )
        return ours.wall <= TARGET * theirs.wall


def measure_loads(site, repository: Path, rounds: int, *, is_generated: bool) -> list[str]:
    """Print the figures for one repository, and return those that miss the target."""
    from agents.engine.workers.map_indexing import finish_maps

    bench = Bench(site, repository)
    bench.clone("clone", "--no-local")
    unread = bench.load("first").context["map"]["unread_files"]
    with bench.timing("background"):
        finish_maps()
    paths = git(repository, "ls-files", "-z").split("\0")[:-1]
    code = [path for path in paths if path.endswith((".py", ".js", ".java", ".go", ".ts", ".c"))]
    for number in range(rounds):
        for _ in range(2):  # Git is timed at its best: with a fresh index, and the files in memory.
            git(repository, "status")
            bench.git("warming", "grep", "-n", "-F", WORD)
        bench.git("status", "status", "--porcelain")
        bench.git("grep", "grep", "-n", "-F", WORD)
        bench.git("grep the commit", "grep", "-n", "-F", WORD, "HEAD")
        bench.clone("check out", "--shared")
        task = bench.load("cached")
        assert not task.context["map"]["unread_files"]
        for pattern, option in SEARCHES.items():
            bench.search(task, pattern, option, is_generated=is_generated)
        halved = {path: (repository / path).read_text("latin-1") for path in code[number::997][:10]}
        commit_files(repository, {path: text[: len(text) // 2] for path, text in halved.items()})
        bench.load("new commit's")

    print(f"\n{len(paths):,} files")
    print(f"  the planner's system prompt: {len(site.requests('planner')[-1].system):,} characters")
    wall, cpu = astuple(bench.median("background"))
    print(f"  {unread:,} files read in the background: {wall:.1f} s, CPU {cpu:.1f} s")
    for name in ("first", "new commit's", "cached"):
        parts = {part: bench.median(f"{name} {part}") for part in PARTS}
        listed = (f"{part} {took.wall:.1f} ({took.cpu:.1f})" for part, took in parts.items())
        print(f"  {name} step, in seconds (of CPU): {', '.join(listed)}")
    missed = []
    for name, baseline in BASELINES.items():
        note = f"{bench.median(name).wall / bench.median(*LOOK).wall:.1f}x status + grep alone."
        if not bench.report(name, baseline, note if baseline[1:] and baseline != LOOK else ""):
            missed.append(name)
    return missed


def measure_command(site, folder: Path, files: int) -> list[str]:
    """From the coder's call of a command that makes many files, to its next request.

    The command after it is timed too, since the files become a git tree before that one runs.
    """
    from agents.adapters.workspace.trees import MOST_PACKED

    bench = Bench(site, make_repository(folder / "small", {"README.md": "Small.\n"}))
    command = (
        f"for n in $(seq {files // 1000}); do mkdir -p many/$n; "
        "seq ${n}000 ${n}999 | split -l 1 -a 3 -d - many/$n/; done"
    )
    moments, replies = [], [run(command, timeout=3000), run("true"), http_error(400)]

    def coder(request):
        if role_of(request) != "coder":
            return script(request)
        moments.append(now())
        return replies[min(len(moments), len(replies)) - 1]

    task = site.start(coder, TASK)
    assert f"{command} (exit code 0)" in site.timeline(task), site.timeline(task)
    baselines = {
        f"a command that makes {files:,} files": ("the command", "add", "write-tree"),
        "the command after it": ("add", "write-tree"),
    }
    for number, name in enumerate(baselines):
        bench.times[name].append(moments[number + 1] - moments[number])
    with bench.timing("the command"):
        subprocess.run(command, shell=True, cwd=bench.repository, check=True)
    folders, at_once = sorted(bench.repository.glob("many/*")), MOST_PACKED // 1000
    with bench.timing("add"):  # In one call, git's time would grow with the square of the files.
        for start in range(0, len(folders), at_once):
            bench.git("add some", "add", *folders[start : start + at_once])
    bench.git("write-tree", "write-tree")
    return [name for name, baseline in baselines.items() if not bench.report(name, baseline)]


def script(request):
    return one_item()(request) if request.tools else say("Services, made of parts.\n" * 200)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--files", type=int, default=TARGET_FILES, help="The command makes 4 times as many."
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--clone", type=Path, help="Load and search a clone of this repository.")
    options = parser.parse_args()

    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"  # A throw-away home.
    django.setup()
    from django.conf import settings
    from django.core.management import call_command

    from agents.adapters.llm.library import load_litellm
    from tests.support.site import Site

    call_command("migrate", verbosity=0)
    load_litellm()  # As a worker has, before its first task.
    settings.SHELL_TIMEOUT_SECONDS = 3000
    no_commands = {f"{purpose}_COMMAND": "" for purpose in ("SETUP", "TEST", "LINT", "BUILD")}
    with tempfile.TemporaryDirectory() as name, ModelServer(script) as model:
        folder, repository = Path(name), Path(name, "parcels")
        site = Site(model, None, model.environment() | no_commands)
        settings.READ_ENVIRONMENT = site.environment.copy
        if options.clone:  # Without the history, which would be most of the first step.
            git(
                folder,
                "clone",
                "--quiet",
                "--depth=1",
                options.clone.absolute().as_uri(),
                repository,
            )
        else:
            make_large_repository(repository, options.files)
        missed = measure_loads(site, repository, options.rounds, is_generated=not options.clone)
        if not options.clone:
            missed += measure_command(site, folder, max(4 * options.files, 1000))
    if missed and options.files >= TARGET_FILES:
        sys.exit(f"Over {TARGET:g} times git: {', '.join(missed)}.")


if __name__ == "__main__":
    main()

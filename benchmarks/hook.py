"""Times `ddl hook claude` as a whole process, beside a commit in a shadow git repository.

    .venv/bin/python benchmarks/hook.py [--files 5000 50000] [--rounds 21] [--copy]

After each one-file edit the contenders run in shuffled order, so that other load on the machine
falls on all alike. That is done under `ddl run` and then without it, and each part ends by checking
that the checkpoints hold every edit. An idle `ddl run` and the other commands are timed too.
"""

import argparse
import contextlib
import json
import os
import random
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from checkpoints.ddl.runs import hook_command

DDL = str(Path(sys.executable).with_name("ddl"))
# Files -> how many times faster than each baseline the hook must be under `ddl run`.
TARGETS = {5_000: {"copy": 4.0, "shadow git": 1.5}, 50_000: {"copy": 12.0, "shadow git": 8.0}}
FEW_ROUNDS = 3  # For the copy, which takes seconds, and for the other commands.
IDLE_SECONDS = 5
MOST_IDLE_CPU = 0.01


class Bench:
    def __init__(self, scratch: Path, files: int, per_directory: int) -> None:
        self.scratch = scratch
        self.root = scratch / "project"
        self.random = random.Random(1)
        self.transcript = scratch / "claude/projects/project/session.jsonl"
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(scratch),
            "DAEDALUS_HOME": str(scratch / "home"),
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        self.paths = [self._create(number, per_directory) for number in range(files)]
        self.edits: list[tuple[Path, bytes]] = []

    def _create(self, number: int, per_directory: int) -> Path:
        folder = number // per_directory
        path = self.root / f"package{folder // 20}/module{folder % 20}/file{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(self.random.randbytes(self.random.randint(100, 2000)).hex("\n", 32))
        return path

    def run(self, *command: str | Path, stdin: bytes = b"") -> bytes:
        return subprocess.run(
            command,
            cwd=self.root,
            env=self.environment,
            input=stdin,
            capture_output=True,
            check=True,
        ).stdout

    @property
    def state(self) -> Path:
        return next((self.scratch / "home/repos").iterdir())

    @contextlib.contextmanager
    def ddl_run(self) -> Iterator[psutil.Process]:
        """`ddl run` around a program that only waits. Its hook is called from here."""
        # Cursor is the agent that ddl neither questions nor passes any option.
        command = [DDL, "run", "--agent", "cursor", "--", "sh", "-c", "echo started; exec cat"]
        pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
        with subprocess.Popen(
            command, cwd=self.root, env=self.environment, stdin=pipe, stdout=pipe, stderr=quiet
        ) as process:
            if not process.stdout or not process.stdout.readline():
                sys.exit("`ddl run` did not start.")
            yield psutil.Process(process.pid)

    def prepare(self) -> float:
        """Returns the time of the first checkpoint."""
        (self.scratch / ".gitconfig").write_text(
            "[user]\nname = Bench\nemail = bench@example.com\n[gc]\nauto = 0\n"
            "[maintenance]\nauto = false\n[init]\ndefaultBranch = main\n"
        )
        (self.root / "node_modules/package").mkdir(parents=True)
        (self.root / ".gitignore").write_text("node_modules/\n")
        self.run("git", "init", "-q")
        names = b"\0".join(bytes(path.relative_to(self.root)) for path in self.paths)
        self.run("git", "update-index", "--add", "--info-only", "-z", "--stdin", stdin=names)
        self.run("git", "init", "-q", "--bare", self.scratch / "shadow")
        self.transcript.parent.mkdir(parents=True)
        self.transcript.write_text((json.dumps({"type": "user", "text": "x" * 1000}) + "\n") * 1000)
        self.run(DDL, "init")
        time.sleep(1.1)  # Git rereads files that are as new as its index, to the second.
        self.shadow_git()
        return timed(lambda: self.run(DDL, "save"))

    def edit(self) -> Path:
        path = self.random.choice(self.paths)
        with path.open("a") as file:
            file.write(f"\n# {self.random.random()}")
        with self.transcript.open("a") as file:
            file.write(json.dumps({"type": "user", "text": str(path)}) + "\n")
        return path

    def hook(self) -> None:
        # A command names no file, so the hook has to find the edit by itself.
        payload = {
            "session_id": "session",
            "transcript_path": str(self.transcript),
            "cwd": str(self.root),
            "tool_name": "Bash",
            "tool_input": {"command": "make clean"},
        }
        options = ["--state", str(self.state)]
        options += [f for run in self.state.glob("runs/*") for f in ("--run", run.name)]
        command = shlex.split(hook_command("claude", options))
        self.run(*command, stdin=json.dumps(payload).encode())

    def shadow_git(self) -> None:
        git = ("git", f"--git-dir={self.scratch}/shadow", "--work-tree=.")
        self.run(*git, "add", "-A")
        self.run(*git, "commit", "-qm", "checkpoint")

    def copy(self) -> None:
        entries = [entry for entry in self.root.iterdir() if entry.name != ".git"]
        self.run("cp", "-a", *entries, tempfile.mkdtemp(prefix="copy", dir=self.scratch))

    def measure(self, rounds: int, with_copy: bool = False) -> dict[str, list[float]]:
        contenders = {"hook": self.hook, "shadow git": self.shadow_git}
        contenders |= {"copy": self.copy} if with_copy else {}
        self.edits = []
        times: dict[str, list[float]] = {name: [] for name in contenders}
        self.hook()  # From now on `ddl run` knows that the hook is live.
        for number in range(rounds + 1):
            if number > FEW_ROUNDS:
                contenders.pop("copy", None)
            path = self.edit()
            self.edits.append((path, path.read_bytes()))
            for name in self.random.sample(sorted(contenders), len(contenders)):
                os.sync()  # Nobody pays for writing out the copy before.
                times[name].append(timed(contenders[name]))
        self.verify()
        return {name: values[1:] for name, values in times.items()}  # The first round warms up.

    def verify(self) -> None:
        log = json.loads(self.run(DDL, "log", "--json", "-n", str(len(self.edits))))[::-1]
        for checkpoint, (path, content) in zip(log, self.edits, strict=True):
            if checkpoint["trigger"] != "hook":
                sys.exit("`ddl run` took checkpoints by itself, which did the hook's work for it.")
            name = f"{checkpoint['tree']}:{path.relative_to(self.root)}"
            if self.run("git", f"--git-dir={self.state}/store", "show", name) != content:
                sys.exit(f"Checkpoint {checkpoint['id']} missed the edit to {path}.")

    def measure_commands(self) -> dict[str, list[float]]:
        """Time the other commands, each with one file changed and without `ddl run`."""
        times: dict[str, list[float]] = {}
        for _ in range(FEW_ROUNDS):
            saved = self.run(DDL, "save").decode().strip()
            for command in (
                *("status", "diff", "diff --stat", "log", "undo", "save", "restore ID"),
                *("shell -- true", "run -- true", "gc", "where"),
            ):
                self.edit()
                words = command.replace("ID", saved).split()
                times.setdefault(command, []).append(timed(lambda w=words: self.run(DDL, *w)))
        return times


def idle_share(process: psutil.Process) -> float:
    before = sum(process.cpu_times()[:2])
    time.sleep(IDLE_SECONDS)
    return (sum(process.cpu_times()[:2]) - before) / IDLE_SECONDS


def remove(tree: Path) -> None:
    """Remove a folder with several threads: one takes minutes on a disk that discards at once."""
    with ThreadPoolExecutor(32) as threads:
        for folder, _, names in os.walk(tree):
            threads.submit(lambda f=folder, n=names: [os.unlink(f"{f}/{name}") for name in n])
    shutil.rmtree(tree)


def timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1000


def report(title: str, times: dict[str, list[float]], targets: dict[str, float]) -> bool:
    print(f" {title}; load {os.getloadavg()[0]:.1f}")
    all_met = True
    for name, values in times.items():
        ratio = statistics.median(values) / statistics.median(times["hook"])
        line = f"  {name:14}{statistics.median(values):7.0f} ms"
        line += f"  ({min(values):.0f} to {max(values):.0f})  {ratio:.1f} x the hook"
        if target := targets.get(name):
            all_met &= ratio >= target
            line += f", target {target}: {'met' if ratio >= target else 'MISSED'}"
        print(line, flush=True)
    return all_met


def main() -> int:
    parser = argparse.ArgumentParser(description="Time the hook beside its baselines.")
    parser.add_argument("--files", type=int, nargs="+", default=list(TARGETS))
    parser.add_argument("--per-directory", type=int, default=25)
    parser.add_argument("--rounds", type=int, default=21)
    parser.add_argument("--copy", action="store_true", help="also time `cp -a` of the tree")
    options = parser.parse_args()
    met = []
    for files in options.files:
        scratch = Path(tempfile.mkdtemp(prefix="ddl-benchmark-")).resolve()
        try:
            bench = Bench(scratch, files, options.per_directory)
            print(f"\n{files:,} files; first checkpoint {bench.prepare():,.0f} ms")
            with bench.ddl_run() as process:
                times = bench.measure(options.rounds, options.copy)
                met.append(report("Under `ddl run`", times, TARGETS.get(files, {})))
                idle = idle_share(process)
            met.append(idle < MOST_IDLE_CPU)
            print(f"  idle: {idle:.1%} of a core, target under {MOST_IDLE_CPU:.0%}")
            report("Without it", bench.measure(options.rounds // 2) | bench.measure_commands(), {})
        finally:
            remove(scratch)
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())

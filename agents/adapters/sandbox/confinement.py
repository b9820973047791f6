"""Holds a bubblewrap command to its limits: by control group, or else as far as a user can."""

import contextlib
import math
import os
import random
import re
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import dataclass

from agents.adapters.sandbox.cgroups import Groups, limited_groups
from agents.adapters.sandbox.identity import server_is_root
from agents.adapters.sandbox.profile import Limits


@dataclass(frozen=True)
class Confinement:
    groups: Groups
    outside: list[str]  # Shell lines for the process that becomes bwrap.
    prefix: list[str]  # The program to start bwrap through, if any.
    inside: list[str]  # Shell lines for process 1.
    description: str


@contextlib.contextmanager
def confinement(limits: Limits, *, freezable: bool = False) -> Iterator[Confinement]:
    with limited_groups(limits, freezable=freezable) as groups:
        outside = [f"echo 0 > {shlex.quote(str(file))}" for file in groups.join_files]
        prefix, inside = [], []
        held = groups.by_controller

        memory = f"{limits.memory_mb} MB of memory (cgroup)"
        if "memory" not in held:
            # Data, not address space: Node, Go and Java reserve far more than they use.
            inside.append(f"ulimit -d {limits.memory_mb * 1024}")
            memory = f"{limits.memory_mb} MB of memory for each process (rlimit)"

        cpus = f"{limits.cpus:g} CPUs (cgroup)"
        if "cpu" not in held:
            cpus = "no limit on CPU, since taskset is missing"
            if taskset := shutil.which("taskset"):
                available = sorted(os.sched_getaffinity(0))
                cores = random.sample(available, min(math.ceil(limits.cpus), len(available)))
                prefix = [taskset, "-c", ",".join(map(str, cores))]
                cpus = f"{len(cores)} CPUs (affinity)"

        processes = f"{limits.processes} processes (cgroup)"
        if "pids" not in held:
            processes = "no limit on processes"
            if _counts_processes_per_sandbox():
                # bash and dash have different letters for it.
                inside.append(f"ulimit -u {limits.processes} || ulimit -p {limits.processes}")
                processes = f"{limits.processes} processes (rlimit)"

        yield Confinement(groups, outside, prefix, inside, f"{memory}, {cpus}, {processes}")


def limits_in_force(limits: Limits) -> str:
    with confinement(limits) as confined:
        return confined.description


def _counts_processes_per_sandbox() -> bool:
    """Whether RLIMIT_NPROC counts per sandbox. Old kernels count per user, and all exempt root."""
    version = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
    return version >= (5, 14) and not server_is_root()

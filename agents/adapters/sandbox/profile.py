"""Which sandbox a task has, and how it is furnished."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Limits:
    memory_mb: int = 4096
    cpus: float = 2.0
    processes: int = 1024
    disk_mb: int = 20_480

    def __str__(self) -> str:
        return f"{self.memory_mb} MB of memory, {self.cpus:g} CPUs and {self.processes} processes"

    @property
    def memory_bytes(self) -> int:
        return self.memory_mb * 1024 * 1024

    @property
    def out_of_memory(self) -> str:
        return (
            f"[Out of memory: a process was killed at the sandbox's limit of {self.memory_mb} MB, "
            "which SANDBOX_MEMORY_MB sets.]"
        )


@dataclass(frozen=True)
class Profile:
    backend: str
    limits: Limits = Limits()
    variables: Mapping[str, str] = field(default_factory=dict)  # For every command.
    mirrors: Mapping[str, str] = field(default_factory=dict)  # For the set-up run.
    image: str = ""
    slot: Path | None = None  # Stands for the one container: see containers.py.
    allowed_hosts: tuple[str, ...] = ()  # What set-up may reach although it is not public.
    # On the host, the pinned programs that commands get, by the names that call them.
    programs: Mapping[str, str] = field(default_factory=dict)

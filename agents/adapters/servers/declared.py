"""The services that a repository asks for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Service:
    """A server of `KNOWN`, by its name, or any other by the command that runs it."""

    name: str
    version: str = ""  # An image's tag, such as 16 or 16-alpine.
    image: str = ""  # For Docker, in place of the official one, such as pgvector/pgvector:pg16.
    port: int = 0  # In place of the usual one.
    # A known server takes those of its official image, such as POSTGRES_DB.
    variables: Mapping[str, str] = field(default_factory=dict)
    run: str = ""
    ready: str = ""  # A command that succeeds once `run` answers.

    def __post_init__(self) -> None:
        # A service is part of cache keys, and PostgreSQL stores JSON in an order of its own.
        object.__setattr__(self, "variables", dict(sorted(self.variables.items())))


@dataclass(frozen=True)
class ServicePlan:
    services: tuple[Service, ...] = ()
    prepare: str = ""  # Runs once the services answer, before any other command.

    def __bool__(self) -> bool:
        return bool(self.services or self.prepare)

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> "ServicePlan":
        """Read the keys `services` and `prepare`, as `asdict` writes them. Both are optional."""
        services = tuple(Service(**each) for each in stored.get("services") or ())
        return cls(services, stored.get("prepare") or "")

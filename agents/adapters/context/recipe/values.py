"""What `.daedalus.yml` holds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from agents.adapters.servers.declared import Service, ServicePlan

FILE_NAME = ".daedalus.yml"
COMMANDS = ("setup", "lint", "build", "test")


@dataclass(frozen=True)
class McpServer:
    command: str  # A shell line that speaks the protocol on stdin and stdout, in the sandbox.
    variables: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Recipe:
    """What is None, or is not among the `commands`, is left to detection. "" means none."""

    commands: Mapping[str, str] = field(default_factory=dict)
    image: str = ""
    variables: Mapping[str, str] = field(default_factory=dict)
    services: tuple[Service, ...] | None = None
    prepare: str | None = None
    mcp: Mapping[str, McpServer] = field(default_factory=dict)

    @property
    def plan(self) -> ServicePlan:
        return ServicePlan(self.services or (), self.prepare or "")

    def over(self, detected: "DetectedServices | None") -> "Recipe":
        """Fill in what was detected, unless this recipe lists its own services."""
        if not detected or self.services is not None:
            return self
        prepare = detected.prepare if self.prepare is None else self.prepare
        variables = {**detected.variables, **self.variables}
        return Recipe(self.commands, self.image, variables, detected.services, prepare, self.mcp)


@dataclass(frozen=True)
class DetectedServices:
    source: str  # The file, and the job in it.
    services: tuple[Service, ...]
    variables: Mapping[str, str] = field(default_factory=dict)
    prepare: str = ""
    # CI runs the tests beside them. A Compose file alone may only describe production.
    serves_tests: bool = True

    @classmethod
    def load(cls, stored: Mapping[str, Any]) -> Self:
        return cls(**{**stored, "services": ServicePlan.from_stored(stored).services})

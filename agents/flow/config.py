"""The configuration that a task keeps from its start until a person resumes it."""

from dataclasses import dataclass, field

from agents.adapters.outside.programs import BUILT_IN

PURPOSES = ("setup", "test", "lint", "build")
MODEL_ROLES = ("planner", "coder_1", "coder_2", "tester", "documenter", "router")
CODER_ROLES = ("coder_1", "coder_2")
SWITCHES = ("peer_review", "planner_review", "memory", "fabrications")


@dataclass(frozen=True)
class TaskConfig:
    models: dict[str, str]  # By role in MODEL_ROLES.
    fallback_model: str
    max_iterations: int
    commands: dict[str, str]  # By purpose, in place of the detected ones. "" means none.
    switched_off: list[str] = field(default_factory=list)  # An evaluation's choice of SWITCHES.
    hidden_paths: list[str] = field(default_factory=list)  # Where an evaluation's answers lie.
    agents: dict[str, str] = field(default_factory=dict)  # By role in CODER_ROLES.

    def agent_of(self, role: str) -> str:
        """Who writes the role's code: BUILT_IN, a known program's name, or `acp:COMMAND`."""
        return self.agents.get(role, BUILT_IN)

"""Which agents can be a coder here, and whether those that are chosen can work."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from shutil import which

from agents.adapters.outside.programs import BUILT_IN, PROGRAMS, Program, program_named
from agents.adapters.providers.protocols import why_unusable
from agents.flow.config import CODER_ROLES
from agents.models import Repository
from agents.queries.configuration import current_environment, named_agents, role_agents, role_models


@dataclass(frozen=True)
class ProgramState:
    program: Program
    path: str
    is_chosen: bool


def agent_title(name: str) -> str:
    """An agent's name for people. A command is shown whole, since two may start one program."""
    if name in PROGRAMS:
        return PROGRAMS[name].title
    return "Built-in" if name == BUILT_IN else name


def configured_agents(repositories: Iterable[Repository] = ()) -> list[str]:
    """The valid outside agents that .env, the settings page or one of the repositories names."""
    names = [name for named in named_agents().values() for name in named]
    names += [each.agent_of(role) for each in repositories for role in CODER_ROLES]
    return [name for name in dict.fromkeys(names) if _program(name)]


def offered_agents(repositories: Iterable[Repository]) -> dict[str, str]:
    """Titles by name, for a form. Empty if there is nothing to choose but the built-in coder."""
    states = program_states(repositories)
    names = [state.program.name for state in states if state.path or state.is_chosen]
    return {name: agent_title(name) for name in (BUILT_IN, *names)} if names else {}


def program_states(repositories: Iterable[Repository]) -> list[ProgramState]:
    """The known programs, and then the commands that are configured."""
    chosen = configured_agents(repositories)
    programs = filter(None, map(_program, dict.fromkeys([*PROGRAMS, *chosen])))
    return [ProgramState(each, path_of(each), each.name in chosen) for each in programs]


def path_of(program: Program) -> str:
    """Where this host has the program. Empty if it does not."""
    return which(program.command[0]) or ""


def coder_problems(agents: Mapping[str, str], models: Mapping[str, str]) -> dict[str, str]:
    """By role, why a coder cannot work: its agent is unknown, or cannot use the role's model."""
    outside = {role: name for role, name in agents.items() if name != BUILT_IN}
    environment = current_environment() if outside else {}
    problems = {}
    for role, name in outside.items():
        try:
            program_named(name)
        except ValueError as error:  # Only a value from .env is stored unchecked.
            problems[role] = f"Correct {role.upper()}_AGENT. {error}"
            continue
        if problem := why_unusable(name, models[role], environment):
            problems[role] = problem
    return problems


def configured_problems(repository: Repository | None = None) -> dict[str, str]:
    """`coder_problems` of a task that makes no choice of its own."""
    return coder_problems(role_agents(repository), role_models(repository))


def _program(name: str) -> Program | None:
    try:
        return program_named(name)
    except ValueError:
        return None

"""What is configured, from the repository, the settings page and the environment together."""

import hashlib
from collections.abc import Callable, Mapping
from pathlib import Path

from django.conf import settings

from agents.adapters.context.variables import parse_mirrors, parse_variables
from agents.adapters.outside.programs import BUILT_IN
from agents.adapters.providers.settings import default_model
from agents.adapters.sandbox.availability import Choice, choose_backend
from agents.adapters.sandbox.engine import engine_problem
from agents.adapters.sandbox.exposure import REMOTE_FIX, is_exposed
from agents.adapters.sandbox.profile import Limits, Profile
from agents.adapters.workspace.forge_hosts import with_saved
from agents.adapters.workspace.signing import signing_key
from agents.faults import Fault, RepositoryFault
from agents.flow.config import CODER_ROLES, MODEL_ROLES, PURPOSES, TaskConfig
from agents.known_secrets import without_secrets
from agents.models import Installation, Repository, Task
from agents.models.repositories import NO_COMMAND
from agents.refusals import Refusal


def current_environment() -> dict[str, str]:
    """The settings in force. A key entered in the browser wins, so it can replace a bad one."""
    return with_saved(settings.READ_ENVIRONMENT(), Installation.load().providers)


def target_path(environment: Mapping[str, str]) -> Path | None:
    named = environment.get("TARGET_REPO_PATH", "").strip()
    return Path(named).expanduser().resolve() if named else None


def role_models(repository: Repository | None = None) -> dict[str, str]:
    """Each role's model. A repository's choice beats the installation's, and a role's beats all."""
    environment = current_environment()
    installation = Installation.load()
    default = default_model(environment)
    chosen = {}
    for role in MODEL_ROLES:
        candidates = [
            *([repository.model_of(role), repository.model] if repository else []),
            installation.model_of(role),
            environment.get(f"{role.upper()}_MODEL", ""),
            installation.model,
            environment.get("DAEDALUS_MODEL", ""),
        ]
        chosen[role] = next((name.strip() for name in candidates if name.strip()), default)
    return chosen


def named_agents(repository: Repository | None = None) -> dict[str, list[str]]:
    """The agents that a repository, the settings page and .env name for each coder, in order."""
    environment = settings.READ_ENVIRONMENT()
    rows = [row for row in (repository, Installation.load()) if row]
    named = {}
    for role in CODER_ROLES:
        # A command is shown to developers and run in the sandbox, so it must hold no key.
        from_file = environment.get(f"{role.upper()}_AGENT", "").strip()
        names = [*(row.agent_of(role) for row in rows), from_file and without_secrets(from_file)]
        named[role] = list(filter(None, names))
    return named


def role_agents(repository: Repository | None = None) -> dict[str, str]:
    return {role: next(iter(names), BUILT_IN) for role, names in named_agents(repository).items()}


def task_models(task: Task) -> dict[str, str]:
    return dict.fromkeys(MODEL_ROLES, task.model) if task.model else role_models(task.repository)


def task_agents(task: Task) -> dict[str, str]:
    """The agents that a task would now get. The demo's replies are the built-in coder's."""
    own = BUILT_IN if task.is_demo else task.agent
    return dict.fromkeys(CODER_ROLES, own) if own else role_agents(task.repository)


def resolve_config(task: Task) -> TaskConfig:
    environment = current_environment()
    repository = task.repository
    is_target = target_path(environment) == Path(repository.path)
    commands = {}
    for purpose in PURPOSES:
        if own := getattr(repository, f"{purpose}_command").strip():
            commands[purpose] = "" if own.lower() == NO_COMMAND else own.replace("\r\n", "\n")
        elif is_target and (setting := f"{purpose.upper()}_COMMAND") in environment:
            commands[purpose] = environment[setting].strip()
    return TaskConfig(
        models=task_models(task),
        fallback_model=environment.get("FALLBACK_MODEL", "").strip(),
        max_iterations=settings.MAX_ITERATIONS_PER_ITEM,
        commands=commands,
        agents=task_agents(task),
    )


def choose_sandbox(docker_problem: Callable[[], str | None] = engine_problem) -> Choice:
    """Where commands run. Raises Fault, with the fix, if they cannot."""
    choice = _first_that_works(docker_problem)
    if choice.backend == "local" and forbids_plain_processes():
        raise Fault(
            "Commands would run with no sandbox while Daedalus listens beyond loopback: "
            f"install bubblewrap, {REMOTE_FIX}"
        )
    return choice


def forbids_plain_processes() -> bool:
    return not settings.ALLOW_UNSANDBOXED_REMOTE and is_exposed(settings.DAEDALUS_HOME)


def runs_unsandboxed() -> bool:
    """Whether commands may run as plain processes, if only because a task's image is missing."""
    # Every page asks, and trying bubblewrap starts a process.
    if settings.SANDBOX != "local" and Installation.load().local_sandbox_allowed_by_id is None:
        return False
    try:
        return _first_that_works(lambda: "Docker is not asked.").backend == "local"
    except Fault:
        return False


def sandbox_limits() -> Limits:
    return Limits(
        settings.SANDBOX_MEMORY_MB,
        settings.SANDBOX_CPUS,
        settings.SANDBOX_PROCESSES,
        settings.SANDBOX_DISK_MB,
    )


def sandbox_profile(repository: Repository, stack_image: str, slot: Path) -> Profile:
    """A task's sandbox settings. Only Docker uses the image and the slot."""
    try:
        variables = parse_variables(repository.sandbox_variables)
        mirrors = parse_mirrors(repository.package_mirrors)
    except Refusal as refusal:
        raise RepositoryFault(
            f"Mend the sandbox on the repository's admin page. {refusal}"
        ) from refusal
    image = repository.sandbox_image or settings.SANDBOX_IMAGE or stack_image
    return Profile(
        "docker", sandbox_limits(), variables, mirrors, image, slot, settings.SETUP_ALLOWED_HOSTS
    )


def container_slots() -> Path:
    """The folder of this installation's containers. Others may share the workspaces and engine."""
    name = hashlib.sha256(bytes(settings.DAEDALUS_HOME)).hexdigest()[:12]
    return settings.DAEDALUS_WORKSPACE_DIR / "containers" / name


def hidden_from_sandboxes() -> list[Path]:
    real = Repository.objects.real()  # The others lie in our own folders.
    own = (settings.DAEDALUS_HOME, settings.DAEDALUS_WORKSPACE_DIR, Path(".env").resolve())
    key = filter(None, [signing_key(settings.READ_ENVIRONMENT())])
    return [*own, *key, *map(Path, real.values_list("path", flat=True))]


def _first_that_works(docker_problem: Callable[[], str | None]) -> Choice:
    allowed = Installation.load().local_sandbox_allowed_by_id is not None
    return choose_backend(settings.SANDBOX, local_allowed=allowed, docker_problem=docker_problem)

"""What is configured, from the repository, the settings page and the environment together."""

from collections.abc import Mapping
from pathlib import Path

from django.conf import settings

from agents.faults import Fault
from agents.models import Installation, Repository, Task
from agents.models.repositories import NO_COMMAND
from agents.rules.config import DEFAULT_MODEL, MODEL_ROLES, PURPOSES, TaskConfig
from agents.sandbox.availability import choose_backend


def current_environment() -> dict[str, str]:
    """A key entered in the browser wins, since that is how a refused one gets corrected."""
    return settings.READ_ENVIRONMENT() | Installation.load().providers


def target_path(environment: Mapping[str, str]) -> Path | None:
    named = environment.get("TARGET_REPO_PATH", "").strip()
    return Path(named).expanduser().resolve() if named else None


def role_models(repository: Repository | None = None) -> dict[str, str]:
    """The narrower choice wins: repository over installation, and one role over all roles."""
    environment = current_environment()
    installation = Installation.load()
    chosen = {}
    for role in MODEL_ROLES:
        candidates = [
            *([repository.model_of(role), repository.model] if repository else []),
            installation.model_of(role),
            environment.get(f"{role.upper()}_MODEL", ""),
            installation.model,
            environment.get("DAEDALUS_MODEL", ""),
        ]
        chosen[role] = next((name.strip() for name in candidates if name.strip()), DEFAULT_MODEL)
    return chosen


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
        models=dict.fromkeys(MODEL_ROLES, task.model) if task.model else role_models(repository),
        fallback_model=environment.get("FALLBACK_MODEL", "").strip(),
        max_iterations=settings.MAX_ITERATIONS_PER_ITEM,
        commands=commands,
    )


def sandbox_backend() -> str:
    """The backend that commands run in. Raises Fault, with the fix, if there is none."""
    allowed = Installation.load().local_sandbox_allowed_by_id is not None
    return choose_backend(settings.SANDBOX, local_allowed=allowed)


def runs_unsandboxed() -> bool:
    # Every page asks, and trying bubblewrap starts a process.
    if settings.SANDBOX != "local" and Installation.load().local_sandbox_allowed_by_id is None:
        return False
    try:
        return sandbox_backend() == "local"
    except Fault:
        return False

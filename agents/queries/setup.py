"""How far an installation is set up. Nothing here holds a key, so all of it may be shown."""

import socket
from dataclasses import dataclass

from django.conf import settings
from django.contrib.auth.models import User

from agents.adapters.providers import names
from agents.adapters.sandbox.availability import bubblewrap_problem
from agents.faults import Fault
from agents.models import Installation
from agents.queries.access import repositories_for
from agents.queries.allow_list import allow_list
from agents.queries.coders import configured_problems
from agents.queries.configuration import (
    choose_sandbox,
    current_environment,
    role_models,
    target_path,
)
from agents.queries.workers import running_workers


@dataclass(frozen=True)
class SandboxState:
    backend: str  # Empty if commands cannot run at all. "remote" if other hosts run them.
    problem: str  # Why not, or why it is not a better one.
    allowed_by: User | None  # Who consented to plain processes.


def sandbox_state() -> SandboxState:
    allowed_by = Installation.load().local_sandbox_allowed_by
    if _workers_are_elsewhere():
        return SandboxState("remote", "", allowed_by)
    try:
        choice = choose_sandbox()
    except Fault as fault:
        return SandboxState("", str(fault), allowed_by)
    problem = ""
    if choice.backend == "local" and choice.why_not_docker:
        problem = f"{choice.why_not_docker} {bubblewrap_problem() or ''}"
    return SandboxState(choice.backend, problem, allowed_by)


def what_is_lacking(user: User) -> str:
    """The first thing that would stop a task, as a sentence. Empty if there is none."""
    environment = current_environment()
    repositories = repositories_for(user).filter(is_sample=False)
    default = Installation.load().default_repository
    for model in role_models(default).values():
        if missing := names.missing_setting(model, environment):
            return missing
    if problems := configured_problems(default):
        return next(iter(problems.values()))
    added = repositories.filter(is_added=True)
    if not (target_path(environment) or allow_list().file or added.exists()):
        return "No repository is named yet: add one on the settings page."
    sandbox = sandbox_state()
    return "" if sandbox.backend else sandbox.problem


def _workers_are_elsewhere() -> bool:
    """Whether only other hosts run workers, so that this host's sandbox does not matter."""
    hosts = set(running_workers().values_list("host", flat=True))
    return socket.gethostname() not in hosts and bool(hosts or settings.DAEDALUS_REDIS_URL)

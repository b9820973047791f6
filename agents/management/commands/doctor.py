import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import date
from functools import partial
from pathlib import Path
from time import monotonic, sleep
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.core import mail
from django.core.management.base import CommandError
from django.db import connection

from agents import hooks
from agents.actions import health
from agents.actions.registry import register_target, sync_registry
from agents.adapters import llm
from agents.adapters.context.cache import ContextCache
from agents.adapters.context.files import RepositoryFiles
from agents.adapters.context.recipe.detection import detect_services
from agents.adapters.context.recipe.parsing import recipe_at
from agents.adapters.providers.table import retirement_of
from agents.adapters.providers.traits import chosen_effort
from agents.adapters.sandbox import Profile
from agents.adapters.sandbox.confinement import limits_in_force
from agents.adapters.sandbox.images import docker_problem, image_for
from agents.adapters.sandbox.sandbox import never
from agents.adapters.sandbox.services.programs import describe
from agents.adapters.sandbox.services.servers import plan_fingerprint
from agents.adapters.sandbox.toolchain import find_toolchain, shown_paths
from agents.adapters.servers.declared import Service, ServicePlan
from agents.adapters.workspace.clone import COMMITTER
from agents.adapters.workspace.git import git_version
from agents.adapters.workspace.signing import load_signer, signing_key
from agents.engine.database.migrating import migrate
from agents.faults import Fault
from agents.flow.config import MODEL_ROLES
from agents.management.base import DaedalusCommand
from agents.management.coder_checks import coder_checks
from agents.management.worker_state import a_worker_is_starting, adopt_worker_paths
from agents.models import Repository, Worker
from agents.queries.allow_list import AllowList
from agents.queries.configuration import (
    choose_sandbox,
    container_slots,
    current_environment,
    hidden_from_sandboxes,
    role_models,
    sandbox_limits,
)
from agents.queries.targets import target_for
from agents.queries.workers import (
    queue_now,
    running_workers,
    state_of,
    steps_of,
    workers_with_steps,
)

_LONGEST_START_SECONDS = 60

_OLDEST_GIT = (2, 32)
_NOT_VERIFIED = "which GitHub and GitLab cannot verify (set COMMIT_SIGNING_EMAIL)"


class Command(DaedalusCommand):
    help = "Check the installation, and say how to mend what is wrong."
    needs_database = False  # A broken database is reported like any other problem.

    def handle(self, **options: Any) -> None:
        if not self._report("database", _database):
            raise CommandError("The other checks need the database.")
        adopt_worker_paths()
        problems = sum(not self._report(name, check) for name, check in _checks())
        if problems:
            raise CommandError(f"{problems} of the checks found a problem.")

    def _report(self, name: str, check: Callable[[], str]) -> bool:
        try:
            self.stdout.write(f"ok       {name}: {check()}")
        except Fault as fault:
            self.stdout.write(f"PROBLEM  {name}: {fault}")
            return False
        return True


def _checks() -> Iterator[tuple[str, Callable[[], str]]]:
    if settings.DAEDALUS_REDIS_URL:
        yield "Redis", health.check_redis
    yield "workers", _workers
    yield "versions", _versions
    yield "git", _git
    if signing_key(current_environment()):
        yield "commit signing", _signing
    yield "sandbox", _sandbox
    if settings.DAEDALUS_URL:
        yield "address", _address
    if settings.EMAIL_ENABLED:
        yield "e-mail", _mail_server
    if settings.OIDC_ISSUER:
        yield "single sign-on", _provider
    register_target()
    if (allowed := sync_registry()).file:
        yield "repos.yaml", partial(_allow_list, allowed)
    real = Repository.objects.real().filter(is_sample=False)
    repositories = list(filter(allowed.vouches_for, real))
    for repository in repositories:
        yield f"repository {repository.name}", partial(_repository, repository)
        if services := _services_of(repository):
            yield f"services of {repository.name}", partial(_services, services)
    for feature_checks in hooks.doctor_checks:
        yield from feature_checks()
    choices = [role_models(repository) for repository in repositories] or [role_models()]
    in_use = {model for chosen in choices for model in chosen.values()}
    in_use.add(current_environment().get("FALLBACK_MODEL", "").strip())
    yield from coder_checks(repositories)
    yield "reasoning effort", _efforts
    for model in sorted(in_use - {""}):
        yield f"model {model}", partial(_model, model)


def _database() -> str:
    migrate()
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            (verdict,) = cursor.execute("PRAGMA quick_check(1)").fetchone()
        if verdict != "ok":
            raise Fault(f"The database is damaged ({verdict}): restore a backup.")
    return health.describe_database()


def _workers() -> str:
    deadline = monotonic() + _LONGEST_START_SECONDS
    while a_worker_is_starting() and not running_workers().exists() and monotonic() < deadline:
        sleep(0.2)
    workers = list(workers_with_steps())
    listing = "".join(f"\n           {worker}: {_doing(worker)}" for worker in workers)
    running = sum(not worker.is_silent for worker in workers)
    if not running:
        raise Fault(f"No worker is running: start them with 'daedalus up'.{listing}")
    return f"{running} running; steps queued: {queue_now().depth}{listing}"


def _doing(worker: Worker) -> str:
    if worker.is_silent:
        return f"silent since {worker.seen:%Y-%m-%d %H:%M:%S} UTC"
    slots = f"{len(steps_of(worker))} of {worker.slots} slots in use"
    return f"{state_of(worker)}, {slots}, version {worker.version}"


def _versions() -> str:
    if warning := health.version_warning():
        raise Fault(warning)
    return health.own_version()


def _git() -> str:
    found = git_version()
    version = ".".join(map(str, found))
    if found < _OLDEST_GIT:
        raise Fault(f"git {version} is too old: install 2.32 or later.")
    return version


def _signing() -> str:
    signer = load_signer(current_environment())
    assert signer
    signer.try_out()
    address = f"as {signer.email}" if signer.email else f"as {COMMITTER.email}, {_NOT_VERIFIED}"
    return f"{address}, with {signer.public_key}"


def _sandbox() -> str:
    limits = sandbox_limits()
    image = settings.SANDBOX_IMAGE or image_for([], [])
    slot = container_slots() / f"doctor-{os.getpid()}"
    trial = Profile("docker", limits, image=image, slot=slot)
    announce = partial(print, f"Pulling {image} ...", flush=True)
    choice = choose_sandbox(partial(docker_problem, trial, on_pull=announce))
    if choice.backend == "docker":
        return f"docker, tried with {image}, with {limits}"
    found = "plain processes, which isolate nothing"
    shown = []
    if choice.backend == "bubblewrap":
        found = f"bubblewrap, with {limits_in_force(limits)}"
        shown = ["/usr", *map(str, shown_paths(find_toolchain(), hidden_from_sandboxes()))]
    found += f". {choice.why_not_docker}" if choice.why_not_docker else ""
    return found + "".join(f"\n           commands see {path}" for path in shown)


def _services_of(repository: Repository) -> Sequence[Service]:
    """Those of its checkout's `.daedalus.yml`, or that its latest task needed, or of its CI."""
    checkout = Path(repository.path) if os.path.isdir(repository.path) else None
    with suppress(Fault):  # Tasks and `inspect` name the file's mistakes.
        if checkout and (declared := recipe_at(checkout).services) is not None:
            return declared
    if needed := ContextCache(repository.store_directory).load("services", "latest"):
        return ServicePlan.from_stored(needed).services
    detected = detect_services(RepositoryFiles(checkout)) if checkout else None
    return detected.services if detected and detected.serves_tests else ()


def _services(services: Sequence[Service]) -> str:
    backend = choose_sandbox().backend
    plan_fingerprint(backend, ServicePlan(tuple(services)), never)  # Pulls their images.
    return "; ".join(describe(backend, service) for service in services)


def _address() -> str:
    url = urlsplit(settings.DAEDALUS_URL)
    if url.scheme == "http" and url.hostname not in ("localhost", "127.0.0.1", "::1"):
        raise Fault(
            f"Passwords and tokens travel to {settings.DAEDALUS_URL} in clear: put a TLS proxy in "
            "front, and give DAEDALUS_URL its https address."
        )
    return settings.DAEDALUS_URL


def _mail_server() -> str:
    try:
        with mail.get_connection():
            return f"{settings.EMAIL_HOST} answers"
    except OSError as error:
        raise Fault(f"{settings.EMAIL_HOST} cannot be used ({error}): check EMAIL_URL.") from error


def _provider() -> str:
    from agents.accounts.openid import callback_url, check_provider

    check_provider()
    return f"{settings.OIDC_ISSUER} answers, and must allow the redirect to {callback_url()}"


def _allow_list(allowed: AllowList) -> str:
    if allowed.error:
        raise Fault(allowed.error)
    names = ", ".join(entry.name for entry in allowed.entries)
    return f"{allowed.file} admits {names or 'any repository'}"


def _repository(repository: Repository) -> str:
    target = target_for(repository)
    found = f"{repository.location} is at {target.head()[:12]}"
    if not (repository.push and target.push_url()):
        return f"{found}, and nothing is pushed"
    if repository.url:
        return found
    target.require_origin()
    return f"{found}, and {target.push_url()} answers"


def _efforts() -> str:
    environment = current_environment()
    chosen = {role: chosen_effort(role, environment, None) for role in MODEL_ROLES}
    named = ", ".join(f"{role} {effort}" for role, effort in chosen.items() if effort)
    return named or "each model's usual, or its profile's"


def _model(model: str) -> str:
    retirement = retirement_of(model)
    notice = retirement.in_words(date.today()) if retirement else ""
    try:
        llm.check_model(model, environment=current_environment())
    except Fault as fault:
        if notice in str(fault):
            raise
        raise Fault(f"{fault} Also, {notice}.") from None
    return f"answers, but {notice}" if retirement and retirement.is_due(date.today()) else "answers"

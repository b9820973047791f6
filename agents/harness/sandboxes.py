"""Gives a task the sandbox that the installation and its repository ask for."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from django.conf import settings
from django.db import OperationalError
from django.db.models.functions import Now
from django.utils.functional import cached_property

from agents.adapters.context.pins import Pin
from agents.adapters.context.recipe.values import Recipe
from agents.adapters.gateway.setup import Traffic
from agents.adapters.outside.programs import program_named
from agents.adapters.sandbox import (
    CommandResult,
    Dependencies,
    Profile,
    Sandbox,
    SandboxFault,
    install_dependencies,
    open_sandbox,
)
from agents.adapters.sandbox.availability import Choice
from agents.adapters.sandbox.containers import is_mid_command, vacate
from agents.adapters.sandbox.engine import engine_problem, require_image
from agents.adapters.sandbox.images import docker_problem, image_for, is_official, programs_called
from agents.adapters.sandbox.services.programs import describe
from agents.adapters.sandbox.services.servers import plan_fingerprint
from agents.adapters.sandbox.versions import in_image, on_host, pinned_image, pinned_programs
from agents.disk import is_locked
from agents.flow.config import PURPOSES
from agents.harness.recipe import own_commands, task_recipe, task_services
from agents.harness.step_context import StepContext
from agents.models import Event, Marking, Repository, Step, Task
from agents.queries.configuration import (
    choose_sandbox,
    container_slots,
    hidden_from_sandboxes,
    sandbox_profile,
)

logger = logging.getLogger(__name__)

MARKING_SLOT = "marking-"  # And its id. Hunks are marked while agents use the task's own slot.
SIDE_SLOT = "side-"  # And the task's id, for the same reason.

_WHERE_COMMANDS_RUN = {
    "docker": "Commands run in a Docker container of {image}, with no network and no secrets.",
    "bubblewrap": "Commands run in a bubblewrap sandbox, with no network and no secrets.",
    "local": "Commands run as plain processes, with no sandbox.",
}


class Sandboxes:
    """Opens the sandboxes of one step, and frees the task's container when the step ends."""

    def __init__(self, step: StepContext, git_objects: Path) -> None:
        self._step = step
        self._git_objects = git_objects
        self._slot = container_slots() / step.slot_name
        step.resources.callback(self._release)
        if is_mid_command(self._slot) and not engine_problem():
            # The last worker was lost in a command, which must end before files are restored.
            step.lease.require_held()
            vacate(self._slot)

    @property
    def backend(self) -> str:
        return self._choice.backend

    @property
    def description(self) -> str:
        where = _WHERE_COMMANDS_RUN[self.backend].format(image=self._profile.image)
        if services := task_services(self._step).services:
            where += f" Services: {'; '.join(describe(self.backend, each) for each in services)}."
        reason = self._choice.why_not_docker
        return f"{where}\nDocker is not used. {reason}" if reason else where

    @cached_property
    def fingerprint(self) -> str:
        """A cache key that differs wherever an install or a test run could end differently."""
        profile = self._profile
        image = require_image(profile.image)["Id"] if self.backend == "docker" else ""
        settled = (sorted(profile.variables.items()), sorted(profile.mirrors.items()))
        context = self._step.task.context
        parts = [context[name] for name in ("submodules", "missing_parts") if name in context]
        return repr(
            (self.backend, image, profile.limits, settled, *parts, *self._pinned_programs.values())
        )

    def services_fingerprint(self) -> str:
        """The same for the services. Raises SandboxFault if one cannot be had."""
        return plan_fingerprint(self.backend, task_services(self._step), self._step.cancelled)

    @property
    def variables(self) -> Mapping[str, str]:
        return self._profile.variables

    def reconsider(self) -> None:
        """Read the repository's variables and image anew."""
        for name in ("_profile", "fingerprint"):
            vars(self).pop(name, None)

    def unmet_wishes(self) -> list[str]:
        """A sentence for each version or image that the repository asks for, and does not get."""
        is_docker, image = self.backend == "docker", self._profile.image
        unmet = []
        for pin in self._pins:
            found = in_image(pin, image) if is_docker else on_host(pin)
            if found and not (found.version and pin.accepts(found.version)):
                have = found.version or "none"
                unmet.append(f"The repository asks for {pin}, but commands have {have}.")
        asked = task_recipe(self._step).image
        if is_docker and asked not in ("", image) and not self._step.task.repository.sandbox_image:
            unmet.append(
                f"The image {asked} is not used, since it is no official one of a language: "
                "an admin can name it on the repository's page."
            )
        return unmet

    def open(
        self, workspace: Path, dependencies: Dependencies | None, read_only: Sequence[Path] = ()
    ) -> Sandbox:
        return open_sandbox(
            self._held_profile(),
            workspace=workspace,
            hidden=self._hidden,
            read_only=[self._git_objects, *read_only],
            dependencies=dependencies,
        )

    def install(
        self,
        command: str,
        key: str,
        export: Callable[[Path], None],
        on_traffic: Callable[[Traffic], None],
    ) -> tuple[Dependencies | None, CommandResult | None]:
        return install_dependencies(
            self._held_profile(),
            command=command,
            cache=self._step.task.repository.dependencies_directory,
            key=key,
            export=export,
            hidden=self._hidden,
            read_only=[self._git_objects],
            timeout=settings.SETUP_TIMEOUT_SECONDS,
            cancelled=self._step.cancelled,
            on_traffic=on_traffic,
        )

    def _held_profile(self) -> Profile:
        """The profile, after a check of the lease: the container may be another worker's by now."""
        if self.backend == "docker":
            self._step.lease.require_held()
        return replace(self._profile, backend=self.backend, programs=self._pinned_programs)

    @cached_property
    def _profile(self) -> Profile:
        """The sandbox's profile as if its backend were Docker, which is chosen later."""
        context = self._step.task.context
        repository, recipe = self._step.task.repository, task_recipe(self._step)
        image = image_for(context.get("languages", []), context.get("package_managers", []))
        return recipe_profile(repository, recipe, pinned_image(image, self._pins), self._slot)

    @cached_property
    def _pinned_programs(self) -> dict[str, str]:
        return {} if self.backend == "docker" else pinned_programs(self._pins)

    @property
    def _pins(self) -> list[Pin]:
        return [Pin(**each) for each in self._step.task.context.get("pins", ())]

    @cached_property
    def _choice(self) -> Choice:
        """A task keeps its sandbox unless SANDBOX names another. Consent can be withdrawn."""
        step = self._step
        kept = Choice(**step.task.context["sandbox"]) if "sandbox" in step.task.context else None
        if kept and kept.backend != "local" and settings.SANDBOX in ("auto", kept.backend):
            return kept
        # A task that began without Docker does not try it again at every step.
        known = kept.why_not_docker if kept and settings.SANDBOX == "auto" else ""
        choice = choose_sandbox(lambda: known or self._docker_problem())
        if choice != kept:
            step.task.context["sandbox"] = asdict(choice)
            with step.lease.write() as task:
                if task.context:  # An empty context is stored whole by the step that loads it.
                    task.context["sandbox"] = asdict(choice)
        if kept and kept.backend != choice.backend:
            step.warn(f"The sandbox is now {choice.backend}, and no longer {kept.backend}.")
        return choice

    def _docker_problem(self) -> str | None:
        step, profile = self._step, self._profile
        detected = {name: step.task.context.get(f"{name}_command") or "" for name in PURPOSES}
        return docker_problem(
            profile,
            [*programs_called((detected | own_commands(step)).values()), *self._outside_agents()],
            cancelled=step.cancelled,
            on_pull=partial(step.log, Event.Kind.INFO, f"Pulling the image {profile.image}"),
        )

    def _outside_agents(self) -> set[str]:
        """The commands that start them. One with a path may be a file of the repository."""
        programs = filter(None, map(program_named, self._step.config.agents.values()))
        return {program.command[0] for program in programs if "/" not in program.command[0]}

    @cached_property
    def _hidden(self) -> list[Path]:
        return [*hidden_from_sandboxes(), *map(Path, self._step.config.hidden_paths)]

    def _release(self) -> None:
        """Remove the task's container, unless it has another step to run right away."""
        if self._slot.is_dir():
            try:
                vacate(self._slot, partial(has_work, self._slot))
            except (SandboxFault, OperationalError) as error:
                logger.warning("Task %s leaves its container for later: %s", self._slot.name, error)


def recipe_profile(repository: Repository, recipe: Recipe, stack_image: str, slot: Path) -> Profile:
    """The profile with the image and variables of `.daedalus.yml`, below the admin page's."""
    profile = sandbox_profile(repository, stack_image, slot)
    if is_official(recipe.image) and not repository.sandbox_image:
        profile = replace(profile, image=recipe.image)
    return replace(profile, variables={**recipe.variables, **profile.variables})


def has_work(slot: Path) -> bool:
    if slot.name.startswith(SIDE_SLOT):
        tasks = Task.objects.filter(pk=int(slot.name.removeprefix(SIDE_SLOT)))
        return any(is_locked(task.side_run_lock) for task in tasks.defer("context"))
    if slot.name.startswith(MARKING_SLOT):
        marking = Marking.objects.filter(pk=int(slot.name.removeprefix(MARKING_SLOT)))
        return marking.filter(lease_expires__gt=Now()).exclude(owner="").exists()
    return Step.objects.filter(task_id=int(slot.name), state__in=Step.UNFINISHED).exists()

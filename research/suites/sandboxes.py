"""The sandbox in which an instance's dependencies are installed and its tests run."""

import hashlib
import os
import re
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from django.conf import settings
from django.db.models import Q
from django.utils.functional import cached_property

from agents.adapters.context.installs import is_lock_file
from agents.adapters.context.loader import RepositoryContext
from agents.adapters.context.recipe.values import Recipe
from agents.adapters.sandbox import (
    CommandResult,
    Dependencies,
    Profile,
    SandboxFault,
    install_dependencies,
    open_sandbox,
)
from agents.adapters.sandbox.containers import vacate
from agents.adapters.sandbox.engine import require_image
from agents.adapters.sandbox.images import docker_problem, image_for, programs_called
from agents.adapters.sandbox.lasting import LastingSandbox
from agents.adapters.sandbox.services.running import ServiceSetup
from agents.adapters.sandbox.services.templates import Templates
from agents.adapters.sandbox.terminal import Terminal
from agents.adapters.sandbox.versions import pinned_image, pinned_programs
from agents.faults import Fault
from agents.harness.sandboxes import recipe_profile
from agents.harness.tools.commands import ending
from agents.models import Repository
from agents.queries.configuration import (
    choose_sandbox,
    container_slots,
    hidden_from_sandboxes,
)
from research.suites.instances import Instance
from research.suites.trees import Trees

# What set-up leaves in a tree without having built it from the source.
_NOT_BUILT = re.compile(r"(?:^|/)(?:node_modules|\.?venv|\.yarn|[^/]*\.egg-info|_*version\.py)$")


class SetupFailed(Fault):
    def __init__(self, result: CommandResult) -> None:
        super().__init__(
            f"The set-up command failed ({ending(result)}): "
            "mend the cause, or give a setup_command or an image that works."
        )
        self.output = result.output


@dataclass(frozen=True)
class Surroundings:
    scratch: Path
    cache: Path
    cancelled: Callable[[], bool]
    on_command: Callable[[CommandResult], None] | None = None
    hidden: Sequence[str] = ()  # Where the answers lie.
    before_control: Callable[[], None] | None = None


class InstanceSandbox:
    """An instance's sandbox. Set-up reads only `setup_tree`, which the suite's author wrote."""

    def __init__(
        self,
        instance: Instance,
        trees: Trees,
        setup_tree: str,
        context: RepositoryContext,
        recipe: Recipe,
        surroundings: Surroundings,
    ) -> None:
        self._instance = instance
        self._trees = trees
        self._setup_tree = setup_tree
        self._context = context
        self._recipe = recipe
        self._surroundings = surroundings
        self._slot = container_slots() / f"score-{uuid.uuid4().hex[:12]}"
        self._read_only = [trees.clone.history / "objects"]
        usual = recipe.commands.get("setup", context.setup_command or "")
        self.setup_command = usual if instance.setup_command is None else instance.setup_command

    def run(
        self,
        command: str,
        files: Path,
        variables: Callable[[Path], Mapping[str, str]],
        on_output: Callable[[str], None],
    ) -> CommandResult:
        """Run a command on `files`. `variables` is called with their path inside the sandbox."""
        sandbox = open_sandbox(
            self._profile,
            workspace=files,
            hidden=self._hidden,
            read_only=self._read_only,
            dependencies=self._dependencies,
        )
        terminal = Terminal(on_output)
        templates = Templates(self._surroundings.cache / "services")
        services = ServiceSetup(self._recipe.plan, templates, settings.TEST_TIMEOUT_SECONDS)
        added = dict(variables(sandbox.backend.tree_seen_as(files.resolve())))
        if "PYTHONPATH" in added and (own := self._profile.variables.get("PYTHONPATH")):
            added["PYTHONPATH"] += f":{own}"
        with LastingSandbox(sandbox, services, self._cancelled) as lasting:
            result = lasting.run_once(
                command,
                timeout=settings.TEST_TIMEOUT_SECONDS,
                variables=added,
                on_output=terminal.write,
            )
        terminal.flush()
        self._tell(result)
        return result

    def close(self) -> None:
        if self._slot.is_dir():
            with suppress(SandboxFault):  # The workers remove what is left.
                vacate(self._slot)

    @cached_property
    def _dependencies(self) -> Dependencies | None:
        """The installed dependencies.

        Equal manifests share them, unless set-up builds the source.
        """
        if not self.setup_command:
            return None
        entries = self._trees.entries(self._setup_tree)
        words = {word.removeprefix("./") for word in re.findall(r"[\w./-]+", self.setup_command)}
        named = sorted(entries[word] for word in words | {"Makefile"} if word in entries)
        is_detected = self.setup_command == self._context.setup_command
        shared = self._install(self._context.manifest_digest, *([] if is_detected else named))
        if all(_NOT_BUILT.search(path) or is_lock_file(path) for path in shared.paths):
            return shared
        return self._install(self._setup_tree)

    def _install(self, *inputs: str) -> Dependencies:
        profile = self._profile
        image = require_image(profile.image)["Id"] if profile.backend == "docker" else ""
        recipe = repr((replace(profile, slot=None, image=image), self.setup_command, inputs))
        dependencies, result = install_dependencies(
            profile,
            command=self.setup_command,
            cache=self._surroundings.cache / "dependencies",
            key=hashlib.sha256(recipe.encode()).hexdigest()[:24],
            export=partial(self._trees.export, self._setup_tree),
            hidden=self._hidden,
            read_only=self._read_only,
            timeout=settings.SETUP_TIMEOUT_SECONDS,
            cancelled=self._cancelled,
        )
        if result:
            self._tell(result)
        if not dependencies:
            assert result
            raise SetupFailed(result)
        return dependencies

    @cached_property
    def _profile(self) -> Profile:
        """The sandbox profile. A repository that Daedalus knows lends its image and settings."""
        instance, context = self._instance, self._context
        is_there = Q(path=instance.repo) | Q(url=instance.repo)
        repository = Repository.objects.filter(is_there).first() or Repository()
        image = pinned_image(image_for(context.languages, context.package_managers), context.pins)
        profile = recipe_profile(repository, self._recipe, image, self._slot)
        profile = replace(profile, image=instance.image or profile.image)
        commands = [self.setup_command, instance.test_command or context.test_command or ""]
        probe = partial(
            docker_problem, profile, programs_called(commands), cancelled=self._cancelled
        )
        backend = choose_sandbox(probe).backend
        programs = {} if backend == "docker" else pinned_programs(context.pins)
        return replace(profile, backend=backend, programs=programs)

    @cached_property
    def _hidden(self) -> list[Path]:
        around = self._surroundings
        answers = map(Path, filter(os.path.isabs, around.hidden))
        return [*hidden_from_sandboxes(), around.scratch, around.cache, *answers]

    def _cancelled(self) -> bool:
        # The workers remove the container of a slot that has no task and shows no sign of life.
        with suppress(FileNotFoundError):
            os.utime(self._slot)
        return self._surroundings.cancelled()

    def _tell(self, result: CommandResult) -> None:
        if self._surroundings.on_command:
            self._surroundings.on_command(result)

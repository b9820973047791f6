"""How a task's repository runs. The admin's page wins over `.daedalus.yml`, and it over detection.

The file is read from the last approved commit, so that no change chooses how it is judged.
"""

from functools import lru_cache
from pathlib import Path

from agents.adapters.context.recipe.parsing import (
    LARGEST_BYTES,
    NO_PLAIN_FILE,
    described,
    parse_recipe,
)
from agents.adapters.context.recipe.values import FILE_NAME, DetectedServices, Recipe
from agents.adapters.servers.declared import ServicePlan
from agents.adapters.workspace.clone import PrivateClone
from agents.harness.step_context import StepContext
from agents.text.yaml_files import BrokenFile


def committed_recipe(step: StepContext) -> Recipe:
    """What the file says. A broken one, which a person has chosen to pass over, says nothing."""
    return recipe_in(step, step.cursor.approved_commit)


def task_recipe(step: StepContext) -> Recipe:
    """The file, with the detected services if the task uses them."""
    context = step.task.context
    return committed_recipe(step).over(
        detected_services(step) if context.get("uses_detected") else None
    )


def detected_services(step: StepContext) -> DetectedServices | None:
    stored = step.task.context.get("detected_services")
    return DetectedServices.load(stored) if stored else None


def own_commands(step: StepContext) -> dict[str, str]:
    """The commands that people have chosen, by purpose, in place of the detected ones."""
    no_setup = {"setup": ""} if is_left_out(step, "setup") else {}
    return {**committed_recipe(step).commands, **step.config.commands, **no_setup}


def is_left_out(step: StepContext, part: str) -> bool:
    """Whether a task that goes on untested does without `setup` or `services`, which failed.

    An approved change to the file may have mended them, so that brings them back.
    """
    is_listed = part in step.task.context.get("left_out", ())
    return is_listed and committed_recipe(step) == recipe_in(step, step.task.base_commit)


def has_other_setup(step: StepContext, tree: str) -> bool:
    """Whether a set-up command was approved during the task, which `tree` is too old to know."""
    approved, first, own = (
        recipe_in(step, each).commands.get("setup")
        for each in (step.cursor.approved_commit, step.task.base_commit, tree)
    )
    return approved not in (first, own)


def recipe_in(step: StepContext, tree: str) -> Recipe:
    found = _read(step.task.repository.store_directory, tree) if tree else Recipe()
    return found if isinstance(found, Recipe) else Recipe()


def mistake_in(step: StepContext, tree: str) -> str:
    """What is wrong with the file in a tree or commit. Empty if nothing is."""
    found = _read(step.task.repository.store_directory, tree)
    return "" if isinstance(found, Recipe) else found


@lru_cache(maxsize=64)
def _read(store: Path, tree: str) -> Recipe | str:
    clone = PrivateClone(store)
    if not (entry := clone.text("ls-tree", "-l", tree, "--", FILE_NAME)):
        return Recipe()
    mode, _, blob, size = entry.split()[:4]
    if not mode.startswith("100"):
        return NO_PLAIN_FILE
    is_small = int(size) <= LARGEST_BYTES
    try:
        data = clone.run("cat-file", "blob", blob) if is_small else bytes(LARGEST_BYTES + 1)
        return parse_recipe(data)
    except BrokenFile as broken:
        return described(broken)


def task_services(step: StepContext) -> ServicePlan:
    return ServicePlan() if is_left_out(step, "services") else task_recipe(step).plan

"""What a reviewer must know about where the checks ran, and about what they left out."""

from agents.adapters.context.front_ends import Build
from agents.adapters.context.recipe.detection import only_migrates
from agents.adapters.context.shell import each_whatever_fails
from agents.adapters.workspace.overlays import changed_entries
from agents.harness.environment import TaskEnvironment
from agents.harness.recipe import is_left_out, mistake_in, own_commands, task_services
from agents.harness.step_context import StepContext
from agents.text.cleaning import listing


def why_untested(step: StepContext, *, tests_run: bool) -> str:
    """Why a task that went on untested still is. A change may have made its tests run."""
    reason = step.task.context.get("untested")
    is_lacking = any(is_left_out(step, part) for part in ("file", "setup", "services"))
    if not reason or (tests_run and not is_lacking):
        return ""
    return f"The tests could not run before the task, and a person chose to go on. {reason}"


def why_unlike_ci(step: StepContext, env: TaskEnvironment) -> str:
    """How the sandbox differs from what the repository asks for."""
    reasons = [*env.sandboxes.unmet_wishes(), step.task.context.get("without_services", "")]
    # People's commits can break the file during a task. At its start, the task asks instead.
    if (mistake := mistake_in(step, step.cursor.approved_commit)) and not is_left_out(step, "file"):
        reasons.append(f"{mistake} The checks ran without that file.")
    return step.clean(" ".join(filter(None, reasons)))


def needed_build(step: StepContext, env: TaskEnvironment) -> tuple[str, str]:
    """The build command without the front ends that the change cannot reach, and why."""
    builds = [Build(**each) for each in step.task.context.get("builds", ())]
    if "build" in own_commands(step) or not any(build.blind_to for build in builds):
        return env.command("build"), ""
    if not only_migrates(task_services(step).prepare):  # It may generate the front end's client.
        return env.command("build"), ""
    # Since the base, where the front ends were read: an earlier item may have changed them.
    changed = changed_entries(env.clone, step.task.base_commit, step.cursor.change.tree)
    spared = [build for build in builds if changed and all(build.ignores(e.path) for e in changed)]
    if not spared:
        return env.command("build"), ""
    folders = listing([f"{folder}/" for build in spared for folder in build.folders])
    endings = listing(sorted({f".{entry.path.rpartition('.')[2]}" for entry in changed}))
    reason = (
        f"Not built: {folders}. The task has changed only {endings} files elsewhere, and no "
        "script or source there runs or names such a file."
    )
    command = each_whatever_fails(build.command for build in builds if build not in spared)
    return command or "", step.clean(reason)

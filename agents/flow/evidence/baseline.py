"""Starts the tests on the task's base before any model is paid, and asks if they cannot run.

A suite that started last time, in the same surroundings, is not waited for. If it then cannot run,
it halts its task.
"""

import hashlib
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from agents.adapters.context.cache import ContextCache
from agents.adapters.context.recipe.values import FILE_NAME
from agents.adapters.sandbox import SandboxFault
from agents.adapters.sandbox.services.servers import NotReady
from agents.engine.history import lifecycle
from agents.engine.leases import Lease
from agents.faults import Remedy
from agents.flow.cursor import Setup
from agents.flow.evidence.obstacles import Obstacle, find_obstacle, shows_refusal
from agents.flow.evidence.runs import CommandOnTree, results_of
from agents.flow.evidence.side_runs import baseline_unless_under_way, leave_running, may_run_aside
from agents.flow.questions import ChoiceId, choice
from agents.flow.table import Intent, Phase, StepName
from agents.harness.environment import TaskEnvironment
from agents.harness.installer import SetupFailed
from agents.harness.recipe import (
    committed_recipe,
    detected_services,
    mistake_in,
    task_recipe,
    task_services,
)
from agents.harness.step_context import NeedsPerson, StepContext
from agents.models import Check, CommandRun, Event
from agents.text.cleaning import fenced

_CHOICES = (
    choice(ChoiceId.CHECK_AGAIN, "Check again"),
    choice(ChoiceId.GO_UNTESTED, "Go on untested"),
)
_SHOWN_CHARACTERS = 600
_TIMED_OUT = 124
_STARTED = "started"  # In the context cache: the surroundings in which the suite last started.
_ON_TRUST = "began_on_trust"  # In a task's context: that entry's key, if it did not wait.
_AFTER_A_HALT = (
    "Submit the task anew once that is mended, by a commit or on the repository's admin page. "
    "Or resume it, to go on untested: each approval will then say so."
)


def require_baseline(step: StepContext, env: TaskEnvironment, *, may_be_untested: bool) -> None:
    """Install the dependencies, and choose the services. Raises NeedsPerson if tests cannot run."""
    if not step.task.repository.policy.is_directed_by_people:
        _announce(step, env)
        env.install(Setup())
        return
    mistake = mistake_in(step, step.task.base_commit)
    if mistake and not may_be_untested:
        raise _question(Obstacle(mistake))
    obstacle = _with_the_services_that_work(step, env, again=not may_be_untested)
    # For `doctor`. A task that asks has stored nothing of its own yet.
    ContextCache(env.clone.directory).save("services", "latest", asdict(task_recipe(step).plan))
    if obstacle and not may_be_untested:
        raise _question(obstacle)
    if not (mistake or obstacle):
        return
    context = step.task.context
    context["untested"] = step.clean(obstacle.cause if obstacle and not mistake else mistake)
    context["left_out"] = ["file"] if mistake else []
    step.warn(f"Going on untested. {context['untested']}")
    while obstacle and obstacle.part and obstacle.part not in context["left_out"]:
        context["left_out"].append(obstacle.part)
        obstacle = _obstacle(step, env, again=False)


def obstacle_in(step: StepContext, ran: CommandRun) -> Obstacle | None:
    running = [service.name for service in task_services(step).services]
    return None if ran.timed_out else find_obstacle(results_of(ran), ran.output, running)


def _with_the_services_that_work(
    step: StepContext, env: TaskEnvironment, *, again: bool
) -> Obstacle | None:
    """Detection only guesses, so the suite is tried both with and without what it found."""
    detected = detected_services(step)
    if not detected or committed_recipe(step).services is not None or not env.command("test"):
        # Whoever chose to go on untested is not to be halted for it later.
        may_go_ahead = again and step.task.intent == Intent.CODE
        return _obstacle(step, env, again=again, may_go_ahead=may_go_ahead)
    if env.sandboxes.backend == "local":  # There, localhost may be somebody's real database.
        step.warn(f"The services of {detected.source} are not started, since there is no sandbox.")
        return _obstacle(step, env, again=again)

    def attempt(*, is_used: bool, again: bool) -> Obstacle | None:
        step.task.context["uses_detected"] = is_used
        env.sandboxes.reconsider()
        return _obstacle(step, env, again=again)

    cache = ContextCache(env.clone.directory)
    key = hashlib.sha256(repr(detected).encode()).hexdigest()[:24]
    is_likely = detected.serves_tests or cache.load("needed", key) is not None
    if not is_likely:
        without = attempt(is_used=False, again=again)
        if without and without.part:
            return without
        if not without and not _lacks_a_server(step, env):
            return None
    source = f"The services were taken from {detected.source}."
    if not (with_them := attempt(is_used=True, again=again)):
        cache.save("needed", key, {})
        step.log(Event.Kind.INFO, source)
        return None
    if not (without := attempt(is_used=False, again=again and is_likely)):
        reason = f"The tests run without the services of {detected.source}. With them: "
        step.task.context["without_services"] = step.clean(reason + with_them.cause)
        step.warn(reason + with_them.cause)
        return None
    if without.part or not (is_likely or _lacks_a_server(step, env)):
        return without
    attempt(is_used=True, again=False)
    return replace(with_them, cause=f"{with_them.cause} {source}")


def _obstacle(
    step: StepContext, env: TaskEnvironment, *, again: bool, may_go_ahead: bool = False
) -> Obstacle | None:
    """What failed is tried `again`: a person may have mended what no cache key shows."""
    env.sandboxes.backend  # noqa: B018  Having no sandbox at all is no fault of the repository.
    try:
        _announce(step, env)
        env.sandboxes.services_fingerprint()
    except SandboxFault as fault:
        return Obstacle(str(fault), part="services")
    try:
        if not again and env.command("setup") and (failed := env.earlier_failure(Setup())):
            return _failed_setup(failed)
        env.install(Setup())
    except SetupFailed as failure:
        return _failed_setup(failure.attempt)
    if not (tests := _tests(step, env)).command:
        return None
    cache, key = ContextCache(env.clone.directory), tests.key_without_tree
    has_started = cache.load(_STARTED, key) is not None
    is_trusted = may_go_ahead and has_started and may_run_aside(env)
    at_end = partial(_halt_at_obstacle, step, cache.path(_STARTED, key))
    if is_trusted and not tests.known_baseline(excuses=False) and leave_running(tests, at_end):
        step.task.context[_ON_TRUST] = key
        return None
    try:
        ran = tests.decide() if again and tests.runs() else baseline_unless_under_way(tests)
    except NotReady as fault:
        cause, _, log = str(fault).partition(" Its log:")
        return Obstacle(cause, shown_by=log.strip(), part="services")
    obstacle = obstacle_in(step, ran) if ran else None
    if obstacle:
        cache.path(_STARTED, key).unlink(missing_ok=True)
    elif not has_started and (not ran or not ran.exit_code or results_of(ran).passed_count):
        cache.save(_STARTED, key, {})
    return obstacle


def _halt_at_obstacle(
    step: StepContext, started: Path, lease: Lease, end: CommandRun | NotReady
) -> None:
    """End the calls of agents who began on trust, if the tests turn out not to run."""
    if not (obstacle := end if isinstance(end, NotReady) else obstacle_in(step, end)):
        return
    started.unlink(missing_ok=True)
    with lease.write() as task:
        is_loading = task.cursor.step == StepName.LOAD_CONTEXT
        is_over = task.phase == Phase.COMPLETE or "untested" in task.context
        if is_over or (is_loading and not task.is_running):
            return
        lifecycle.interrupt(task)
        if is_loading:
            lifecycle.proceed(task)  # That step now finds the run, and asks.
        elif isinstance(obstacle, NotReady):  # No run is stored, so a resume tries it again.
            lifecycle.fail(task, step.clean(str(obstacle)), obstacle.remedy)
        else:
            task.context["untested"] = step.clean(obstacle.cause)
            told = step.clean(_explanation(obstacle, _AFTER_A_HALT))
            lifecycle.fail(task, told, Remedy.REPOSITORY)


def require_trusted_baseline(step: StepContext, env: TaskEnvironment) -> None:
    """Halt a task that began on trust, as its baseline would have, had that run not been lost."""
    key = step.task.context.get(_ON_TRUST)
    if key and "untested" not in step.task.context and (tests := _tests(step, env)).command:
        started = ContextCache(env.clone.directory).path(_STARTED, key)
        _halt_at_obstacle(step, started, step.lease, tests.baseline(excuses=False))
        step.lease.require_held()


def _lacks_a_server(step: StepContext, env: TaskEnvironment) -> bool:
    ran = _tests(step, env).baseline(excuses=False)
    return bool(ran.exit_code) and shows_refusal(ran.output)


def _tests(step: StepContext, env: TaskEnvironment) -> CommandOnTree:
    """The run that the first change's checks compare with."""
    tree, actor = (
        env.clone.tree_of(step.task.base_commit),
        f"{Check.Kind.TEST.label}, before the task",
    )
    return CommandOnTree(step, env, env.command("test"), tree, Setup(), actor, runs_tests=True)


def _failed_setup(attempt: CommandRun) -> Obstacle:
    hint = ", as it does past SETUP_TIMEOUT_SECONDS" if attempt.exit_code == _TIMED_OUT else ""
    return Obstacle(
        f"The set-up command failed with exit code {attempt.exit_code}{hint}.",
        f"Mend the cause, or name another command, or `none`, in {FILE_NAME}:",
        "setup: COMMAND",
        attempt.output.strip(),
        part="setup",
    )


def _announce(step: StepContext, env: TaskEnvironment) -> None:
    step.log(Event.Kind.INFO, env.sandboxes.description)


def _question(obstacle: Obstacle) -> NeedsPerson:
    way_on = (
        "Check again once that is mended, by a commit or on the repository's admin page. "
        "Or go on untested: each approval will then say so."
    )
    return NeedsPerson(_explanation(obstacle, way_on), _CHOICES)


def _explanation(obstacle: Obstacle, way_on: str) -> str:
    paragraphs = [
        f"The tests cannot run. {obstacle.cause}",
        obstacle.shown_by and fenced(obstacle.shown_by[-_SHOWN_CHARACTERS:]),
        obstacle.fix,
        obstacle.lines and fenced(obstacle.lines),
        way_on,
    ]
    return "\n\n".join(filter(None, paragraphs))

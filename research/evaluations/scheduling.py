"""Moves runs on between steps. It keeps no state, so any worker can go on after any crash."""

import os
from contextlib import ExitStack
from dataclasses import asdict

from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.db.models import Exists, F, OuterRef, Q
from django.utils import timezone

from agents.accounts.queries import EVALUATOR
from agents.disk import file_lock
from agents.engine.history.events import record_event
from agents.engine.history.lifecycle import advance, queue_step
from agents.engine.locks import locked_task
from agents.flow.config import TaskConfig
from agents.flow.cursor import Cursor
from agents.flow.outcomes import CutShort, ScoreAgain
from agents.flow.table import RUNNING, Intent, Phase, RouteName, StepName
from agents.flow.transitions import first_cursor
from agents.known_secrets import without_secrets
from agents.models import Event, Task
from agents.text.cleaning import headline
from research.evaluations.actions import locked_run, waits_for_its_run
from research.evaluations.clones import create_throwaway, free_files
from research.models import Evaluation, Result
from research.suites.instances import Instance
from research.suites.sources import places_of

State, Status = Evaluation.State, Result.Status


def tend_runs() -> None:
    if not Evaluation.objects.exclude(state=State.FINISHED).exists():
        return
    lock = settings.DAEDALUS_HOME / "stores" / "evaluations.lock"
    with ExitStack() as stack:
        try:
            stack.enter_context(file_lock(lock, wait=False))
        except BlockingIOError:
            return
        _settle_those_at_rest()
        _free_those_ended()
        while _start_one():
            pass
        _finish_runs()


def after_step(task: Task, step: str, seconds: float) -> None:
    """Count the agents' time and, if the instance has come to rest, start the next at once."""
    if not task.repository.is_throwaway:
        return
    stored = Task.objects.filter(pk=task.pk)
    if step not in (StepName.PREPARE, StepName.SCORE):
        stored.update(worked_seconds=F("worked_seconds") + seconds)
    if not stored.filter(phase__in=RUNNING).exists():
        tend_runs()


def is_at_work(run: Evaluation) -> bool:
    """Whether a run is running, or is paused with an instance still in flight."""
    unsettled = Q(task__phase__in=[*RUNNING, Phase.FAILED], status=Status.UNDER_WAY)
    return run.state == State.RUNNING or run.results.filter(unsettled).exists()


def _settle_those_at_rest() -> None:
    resting = Task.objects.filter(
        result__status=Status.UNDER_WAY, phase__in=[Phase.FAILED, Phase.WAITING_FOR_INPUT]
    ).annotate(run_id=F("result__run"), run_state=F("result__run__state"))
    for seen in resting.defer("context"):
        if seen.run_state == State.RUNNING or not waits_for_its_run(seen):
            with locked_run(seen.run_id) as run, locked_task(seen.pk) as task:
                _settle(run, task)


def _settle(run: Evaluation, task: Task) -> None:
    result = Result.objects.filter(task=task, status=Status.UNDER_WAY)
    if task.phase == Phase.FAILED and (named := result.values_list("row", "instance_id").first()):
        cause = task.error.replace("resume the task", "retry the run's errors")
        reason = f"Row {named[0]} ({named[1]}): {cause}"
        result.update(status=Status.ERROR, reason=reason, finished=timezone.now())
    elif waits_for_its_run(task):
        run.state, run.pause_reason = State.PAUSED, task.question
    elif task.phase == Phase.WAITING_FOR_INPUT:
        result.update(cut_short=headline(task.question, 300))
        _score_what_it_has(task)


def _score_what_it_has(task: Task) -> None:
    told = "Nobody answers in an evaluation, so the instance is scored on the files as they are."
    record_event(task, Event.Kind.INFO, told, level=Event.Level.WARNING)
    task.question, task.budget_request = "", {}
    advance(task, CutShort())


def _free_those_ended() -> None:
    ended = Result.objects.filter(has_files=True).exclude(status=Status.UNDER_WAY)
    for result in ended.defer("instance", "patch"):
        if free_files(result):
            Result.objects.filter(pk=result.pk).update(has_files=False)


def _start_one() -> bool:
    """Start an instance, if all runs together are within the `parallel` of the next in turn."""
    in_flight = Result.objects.filter(status=Status.UNDER_WAY, task__phase__in=RUNNING).count()
    waiting = Result.objects.filter(status=Status.NOT_RUN, has_files=False)
    with_room = Evaluation.objects.filter(
        Exists(waiting.filter(run=OuterRef("pk"))), state=State.RUNNING, parallel__gt=in_flight
    )
    if not (chosen := with_room.order_by("last_start", "pk").first()):
        return False
    with locked_run(chosen.pk) as run:
        if run.state == State.RUNNING and (result := waiting.filter(run=run).first()):
            run.last_start = timezone.now()
            _begin(run, result)
    return True


def _begin(run: Evaluation, result: Result) -> None:
    cursor = first_cursor(Intent.CODE, is_evaluation=True, is_quick=run.route == RouteName.QUICK)
    if result.has_patch and result.task_id:  # Only its scoring failed: no model is paid again.
        with locked_task(result.task_id) as task:
            advance(task, ScoreAgain())
    else:
        result.task, result.cut_short = _create_task(run, result, cursor), ""
    result.status, result.has_files = Status.UNDER_WAY, True
    result.save(update_fields=["task", "cut_short", "status", "has_files"])


def _create_task(run: Evaluation, result: Result, cursor: Cursor) -> Task:
    instance = Instance.load(result.instance)
    commands = {"setup": instance.setup_command, "test": instance.agent_test_command}
    config = TaskConfig(
        models=run.role_models,
        agents=run.role_agents,
        fallback_model="",  # Another model's work would be credited to these.
        max_iterations=run.max_iterations,
        commands={purpose: given for purpose, given in commands.items() if given is not None},
        switched_off=run.switched_off,
        hidden_paths=[*filter(os.path.isabs, [run.suite]), *places_of(instance.repo)],
    )
    nobody = {"is_active": False, "password": make_password(None), "first_name": "Evaluation"}
    created = Task.objects.create(
        repository=create_throwaway(result, instance),
        submitter=User.objects.get_or_create(username=EVALUATOR, defaults=nobody)[0],
        text=without_secrets(instance.problem_statement),
        intent=Intent.CODE,
        first_route=run.route,
        stored_cursor=cursor.dump(),
        config=asdict(config),
        shared_budget=run.budget,
        max_tokens=run.instance_max_tokens,
        max_cost_usd=run.instance_max_cost_usd,
    )
    with locked_task(created.pk) as task:
        record_event(task, Event.Kind.INFO, f"{instance.instance_id} in {run}\n{task.text}")
        queue_step(task)
    return task


def _finish_runs() -> None:
    left = Result.objects.filter(Q(status__in=Result.OPEN) | Q(has_files=True), run=OuterRef("pk"))
    done = Evaluation.objects.exclude(state=State.FINISHED).exclude(Exists(left))
    for run_id in list(done.values_list("pk", flat=True)):
        with locked_run(run_id) as run:
            if done.filter(pk=run_id).exists():  # Its errors may have been retried just now.
                run.state, run.pause_reason = State.FINISHED, ""

"""Stopping and resuming a run."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.contrib.auth.models import User

from agents.engine.history.audit import record_audit
from agents.engine.history.events import record_event
from agents.engine.history.lifecycle import interrupt, proceed, set_phase
from agents.engine.locks import locked_database, locked_task
from agents.flow.table import Phase
from agents.models import Event, Repository, Task
from agents.refusals import Conflict, Refusal
from research.evaluations.queries import require_control, retryable
from research.models import Evaluation, Result


@contextmanager
def locked_run(run_id: int) -> Iterator[Evaluation]:
    """The run as it is now, with the whole database locked. It is saved on the way out."""
    with locked_database():
        run = Evaluation.objects.get(pk=run_id)
        yield run
        run.save()


def audit_run(user: User | None, action: str, run: Evaluation, detail: str = "") -> None:
    """Record it under the run's repository, if it has just one. Otherwise only admins see it."""
    sources = list(Repository.objects.filter(pk__in=run.results.values("source"))[:2])
    is_of_one = len(sources) == 1 and not run.has_unknown_sources
    record_audit(
        user, action, str(run), repository=sources[0] if is_of_one else None, detail=detail
    )


def waits_for_its_run(task: Task) -> bool:
    return task.is_budget_question(task.question) and bool(task.budget_request["pauses_run"])


def stop_run(user: User | None, run_id: int) -> Evaluation:
    """Pause a run. Instances in flight keep their place, so a resume pays for nothing twice."""
    require_control(user, run_id)
    with locked_run(run_id) as run:
        if run.state == Evaluation.State.FINISHED:
            raise Conflict(f"Run {run.pk} is finished, so there is nothing to stop.")
        for task_id in _tasks_in_flight(run):
            with locked_task(task_id) as task:
                if task.is_running:
                    _tell(task, user, "Stopped the run.")
                    interrupt(task)
                    set_phase(task, Phase.STOPPED)
        if run.state == Evaluation.State.RUNNING:
            run.state = Evaluation.State.PAUSED
            run.pause_reason = f"Stopped by {user.username if user else 'the operator'}."
            audit_run(user, "Stopped an evaluation", run)
    return run


def stop_runs_of(admin: User, user: User) -> list[Evaluation]:
    """Pause and return the running evaluations that a deactivated user started."""
    running = Evaluation.objects.filter(started_by=user, state=Evaluation.State.RUNNING)
    return [stop_run(admin, run.pk) for run in running]


def resume_run(
    user: User | None,
    run_id: int,
    *,
    retry_errors: bool = False,
    max_tokens: int | None = None,
    max_cost_usd: float | None = None,
    parallel: int | None = None,
    in_tokens_only: bool = False,
) -> Evaluation:
    """Resume a run, if need be with a new limit, against which its spending so far counts.

    `in_tokens_only` drops its dollar budget, which a model with no price cannot keep.
    """
    require_control(user, run_id)
    with locked_run(run_id) as run:
        budget, former = run.budget, run.budget.limits
        budget.max_tokens = max_tokens or budget.max_tokens
        budget.max_cost_usd = None if in_tokens_only else max_cost_usd or budget.max_cost_usd
        if in_tokens_only and not budget.max_tokens:
            raise Refusal("Give a budget in tokens to take the place of the one in dollars.")
        budget.save()
        run.parallel = parallel or run.parallel
        retried = _queue_errors_again(run) if retry_errors else 0
        if retried or run.state == Evaluation.State.PAUSED or budget.limits != former:
            detail = f"Budget: {budget}\nErrors retried: {retried}"
            audit_run(user, "Resumed an evaluation", run, detail)
        if retried or run.state == Evaluation.State.PAUSED:
            run.state, run.pause_reason, run.is_reported = Evaluation.State.RUNNING, "", False
        for task_id in _tasks_in_flight(run):
            with locked_task(task_id) as task:
                if task.phase == Phase.STOPPED or waits_for_its_run(task):
                    _tell(task, user, "Resumed the run.")
                    task.question, task.budget_request = "", {}
                    proceed(task)
    return run


def _queue_errors_again(run: Evaluation) -> int:
    return retryable(run).update(status=Result.Status.NOT_RUN, reason="", finished=None)


def _tasks_in_flight(run: Evaluation) -> list[int]:
    return list(run.results.filter(status=Result.Status.UNDER_WAY).values_list("task", flat=True))


def _tell(task: Task, user: User | None, sentence: str) -> None:
    record_event(task, Event.Kind.PERSON, sentence, actor=user.username if user else "Operator")

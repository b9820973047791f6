"""An evaluation's own steps: `prepare` before those of any task, and `score` after them."""

from django.utils import timezone

from agents.adapters.workspace.diffs import LARGEST_DIFF_BYTES, DiffTooLarge
from agents.disk import remove
from agents.faults import Fault
from agents.flow.outcomes import Completed, Done, NothingToDo, Outcome
from agents.harness.command_log import log_command
from agents.harness.environment import TaskEnvironment
from agents.harness.step_context import StepContext
from agents.models import Event, Verdict
from agents.refusals import Refusal
from research.evaluations.clones import folder_of, scoring_cache
from research.evaluations.patches import patch_between
from research.models import Evaluation, Result
from research.suites.checkout import make_repository
from research.suites.instances import Instance
from research.suites.scoring import score
from research.suites.sources import suite_cache


def prepare(step: StepContext, env: TaskEnvironment) -> Outcome:
    result, repository = _result(step), step.task.repository
    instance = Instance.load(result.instance)
    remove(repository.checkout)  # What a kill may have left.
    repository.store_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        base = make_repository(instance, repository.checkout, suite_cache())
    except Refusal as refusal:
        raise Fault(str(refusal)) from refusal
    needs_agents = result.run.uses_agents and not result.has_patch
    step.final_transaction()
    step.log(Event.Kind.INFO, f"Made a throw-away clone at {base[:12]}, with no remote.")
    if needs_agents and repository.copy_of and "memory" not in step.config.switched_off:
        step.log(
            Event.Kind.INFO,
            f"Agents may be told memories of {repository.copy_of}, which can be newer than "
            "this commit.",
        )
    return Done() if needs_agents else NothingToDo()


def score_patch(step: StepContext, env: TaskEnvironment) -> Completed:
    result, repository = _result(step), step.task.repository
    instance = Instance.load(result.instance)
    if not result.has_patch:
        _settle_patch(step, env, result, instance)
    step.log(Event.Kind.INFO, "Running the hidden tests on a fresh export with the patch.")
    scratch = folder_of(repository.key) / f"scoring-{step.lease.step.pk}-{step.lease.step.attempt}"
    scored = score(
        instance,
        result.patch,
        repository.checkout,
        scratch=scratch,
        cache=scoring_cache(result),
        hidden=step.config.hidden_paths,
        doubts_the_suite=result.run.uses_agents,
        cancelled=step.cancelled,
        on_command=lambda ran: log_command(step, ran, "Scoring"),
        before_control=lambda: step.log(
            Event.Kind.INFO, "Running them with the reference patch, to see what can pass here."
        ),
    )
    if scored.outcome == Result.Status.ERROR:
        raise Fault(scored.reason)
    result.status, result.reason = scored.outcome, step.clean(scored.reason)
    step.final_transaction()
    result.finished = timezone.now()
    result.save(update_fields=["status", "reason", "finished"])
    verdict = Verdict.RESOLVED if result.status == Result.Status.RESOLVED else Verdict.UNRESOLVED
    return Completed(f"{verdict.label}. {result.reason}".strip(), verdict)


def _result(step: StepContext) -> Result:
    return Result.objects.select_related("run").get(task=step.task)


def _settle_patch(
    step: StepContext, env: TaskEnvironment, result: Result, instance: Instance
) -> None:
    """Store the patch before it is scored, so that a later fault costs no model call."""
    if result.run.patches == Evaluation.Patches.GOLD:
        result.patch = instance.patch
    elif result.run.uses_agents and step.task.base_commit:
        # Work that was cut short is in the files, and in no commit.
        end = env.write_tree() if result.cut_short else step.cursor.parent
        try:
            result.patch = patch_between(env.clone, step.task.base_commit, end)
        except DiffTooLarge:
            result.cut_short = (
                f"Its patch is over {LARGEST_DIFF_BYTES // 10**6} MB, so none counts."
            )
    result.has_patch = True
    with step.lease.write():
        result.save(update_fields=["patch", "has_patch", "cut_short"])

"""Tasks that forge, prove or try a fabrication. They commit nothing."""

import json
from contextlib import suppress

from agents.adapters.workspace.diffs import DiffTooLarge, diff_between
from agents.features.fabrications import running
from agents.features.fabrications.definitions import Definition
from agents.features.fabrications.models import FabricationVersion, ToolJob
from agents.features.fabrications.queries import Status, job_of
from agents.features.fabrications.records import propose_version
from agents.features.fabrications.toolbox import as_tool
from agents.features.fabrications.tools import TOOLSMITH
from agents.flow.outcomes import Completed
from agents.harness.environment import TaskEnvironment
from agents.harness.loop import converse
from agents.harness.step_context import StepContext
from agents.models import Event, Verdict
from agents.refusals import Refusal
from agents.text.cleaning import fenced

_MOST_FILES_NAMED = 50


def build_tool(step: StepContext, env: TaskEnvironment) -> Completed:
    final_call = converse(step, env, TOOLSMITH, "briefs/tool", {})
    waiting = step.task.forged_versions.filter(status=Status.PROPOSED)
    answer = "\n\n".join([*map(_state_of, waiting), final_call.arguments["summary"]])
    return Completed(answer, "" if step.task.forged_versions.exists() else Verdict.NO_TOOL)


def prove_tools(step: StepContext, env: TaskEnvironment) -> Completed:
    job, lines, failed = job_of(step.task), [], False
    for definition in job.to_prove:
        try:
            lines.append(_state_of(_proposed(step, env, job, definition)))
        except Refusal as refusal:
            cause, _, output = str(refusal).partition("\n")
            lines.append(f"`{definition.name}` is not proposed. {cause}{_block(output)}")
            failed = True
    return Completed("\n\n".join(lines), Verdict.UNPROVED if failed else "")


def try_tool(step: StepContext, env: TaskEnvironment) -> Completed:
    job = job_of(step.task)
    assert job.version
    tool, arguments = as_tool(job.version), json.loads(job.arguments)
    step.final_writes.enter_context(env.changing_files())
    outcome = running.call(step, env, tool, arguments, step.task.submitter.username)
    changed = ["(too many to list)"]
    with suppress(DiffTooLarge):
        diff = diff_between(env.clone, step.cursor.parent, env.write_tree())
        changed = [file.path for file in diff.files[:_MOST_FILES_NAMED]]
    answer = f"{'It did not work' if outcome.failed else 'It returned'}:{_block(outcome.text)}"
    if changed:
        listing = _block("\n".join(changed))
        answer += f"\n\nIn its copy of the repository, it changed:{listing}"
    step.final_transaction(env.saving_files())
    return Completed(answer, Verdict.BROKEN if outcome.failed else "")


def _proposed(
    step: StepContext, env: TaskEnvironment, job: ToolJob, definition: Definition
) -> FabricationVersion:
    """A resumed step goes past those that it has proposed."""
    repository = step.task.repository
    known = FabricationVersion.objects.filter(
        fabrication__repository=repository,
        digest=definition.digest,
        status__in=[Status.PROPOSED, Status.APPROVED],
    )
    if same := known.first():
        return same
    proof = running.prove(step, env, definition, "")
    with step.lease.write():
        version = propose_version(
            repository,
            definition,
            proof,
            origin=job.origin,
            author=job.task.submitter,
            beside=[each.digest for each in job.to_prove if each.name == definition.name],
        )
        step.log(Event.Kind.INFO, f"Proved {version}.")
    return version


def _state_of(version: FabricationVersion) -> str:
    """The answer is stored, so it says only what stays true once a maintainer has decided."""
    state = "went to a maintainer" if version.status == Status.PROPOSED else "was approved already"
    return f"`{version.name}`, version {version.number}, is proved and {state}: see Tools."


def _block(text: str) -> str:
    return text and f"\n\n{fenced(text)}"

"""Proving and calling fabrications. Their code runs in the task's sandbox, and nowhere else."""

import json
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

from django.conf import settings

from agents.adapters.sandbox import CommandResult
from agents.adapters.sandbox.output import HEAD, TAIL
from agents.features.fabrications import sandbox_program
from agents.features.fabrications.definitions import Definition
from agents.features.fabrications.models import FabricationVersion
from agents.features.fabrications.queries import Status
from agents.features.fabrications.records import propose_version
from agents.features.fabrications.tools import Fabricated
from agents.harness.environment import TaskEnvironment
from agents.harness.outputs import run_keeping_output
from agents.harness.step_context import StepContext
from agents.harness.tools.tool import Arguments
from agents.refusals import Refusal
from agents.text.cleaning import clipped

_NOT_FOUND = 127
_NO_PYTHON = (
    "This sandbox has no Python, which fabrications need. Use run_command instead. "
    "A maintainer can give the repository a Docker image that has python3."
)
_PROOF_CHARACTERS = 4000
# Tests that only look for "some text" pass with the second, and `!= ""` passes with the first.
_STAND_INS = {"None": "null", '""': '""'}


@dataclass(frozen=True)
class Outcome:
    text: str
    failed: bool = False
    is_use: bool = True  # If not, the call is left out of the tool's figures.
    objected: bool = False  # The tool blames its arguments, rightly or not.


def prove(
    step: StepContext, env: TaskEnvironment, definition: Definition, actor: str
) -> dict[str, Any]:
    """Run the tool's tests, and return the proof. Raises Refusal if they fail or prove nothing."""
    tree, runs = env.write_tree(), []

    def test(title: str, stand_in: str = "") -> CommandResult:
        with env.workspace.export(tree) as export:
            result = env.run_command(
                _command("test", definition.source, definition.tests, stand_in),
                settings.SHELL_TIMEOUT_SECONDS,
                actor=actor,
                directory=export,
                shown_as=f"tests of {definition.name} {title}",
            )
        output = clipped(step.clean(result.output), _PROOF_CHARACTERS)
        runs.append({"title": title, "passed": result.exit_code == 0, "output": output})
        return result

    if fault := _fault_with_source(test("with the source")):
        raise Refusal(f"{fault}\n{runs[-1]['output']}".strip())
    for returned, stand_in in _STAND_INS.items():
        title = f"with a run that only returns {returned}"
        if fault := _fault_with_stand_in(test(title, stand_in)):
            raise Refusal(f"The tests prove nothing: {title}, they {fault}")
    return {"tree": tree, "sandbox": env.sandboxes.backend, "runs": runs}


def _fault_with_source(result: CommandResult) -> str:
    if result.timed_out:
        return f"The tests were killed at their time limit, after {result.seconds:.0f} s."
    return {
        0: "",
        _NOT_FOUND: _NO_PYTHON,
        sandbox_program.NOT_IMPORTED: "The source fails when it is imported:",
        sandbox_program.FAILED_BEFORE_A_CALL: "The tests fail before they call run:",
        sandbox_program.NEVER_CALLED: "The tests ended without calling run. "
        "They are run as a script, so a test function must be called, "
        "and run must come from `from tool import run`.",
    }.get(result.exit_code, "The tests fail with the source:")


def _fault_with_stand_in(result: CommandResult) -> str:
    if result.exit_code == sandbox_program.FAILED:
        return ""
    if result.exit_code == 0:
        return "pass too. Assert on what run returns or changes."
    return "hang or end before they have judged a result. Call run, then assert."


def require_not_withdrawn(step: StepContext, definition: Definition) -> None:
    """Refuse a rejected, retired or suspended tool, or an agent could just build it again."""
    same = FabricationVersion.objects.filter(
        fabrication__repository=step.task.repository, digest=definition.digest
    ).first()
    if same and same.is_withdrawn:
        why = same.approval.comment if same.status == Status.REJECTED else ""
        raise Refusal(f"A maintainer has {same.status} exactly this tool. {why}".strip())
    if same and same.suspensions.filter(repository=step.task.repository).exists():
        raise Refusal("Exactly this tool is suspended, since it kept failing: mend it first.")


def keep(
    step: StepContext, definition: Definition, proof: dict[str, Any], model: str
) -> dict[str, Any]:
    """Propose a built tool. Store what this returns in the history, in the same transaction."""
    if not step.task.repository.policy.records_tools:
        tool = Fabricated(definition.name, definition.description, {})
        given = {"schema_given": definition.parameters, "source": definition.source}
        return {"name": definition.name, "tool": asdict(tool) | given}
    version = propose_version(
        step.task.repository,
        definition,
        proof,
        origin=FabricationVersion.Origin.FORGED,
        author=step.task.submitter,
        task=step.task,
        model=model,
    )
    return {"name": definition.name, "version": version.pk}


def call(
    step: StepContext, env: TaskEnvironment, tool: Fabricated, given: Arguments, actor: str
) -> Outcome:
    """Run a fabrication in the workspace, which it may change."""
    name, source = tool.name, tool.source
    if tool.version_id:
        version = FabricationVersion.objects.select_related("approval").get(pk=tool.version_id)
        if version.is_withdrawn:  # Since the call was made: a set-up may have taken minutes.
            return Outcome(f"{name} is {version.status}, so it was not run.", True, is_use=False)
        if version.definition.digest != version.approval.digest:
            return Outcome(f"{name} no longer matches its digest, so it was not run.", True)
        source = version.source
    result = run_keeping_output(
        step,
        env,
        _command("call", source, json.dumps(given)),
        settings.SHELL_TIMEOUT_SECONDS,
        actor=actor,
        directory=None,
        shown_as=tool.describe_call(given),
    )
    if result.timed_out:
        fault = f"was killed at its time limit, after {result.seconds:.0f} s."
    elif result.exit_code == _NOT_FOUND:
        return Outcome(_NO_PYTHON, True, is_use=False)
    elif result.exit_code in (sandbox_program.WRONG_ARGUMENTS, sandbox_program.OBJECTED):
        ran = result.exit_code == sandbox_program.OBJECTED
        told = f"Bad arguments for {name}: {result.output.strip()}"
        return Outcome(told, True, is_use=ran, objected=ran)
    elif result.exit_code in (sandbox_program.FAILED, sandbox_program.NOT_IMPORTED):
        fault = "failed:"
    elif result.exit_code:
        fault = f"ended with exit code {result.exit_code}."
    elif len(result.output) > HEAD + TAIL:
        fault = f"ran, but gave over {HEAD + TAIL:,} characters of output: ask it for less."
    else:
        printed, _, returned = result.output.partition(sandbox_program.RETURNED)
        also = printed and f"\n\n[It also printed:]\n{printed}"
        return Outcome(f"{returned or '(no output)'}{also}")
    return Outcome(f"{name} {fault}\n{result.output}".strip(), True)


def _command(*arguments: str) -> list[str]:
    """The sandbox program as a command: no shell parses it, and the tool cannot alter it."""
    return ["python", "-c", _program_text(), *arguments]


@cache
def _program_text() -> str:
    return Path(sandbox_program.__file__).read_text()

"""Runs the base's commands on a reviewed branch. Each runs, whatever the others have found."""

from agents.flow.evidence.commands import check_command
from agents.flow.evidence.hooks import check_hooks
from agents.flow.evidence.proof import check_proof
from agents.flow.outcomes import Done, Outcome
from agents.flow.steps.branch_setup import set_up_branch
from agents.flow.steps.checks import required_commands
from agents.harness.environment import TaskEnvironment
from agents.harness.step_context import StepContext
from agents.models import Check


def branch_checks(step: StepContext, env: TaskEnvironment) -> Outcome:
    checks = set_up_branch(step, env)
    commands = required_commands(step, env)
    test_command = commands.pop(Check.Kind.TEST, "")
    checks += [check_command(step, env, kind, command) for kind, command in commands.items()]
    checks += check_hooks(step, env, pushes=lambda: False, has_message=False)
    if test_command:
        checks.append(tests := check_command(step, env, Check.Kind.TEST, test_command))
        if tests.outcome != Check.Outcome.INCONCLUSIVE:
            checks.append(check_proof(step, env, test_command))
    step.cursor = step.cursor.with_change(checks=[check.pk for check in checks])
    return Done(checkpoint="After the checks")

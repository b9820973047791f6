"""The commit message, through the repository's own check of it."""

from dataclasses import replace

from agents.adapters.context.git_hooks import COMMIT_MSG, MESSAGE_FILE
from agents.flow.commits.identity import with_trailers
from agents.flow.evidence.commands import record_check
from agents.flow.evidence.hook_runs import CommittedHooks, what_it_lacks
from agents.flow.evidence.pre_commit import message_trial
from agents.flow.evidence.runs import CommandOnTree
from agents.harness.environment import TaskEnvironment
from agents.harness.step_context import StepContext
from agents.models import Check, CommandRun

_KIND = Check.Kind.COMMIT_MESSAGE
_SENT_BACK = "refuses your commit message"  # As prompts/failed_checks.md puts it.
_REWROTE = "[The hook rewrote the message]"
_WATCHING_THE_MESSAGE = (
    'message=$(cat {file}) && {command} && ([ "$message" = "$(cat {file})" ] || echo "{told}")'
)


def check_message(step: StepContext, env: TaskEnvironment, hooks: CommittedHooks) -> list[Check]:
    """A refused message goes back once. The check may want what only a person knows, such as a
    ticket's number, so the second refusal goes to the gate, where the message can be edited."""
    blocks = _SENT_BACK not in step.cursor.feedback
    return [_check(trial, blocks=blocks) for trial in _trials(step, env, hooks)]


def recheck_edited_message(step: StepContext, env: TaskEnvironment) -> list[int] | None:
    """If a person's edit of the message is refused: the ids of the change's checks, with that."""
    change = step.cursor.change
    earlier = Check.objects.filter(pk__in=change.checks, kind=_KIND)
    if all(check.comparison["message"] == [change.message] for check in earlier):
        return None
    trials = _trials(step, env, CommittedHooks(step, env))
    if not any(_is_refused(trial) for trial in trials):
        return None
    outdated = {check.pk for check in earlier}
    kept = [pk for pk in change.checks if pk not in outdated]
    return kept + [_check(trial, blocks=False).pk for trial in trials]


def _trials(step: StepContext, env: TaskEnvironment, hooks: CommittedHooks) -> list[CommandOnTree]:
    trials = [hooks.trial(hook, _KIND.label) for hook in hooks.runnable(COMMIT_MSG)]
    return [*trials, *filter(None, [message_trial(step, env, hooks)])]


def _check(trial: CommandOnTree, *, blocks: bool) -> Check:
    step, name, ran = trial.step, trial.shown_as, _as_committed(trial)
    outcome, doubt = Check.Outcome.INCONCLUSIVE, ""
    if not ran.exit_code:
        outcome = Check.Outcome.PASSED
        if _REWROTE in ran.output:
            doubt = f"The hook {name} would rewrite the message, and the commit will lack that."
    elif lacking := what_it_lacks(ran.output):
        doubt = f"The hook {name} could not run in full: {lacking}."
    elif not _is_refused(trial):
        doubt = f"The hook {name} accepts the message, but not with Daedalus's trailers."
    elif blocks:
        outcome = Check.Outcome.FAILED
    else:
        doubt = (
            f"The hook {name} refuses this commit message: "
            "edit the message, or approve it as it is."
        )
    return record_check(
        step,
        _KIND,
        name,
        ran,
        outcome=outcome,
        comparison={"message": [step.cursor.change.message]},
        doubts={"unchecked": doubt} if doubt else {},
    )


def _is_refused(trial: CommandOnTree) -> bool:
    """For the words that its author chose."""
    ran = _as_committed(trial)
    if not ran.exit_code or what_it_lacks(ran.output):
        return False
    return bool(_run(trial, f"{trial.step.cursor.change.message}\n").exit_code)


def _as_committed(trial: CommandOnTree) -> CommandRun:
    """The approver and the digest are not known yet, so the trailers have stand-ins."""
    task, message = trial.step.task, trial.step.cursor.change.message
    named = {"approver": task.submitter.username, "digest": "0" * 64}
    return _run(trial, with_trailers(message, task_id=task.pk, **named))


def _run(trial: CommandOnTree, message: str) -> CommandRun:
    files = {**trial.git_files, MESSAGE_FILE.removeprefix(".git/"): message.encode()}
    command = _WATCHING_THE_MESSAGE.format(command=trial.command, file=MESSAGE_FILE, told=_REWROTE)
    return replace(trial, command=command, git_files=files).decide()

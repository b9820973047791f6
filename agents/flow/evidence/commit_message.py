"""Checks a commit message with the repository's own commit-msg hooks."""

from dataclasses import replace

from agents.adapters.context.git_hooks import COMMIT_MSG, MESSAGE_FILE
from agents.flow.commits.identity import with_trailers
from agents.flow.evidence.commands import record_check
from agents.flow.evidence.hook_runs import CommittedHooks, what_it_lacks
from agents.flow.evidence.pre_commit import message_command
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
    return [_check(on_tree, blocks=blocks) for on_tree in _message_hooks(step, env, hooks)]


def recheck_edited_message(step: StepContext, env: TaskEnvironment) -> list[int] | None:
    """The ids of the change's checks, renewed, if a hook refuses a person's edited message."""
    change = step.cursor.change
    earlier = Check.objects.filter(pk__in=change.checks, kind=_KIND)
    if all(check.comparison["message"] == [change.message] for check in earlier):
        return None
    commands = _message_hooks(step, env, CommittedHooks(step, env))
    if not any(_is_refused(on_tree) for on_tree in commands):
        return None
    outdated = {check.pk for check in earlier}
    kept = [pk for pk in change.checks if pk not in outdated]
    return kept + [_check(on_tree, blocks=False).pk for on_tree in commands]


def _message_hooks(
    step: StepContext, env: TaskEnvironment, hooks: CommittedHooks
) -> list[CommandOnTree]:
    commands = [hooks.command_for(hook, _KIND.label) for hook in hooks.runnable(COMMIT_MSG)]
    return [*commands, *filter(None, [message_command(step, env, hooks)])]


def _check(on_tree: CommandOnTree, *, blocks: bool) -> Check:
    step, name, ran = on_tree.step, on_tree.shown_as, _as_committed(on_tree)
    outcome, doubt = Check.Outcome.INCONCLUSIVE, ""
    if not ran.exit_code:
        outcome = Check.Outcome.PASSED
        if _REWROTE in ran.output:
            doubt = f"The hook {name} would rewrite the message, and the commit will lack that."
    elif lacking := what_it_lacks(ran.output):
        doubt = f"The hook {name} could not run in full: {lacking}."
    elif not _is_refused(on_tree):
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


def _is_refused(on_tree: CommandOnTree) -> bool:
    """Whether the hook refuses the author's own words, and not only Daedalus's trailers."""
    ran = _as_committed(on_tree)
    if not ran.exit_code or what_it_lacks(ran.output):
        return False
    return bool(_run(on_tree, f"{on_tree.step.cursor.change.message}\n").exit_code)


def _as_committed(on_tree: CommandOnTree) -> CommandRun:
    """Run the hook on the message with trailers, whose approver and digest are stand-ins."""
    task, message = on_tree.step.task, on_tree.step.cursor.change.message
    named = {"approver": task.submitter.username, "digest": "0" * 64}
    return _run(on_tree, with_trailers(message, task_id=task.pk, **named))


def _run(on_tree: CommandOnTree, message: str) -> CommandRun:
    files = {**on_tree.git_files, MESSAGE_FILE.removeprefix(".git/"): message.encode()}
    command = _WATCHING_THE_MESSAGE.format(
        command=on_tree.command, file=MESSAGE_FILE, told=_REWROTE
    )
    return replace(on_tree, command=command, git_files=files).decide()

"""Ends a review task with its report: the diff, the evidence, the triggers and a verdict."""

from agents.adapters.sandbox.stale_builds import STALE
from agents.adapters.workspace.lfs_files import lfs_pointers
from agents.adapters.workspace.overlays import changed_entries
from agents.flow.evidence.hunks.asking import ask_for_marks
from agents.flow.evidence.verdicts import HUSHED
from agents.flow.outcomes import WROTE_MEANWHILE, Completed, Outcome, Redirected
from agents.flow.steps.gate import NO_TEST_COMMAND, all_triggers
from agents.flow.steps.items import evidence
from agents.harness.approvals import approval_of
from agents.harness.environment import TaskEnvironment
from agents.harness.linked_parts import missing_parts
from agents.harness.recipe import mistake_in
from agents.harness.step_context import StepContext
from agents.models import Approval, Check, Verdict
from agents.text.cleaning import listing

_SUBMODULE = "160000"


def report(step: StepContext, env: TaskEnvironment) -> Outcome | Completed:
    *commands, review = checks = evidence(step)
    is_tested = any(check.kind == Check.Kind.TEST for check in commands)
    untested = "" if is_tested else NO_TEST_COMMAND
    tree = step.cursor.change.tree
    approval = approval_of(step, env, Approval.Type.REVIEW, tree, untested=untested)
    approval.triggers = [each for each in approval.triggers if each["type"] != "commit"]
    gaps = _not_counted(step, env)
    approval.triggers += missing_parts(step) + gaps
    approval.triggers = all_triggers(approval, checks)
    approval.title, approval.summary = step.task.title, review.output
    approval.state = Approval.State.REPORTED
    approval.marking = ask_for_marks(step, env, approval)
    verdict, sentence = _conclusion(approval, commands, review, has_gaps=bool(gaps))

    step.final_transaction()
    if step.has_waiting_notes():
        return Redirected(WROTE_MEANWHILE)
    approval.save()
    approval.checks.add(*checks)
    return Completed(sentence, verdict)


def _conclusion(
    approval: Approval, commands: list[Check], review: Check, *, has_gaps: bool
) -> tuple[Verdict, str]:
    """As in any task, a failure that the base has too is not the change's."""
    red, old = _kinds(commands, Check.Outcome.FAILED), _kinds(commands, Check.Outcome.FAILED_BEFORE)
    required = [check for check in commands if check.kind != Check.Kind.PROOF and check.doubts]
    not_run = _kinds(required, Check.Outcome.INCONCLUSIVE)
    flags = [trigger["type"] for trigger in approval.triggers]
    doubts = " ".join(check.doubts.get("unchecked", "") for check in commands)
    is_untested = has_gaps or "untested" in flags or HUSHED in doubts or STALE in doubts
    is_rework = review.outcome == Check.Outcome.FAILED
    count = review.findings.count()
    found = {0: "", 1: ", with 1 finding"}.get(count, f", with {count} findings")
    sentences = [
        f"Red: {red}." if red else "No command failed." * (not (old or is_untested)),
        "The checks do not vouch for all of it." * (is_untested and not red),
        f"Red as on the base: {old}." if old else "",
        f"Not run in full: {not_run}." if not_run else "",
        f"The reviewer {'asks for rework' if is_rework else 'approves'}{found}.",
    ]
    verdict = Verdict.UNTESTED if is_untested else Verdict.PASSED
    if red or is_rework:
        verdict = Verdict.RED if red else Verdict.REWORK
    if verdict == Verdict.PASSED and flags:  # A commit status shows nothing but these sentences.
        sentences.append(f"Flagged: {', '.join(flags).replace('_', ' ')}.")
    return verdict, " ".join(filter(None, sentences))


def _kinds(checks: list[Check], outcome: str) -> str:
    kinds = (check.get_kind_display().lower() for check in checks if check.outcome == outcome)
    return ", ".join(dict.fromkeys(kinds))


def _not_counted(step: StepContext, env: TaskEnvironment) -> list[dict[str, str]]:
    """Triggers for where the checks did not follow the base's rules or the branch's files."""
    base, tree = step.cursor.parent, step.cursor.change.tree
    # What a branch links to is never fetched: the server's credentials reach further than its own.
    pointers = lfs_pointers(env.workspace.attributes, tree)
    unfetched = [
        entry.path
        for entry in changed_entries(env.clone, base, tree)
        if entry.mode == _SUBMODULE
        or (entry.path in pointers and not env.clone.lfs.has(pointers[entry.path]))
    ]
    mistake = mistake_in(step, tree)
    reasons = [
        step.task.context["outdated_rules"],
        f"The checks lacked the branch's content of {listing(unfetched)}." if unfetched else "",
        mistake if mistake != mistake_in(step, base) else "",
    ]
    return [{"type": "unchecked", "reason": step.clean(reason)} for reason in reasons if reason]

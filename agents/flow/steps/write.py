"""A coder or the documenter changes files. What they hand in is a tree, fixed from then on."""

from dataclasses import replace

from django.utils import timezone

from agents.adapters.files.operations import Files
from agents.adapters.outside.programs import program_named
from agents.adapters.workspace.diffs import LARGEST_DIFF_BYTES, DiffTooLarge, diff_between
from agents.adapters.workspace.merges import adds_conflict_markers
from agents.adapters.workspace.trees import Unconvertible
from agents.flow.commits.messages import conventional_message
from agents.flow.cursor import Candidate
from agents.flow.outcomes import Done, NothingToDo, Outcome
from agents.flow.steps.hand_edits import undone_edit
from agents.flow.steps.items import current_item, item_variables, plan_items, rework
from agents.flow.steps.proof_images import final_transaction_with_proof
from agents.flow.steps.quick_route import hand_to_planner
from agents.flow.steps.review_parts import diff_for_model
from agents.harness.environment import TaskEnvironment
from agents.harness.loop import FinalCall, converse, report_hand_in
from agents.harness.objections import objections_to, objections_to_files
from agents.harness.prompt_facts import may_hand_over, reading_facts
from agents.harness.roles import DOCUMENTER, Agent, coder
from agents.harness.step_context import StepContext
from agents.harness.tools.closing import FINISH_OR_HAND_OVER
from agents.models import Event


def code(step: StepContext, env: TaskEnvironment) -> Outcome:
    agent = coder(step.cursor.item)
    if may_hand_over(step):
        agent = replace(agent, closing=FINISH_OR_HAND_OVER)
    variables = item_variables(step) | reading_facts(step, Files(env.workspace.files))
    if program := program_named(step.config.agent_of(agent.model_role)):
        from agents.harness.outside.turn import hand_over  # The protocol's library loads slowly.

        final_call = hand_over(step, env, agent, program, "briefs/code", variables)
    else:
        final_call = converse(step, env, agent, "briefs/code", variables, remembers=True)
    if may_hand_over(step) and final_call.arguments.get("hand_over"):
        return hand_to_planner(step, agent.name, final_call.arguments["summary"])
    change = _change(
        step, env, final_call, variables["item"].title, "chore" if step.cursor.is_merge else "feat"
    )
    return _hand_in(step, env, agent, change, final_call)


def document(step: StepContext, env: TaskEnvironment) -> Outcome:
    cursor = step.cursor
    nothing_to_describe = cursor.parent == step.task.base_commit and not cursor.feedback
    if nothing_to_describe and not step.has_waiting_notes():
        return NothingToDo()
    variables = {
        "plan": plan_items(step),
        "day": timezone.localdate().isoformat(),  # For a changelog.
        "diff": diff_for_model(env, cursor.merged_base or step.task.base_commit, cursor.parent),
    }
    final_call = converse(step, env, DOCUMENTER, "briefs/document", variables, remembers=True)
    change = _change(step, env, final_call, "update the documentation", "docs")
    if change.tree != env.clone.tree_of(cursor.parent) or objections_to_files(step, env):
        return _hand_in(step, env, DOCUMENTER, change, final_call)
    step.final_transaction()
    message = f"The docs need no change.\n{change.summary}"
    step.log(Event.Kind.AGENT, message, actor=DOCUMENTER.name)
    report_hand_in(step, final_call.arguments, _subject(step))
    return NothingToDo()


def _subject(step: StepContext) -> str:
    item = current_item(step)
    return item.title if item else "the docs"


def _change(
    step: StepContext, env: TaskEnvironment, final_call: FinalCall, subject: str, kind: str
) -> Candidate:
    written = step.clean(final_call.arguments.get("commit_message", ""))
    return Candidate(
        tree=env.write_tree(),
        model=final_call.model,
        program=final_call.program,
        summary=step.clean(final_call.arguments["summary"]).strip() or subject,
        # Tidying it may have joined the halves of a secret.
        message=step.clean(conventional_message(written, fallback=subject, default_type=kind)),
    )


def _hand_in(
    step: StepContext, env: TaskEnvironment, agent: Agent, change: Candidate, final_call: FinalCall
) -> Outcome:
    cursor = step.cursor
    step.cursor = replace(
        cursor, round=cursor.round + 1, attempts=cursor.attempts + 1, change=change
    )
    checkpoint = (
        "After documenting" if agent is DOCUMENTER else f"After coding {step.cursor.item_name}"
    )
    try:
        if env.workspace.can_refuse:
            env.write_tree(strict=True)
        diff = diff_between(env.clone, step.cursor.parent, change.tree)
        changed = diff.files
        reason = objections_to(step, env, change.tree) or undone_edit(step, env, change.tree)
        if adds_conflict_markers(diff.text):
            reason = "Your change still holds conflict markers (<<<<<<<). Settle each conflict."
    except Unconvertible as problem:
        reason = str(problem)
    except DiffTooLarge:
        reason = (
            f"Your diff is over {LARGEST_DIFF_BYTES // 10**6} MB, which nobody can review. "
            "Delete generated files, or add them to .gitignore."
        )
    if reason:
        step.final_transaction()
        step.warn(reason)
        report_hand_in(step, final_call.arguments, _subject(step))
        return rework(step, reason, checkpoint=checkpoint)
    count = len(changed)
    files = {0: "no change", 1: "a change to 1 file"}.get(count, f"a change to {count} files")
    final_transaction_with_proof(step, env)
    step.log(Event.Kind.AGENT, f"Handed in {files}.\n{change.summary}", actor=agent.name)
    report_hand_in(step, final_call.arguments, _subject(step), [file.path for file in changed])
    return Done(checkpoint=checkpoint)

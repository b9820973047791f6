"""Takes the commit to start from, reads what kind of project it is, and sets it up."""

from dataclasses import replace
from typing import Any

from agents import hooks
from agents.adapters.files.attributes import LFS
from agents.adapters.llm.faults import ModelFault
from agents.adapters.providers.names import missing_setting
from agents.flow.config import CODER_ROLES, PURPOSES
from agents.flow.evidence.baseline import require_baseline
from agents.flow.outcomes import Done, Outcome
from agents.flow.steps.branches import first_branch, target_of, unpushed_commits
from agents.flow.steps.quick_route import add_item
from agents.flow.steps.review_start import take_merge_base
from agents.flow.steps.start import starts_at_origin, take_start
from agents.flow.table import Intent
from agents.harness.environment import TaskEnvironment
from agents.harness.linked_parts import fetch_parts
from agents.harness.repository_context import read_context, read_summary
from agents.harness.step_context import StepContext
from agents.models import Event
from agents.queries.threads import earlier_work

# What the context holds before the repository is read.
_KEPT = ("quoted", "closes", "reviewed_branch", "outdated_rules")


def load_context(step: StepContext, env: TaskEnvironment) -> Outcome:
    target, unproposed = target_of(step), step.task.context.get("unproposed", "")
    if step.task.repository.url:
        step.log(Event.Kind.INFO, f"Fetching {step.task.repository.url}")
    is_review = step.task.intent == Intent.REVIEW
    base = (take_merge_base if is_review else take_start)(step, env)
    kept = {name: step.task.context[name] for name in _KEPT if name in step.task.context}
    step.task.base_commit = base
    step.cursor = replace(step.cursor, parent=base, approved_commit=base)
    may_be_untested = "may_be_untested" in step.task.context  # A person's answer.
    parts: dict[str, Any] = fetch_parts(step, env.clone, base)
    step.task.context = parts  # The workspace is filled with them.
    step.task.context = read_context(step, env) | parts | kept
    step.task.base_branch = step.task.base_branch or target.head_branch()
    step.task.context["follows_attributes"] = True
    step.task.context["earlier"] = {"work": earlier_work(step.task), "unproposed": unproposed}
    step.task.context["starts_at_origin"] = starts_at_origin(step)
    _describe(step, env)

    is_for_a_tool = step.task.intent == Intent.TOOL
    if not is_for_a_tool:
        for add_context in hooks.task_context:
            add_context(step)

    coding = step.task.intent == Intent.CODE
    if coding:
        _require_keys(step)
    if coding or is_review:
        require_baseline(step, env, may_be_untested=may_be_untested)
        for unmet in env.sandboxes.unmet_wishes():
            step.warn(unmet)
    if coding:
        step.cursor = replace(step.cursor, branch=first_branch(step))
    is_quick = coding and step.cursor.is_quick
    is_brief = is_for_a_tool or is_review or is_quick
    step.task.context["summary"] = "" if is_brief else read_summary(step, env)

    task = step.final_transaction(env.changing_files(), env.saving_files())
    task.base_commit, task.context = base, step.task.context
    task.base_branch, task.continues_branch = step.task.base_branch, step.task.continues_branch
    task.reviewed_commit = step.task.reviewed_commit
    if is_quick and not task.is_update:
        add_item(step, task, task.text)
    return Done(checkpoint="At the start")


def _require_keys(step: StepContext) -> None:
    if step.task.is_demo:
        return
    for role, model in step.config.models.items():
        is_needed = role in CODER_ROLES if step.cursor.is_quick else role != "router"
        if is_needed and (sentence := missing_setting(model, step.environment)):
            raise ModelFault(sentence)


def _describe(step: StepContext, env: TaskEnvironment) -> None:
    context, base, target = step.task.context, step.task.base_commit, target_of(step)
    stack = ", ".join(context["languages"] + context["frameworks"]) or "an unknown stack"
    named = step.task.continues_branch or step.task.base
    at = f" ({named})" if named not in ("", base) else ""
    lines = [f"Starting from commit {base[:12]}{at} of {step.task.repository.name} ({stack})."]
    for purpose in PURPOSES:
        lines.append(f"{purpose.capitalize()} command: {env.command(purpose) or 'none'}")
    step.log(Event.Kind.INFO, "\n".join(lines))
    for warning in context["warnings"]:
        step.warn(warning)
    if unread := context["map"]["unread_files"]:
        step.warn(
            f"The map has the symbols of the likeliest files. The other {unread:,} are being read "
            "for later tasks."
        )
    if target.has_uncommitted_work():
        step.warn("The checkout has uncommitted changes. The task neither sees nor touches them.")
    if filters := [name for name in env.workspace.attributes.filters if name != LFS]:
        step.warn(
            f"Git's filters are not applied ({', '.join(filters)}): agents and tests see their "
            "files as they are stored, such as ciphertext, and cannot change them."
        )
    coding = step.task.intent == Intent.CODE
    if coding and step.task.repository.url and not step.task.repository.push:
        step.warn(f"Pushing is off, so the branch will only be in {target.path}.")
    if coding and (unpushed := unpushed_commits(step)):
        step.warn(f"Pushing the branch will also publish your own unpushed commits ({unpushed}).")

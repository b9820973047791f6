"""Takes the commit to start from, reads what kind of project it is, and sets it up."""

from dataclasses import replace

from agents.faults import Fault
from agents.harness.repository_context import read_context, read_summary
from agents.harness.run import Run
from agents.harness.workbench import Workbench
from agents.models import Event
from agents.rules.config import PURPOSES
from agents.rules.flow import Intent, StepName
from agents.rules.providers import missing_setting
from agents.steps.branches import first_branch, push_url, target_of, unpushed_commits
from agents.steps.issues import bring_issue


def load_context(run: Run, workbench: Workbench) -> None:
    target, continued = target_of(run), run.task.continues_branch
    if run.task.repository.url:
        run.log(Event.Kind.INFO, f"Fetching {run.task.repository.url}")
    base = workbench.clone.take_head(target, continued, at_origin=bool(continued and push_url(run)))
    run.task.base_commit = base
    run.cursor = replace(run.cursor, parent=base)
    run.task.context = read_context(run, workbench)
    run.task.context["base_branch"] = target.head_branch()
    run.task.context["follows_attributes"] = True
    _describe(run, workbench)

    is_for_a_tool = run.task.intent == Intent.TOOL
    if not is_for_a_tool:
        bring_issue(run)

    coding = run.task.intent == Intent.CODE
    if coding:
        _require_keys(run)
        run.log(Event.Kind.INFO, workbench.sandboxes.description)
        workbench.dependencies  # noqa: B018  Installs them, before any model is paid.
        run.cursor = replace(run.cursor, branch=first_branch(run))
    run.task.context["summary"] = "" if is_for_a_tool else read_summary(run, workbench)

    with workbench.changing_files(), workbench.saving_files(), run.lease.write() as task:
        task.base_commit, task.context = base, run.task.context
        next_step = StepName.PLAN if coding else StepName.RESEARCH
        if is_for_a_tool:
            next_step = run.cursor.last_step
        run.advance(run.cursor.at(next_step), checkpoint="At the start")


def _require_keys(run: Run) -> None:
    if run.task.is_demo:
        return
    for role, model in run.config.models.items():
        if role != "router" and (sentence := missing_setting(model, run.environment)):
            raise Fault(sentence)


def _describe(run: Run, workbench: Workbench) -> None:
    context, base, target = run.task.context, run.task.base_commit, target_of(run)
    stack = ", ".join(context["languages"] + context["frameworks"]) or "an unknown stack"
    lines = [f"Starting from commit {base[:12]} of {run.task.repository.name} ({stack})."]
    for purpose in PURPOSES:
        lines.append(f"{purpose.capitalize()} command: {workbench.command(purpose) or 'none'}")
    run.log(Event.Kind.INFO, "\n".join(lines))
    for warning in context["warnings"]:
        run.warn(warning)
    if unread := context["map"]["unread_files"]:
        run.warn(f"The map knows {unread:,} files only by their paths so far. Later tasks read on.")
    if target.has_uncommitted_work():
        run.warn("The checkout has uncommitted changes. The task neither sees nor touches them.")
    if (workbench.workspace.files / ".gitmodules").is_file():
        run.warn("Submodules are not checked out: agents and tests see them as empty folders.")
    if filters := workbench.workspace.attributes.filters:
        run.warn(
            f"Git's filters are not applied ({', '.join(filters)}): agents and tests see their "
            "files as they are stored, such as pointers or ciphertext, and cannot change them."
        )
    coding = run.task.intent == Intent.CODE
    if coding and run.task.repository.url and not run.task.repository.push:
        run.warn(f"Pushing is off, so the branch will only be in {target.path}.")
    if coding and (unpushed := unpushed_commits(run)):
        run.warn(f"Pushing the branch will also publish your own unpushed commits ({unpushed}).")

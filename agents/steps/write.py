"""A coder or the documenter changes files. What they hand in is a tree, fixed from then on."""

from dataclasses import replace

from django.utils import timezone

from agents.files import Files
from agents.harness.assignment_facts import reading_facts
from agents.harness.lessons import learn
from agents.harness.loop import Closing, converse
from agents.harness.objections import objections_to
from agents.harness.roles import DOCUMENTER, Agent, coder
from agents.harness.run import Run
from agents.harness.workbench import Workbench
from agents.models import Event
from agents.rules.commit_messages import conventional_message
from agents.rules.cursor import Change
from agents.rules.flow import StepName
from agents.steps.items import current_item, item_name, item_variables, plan_items, send_back
from agents.steps.shown_diff import diff_for_model
from agents.workspace.diffs import LARGEST_DIFF_BYTES, DiffTooLarge, diff_between
from agents.workspace.trees import Unconvertible


def code(run: Run, workbench: Workbench) -> None:
    agent = coder(run.cursor.item)
    variables = item_variables(run) | reading_facts(run, Files(workbench.workspace.files))
    closing = converse(run, workbench, agent, "briefs/code", variables, remembers=True)
    change = _change(run, workbench, closing, variables["item"].title, "feat")
    _hand_in(run, workbench, agent, change, closing)


def document(run: Run, workbench: Workbench) -> None:
    cursor = run.cursor
    finished = cursor.finish_item("")
    nothing_to_describe = cursor.parent == run.task.base_commit and not cursor.feedback
    if nothing_to_describe and not run.has_waiting_notes():
        run.advance(finished)
        return
    variables = {
        "plan": plan_items(run),
        "day": timezone.localdate().isoformat(),  # For a changelog.
        "diff": diff_for_model(workbench, run.task.base_commit, cursor.parent),
    }
    closing = converse(run, workbench, DOCUMENTER, "briefs/document", variables, remembers=True)
    change = _change(run, workbench, closing, "update the documentation", "docs")
    if change.tree != workbench.clone.tree_of(cursor.parent):
        _hand_in(run, workbench, DOCUMENTER, change, closing)
        return
    with run.lease.write():
        message = f"The docs need no change.\n{change.summary}"
        run.log(Event.Kind.AGENT, message, actor=DOCUMENTER.name)
        learn(run, closing.arguments, _subject(run))
        run.advance(finished)


def _subject(run: Run) -> str:
    item = current_item(run)
    return item.title if item else "the docs"


def _change(run: Run, workbench: Workbench, closing: Closing, subject: str, kind: str) -> Change:
    written = run.clean(closing.arguments.get("commit_message", ""))
    return Change(
        tree=workbench.write_tree(),
        model=closing.model,
        summary=run.clean(closing.arguments["summary"]).strip() or subject,
        # Tidying it may have joined the halves of a secret.
        message=run.clean(conventional_message(written, fallback=subject, default_type=kind)),
    )


def _hand_in(
    run: Run, workbench: Workbench, agent: Agent, change: Change, closing: Closing
) -> None:
    cursor = run.cursor
    run.cursor = replace(
        cursor, round=cursor.round + 1, attempts=cursor.attempts + 1, change=change
    )
    checkpoint = (
        "After documenting" if agent is DOCUMENTER else f"After coding {item_name(run.cursor)}"
    )
    try:
        if workbench.workspace.attributes.can_refuse:
            workbench.write_tree(strict=True)
        changed = diff_between(workbench.clone, run.cursor.parent, change.tree).files
        reason = objections_to(run, workbench, change.tree)
    except Unconvertible as problem:
        reason = str(problem)
    except DiffTooLarge:
        reason = (
            f"Your diff is over {LARGEST_DIFF_BYTES // 10**6} MB, which nobody can review. "
            "Delete generated files, or add them to .gitignore."
        )
    if reason:
        with run.lease.write():
            run.warn(reason)
            learn(run, closing.arguments, _subject(run))
            send_back(run, reason, checkpoint=checkpoint)
        return
    count = len(changed)
    files = {0: "no change", 1: "a change to 1 file"}.get(count, f"a change to {count} files")
    with run.lease.write():
        run.log(Event.Kind.AGENT, f"Handed in {files}.\n{change.summary}", actor=agent.name)
        learn(run, closing.arguments, _subject(run), [file.path for file in changed])
        run.advance(run.cursor.at(StepName.QUICK_CHECKS), checkpoint=checkpoint)

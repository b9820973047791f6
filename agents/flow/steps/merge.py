"""Starts an update from the base, which a person asked for.

Git's own merge, conflict markers included, becomes a provisional commit, and the parent of the
change. So the change's diff, its triggers and its reviews show only how conflicts were settled.
"""

from dataclasses import replace

from agents.adapters.workspace.ancestry import count_beyond, fork_point
from agents.adapters.workspace.clone import COMMITTER
from agents.adapters.workspace.merges import merge_trees
from agents.flow.cursor import Candidate
from agents.flow.outcomes import Conflicted, Done, NothingToDo, Outcome
from agents.flow.steps.commit import record_stray_commits
from agents.flow.steps.consent import is_base_allowed
from agents.flow.steps.restack import shelve_later_work
from agents.flow.steps.shared_branch import take_in_commits
from agents.harness.environment import TaskEnvironment
from agents.harness.linked_parts import fetch_parts
from agents.harness.manifest_changes import changed_manifests, trusted_setup
from agents.harness.step_context import StepContext
from agents.models import Event
from agents.queries.shared_branches import tips_of
from agents.text.cleaning import listing


def merge(step: StepContext, env: TaskEnvironment) -> Outcome:
    record_stray_commits(step, env)
    if moved := take_in_commits(step, env):
        return moved
    name, ours, tips = step.task.base_branch, step.cursor.approved_commit, None
    if not (tip := step.cursor.merged):
        tips = tips_of(step.task.repository)
        tip = tips.newest(name)
    has_news = (common := tip and fork_point(env.clone, ours, tip)) not in ("", tip)
    if not has_news or (tips and not is_base_allowed(step, env, tip, name, ours)):
        step.cursor = replace(step.cursor, parent=ours, change=Candidate())
        step.final_transaction()
        why = "a set-up that a person has declined" if has_news else "no commit to bring in"
        step.log(Event.Kind.INFO, f"Nothing is merged: {name} has {why}.")
        return NothingToDo()

    shelve_later_work(step, env)
    before, parts = step.cursor, fetch_parts(step, env.clone, tip)
    merged = merge_trees(env.clone, base=common, onto=tip, change=ours)
    message = step.clean(f"chore: merge {name}")
    draft = env.clone.commit(merged.tree, ours, message, COMMITTER, step.task.created, merged=tip)
    conflicts = [step.clean(path) for path in merged.conflicts]
    count = count_beyond(env.clone, tip, ours)
    summary = step.clean(
        f"Merges {count} commit{'s' if count > 1 else ''} of {name}, up to {tip[:12]}. "
        + (f"They conflict in {listing(conflicts)}." if conflicts else "Nothing conflicts.")
    )
    # Without a conflict in them, the manifests hold only what was approved or is on the base.
    manifests = {e.path for e in changed_manifests(step, env, before.parent_setup, ours, draft)}
    setup = trusted_setup(step, env, draft) if manifests.isdisjoint(conflicts) else before.setup
    cursor = replace(before, parent=draft, merged=tip, merged_base=tip, conflicts=conflicts)
    if tips:
        # Otherwise the branch has moved under an earlier try, whose settlement is merged on top.
        cursor = replace(
            cursor,
            old_parent="",
            shelved_tree=merged.tree,
            change=Candidate(merged.tree, summary, message, model="git"),
            unpublished=before.unpublished + tips.unpublished(name, tip, ours),
        )
    step.cursor = replace(cursor, setup=setup)
    step.final_transaction().context = step.task.context | parts
    step.log(Event.Kind.INFO, summary)
    return Conflicted() if set(conflicts) - set(before.conflicts) else Done()

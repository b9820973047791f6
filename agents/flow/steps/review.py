"""A model judges the change. Each can send it back; none can pass what a command has failed."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

from agents.adapters.providers.traits import BYTES_PER_TOKEN, prompt_room
from agents.adapters.workspace.diffs import diff_between
from agents.engine.history.lifecycle import route_of
from agents.flow.outcomes import Done, Outcome
from agents.flow.steps.items import evidence, item_variables, rework
from agents.flow.steps.review_parts import PART_CHARACTERS, in_parts, shown_part
from agents.flow.table import REVIEWS
from agents.harness.environment import TaskEnvironment
from agents.harness.loop import FinalCall, converse
from agents.harness.metering import traits_of
from agents.harness.roles import PLANNER_REVIEWER, TESTER, Agent, peer_reviewer
from agents.harness.step_context import StepContext
from agents.models import Check, Event
from agents.text.cleaning import listing

NOT_SHOWN = "not_shown"
_SMALLEST_PART = 4000
_NAMED_FILES = 30


def peer_review(step: StepContext, env: TaskEnvironment) -> Outcome:
    agent = peer_reviewer(step.cursor.item)
    return _review(step, env, agent, Check.Kind.PEER_REVIEW)


def planner_review(step: StepContext, env: TaskEnvironment) -> Outcome:
    return _review(step, env, PLANNER_REVIEWER, Check.Kind.PLANNER_REVIEW)


def tester_review(step: StepContext, env: TaskEnvironment) -> Outcome:
    @cache
    def export() -> Path:
        """The tester runs commands, so it gets a copy: nothing that it does reaches the commit."""
        return step.resources.enter_context(env.workspace.export(step.cursor.change.tree))

    return _review(step, env, TESTER, Check.Kind.TESTER_REVIEW, export)


def _review(
    step: StepContext,
    env: TaskEnvironment,
    agent: Agent,
    kind: Check.Kind,
    export: Callable[[], Path] | None = None,
) -> Outcome:
    change, checks = step.cursor.change, evidence(step)
    diff = diff_between(env.clone, step.cursor.parent, change.tree)
    parted = in_parts(step.clean(diff.text), part_characters(step, agent))
    unseen = {step.clean(file.path) for file in diff.files}
    for earlier in (check for check in checks if check.model):
        unseen.intersection_update(earlier.comparison.get(NOT_SHOWN, ()))

    # Every reviewer reads the first part, and any other that is new to all of them. After a crash,
    # a finished part is answered from its stored conversation.
    final_calls: dict[int, FinalCall] = {}
    variables = item_variables(step) | {"change": change, "checks": checks}
    for number, part in enumerate(parted.parts):
        if number and not any(piece.path in unseen for piece in part):
            continue
        if final_calls:
            step.catch_up()  # With what a person has said during the last part.
        variables |= {"part": number, "part_count": len(parted.parts)}
        variables["diff"] = shown_part(parted, number, diff.files)
        final_calls[number] = converse(
            step, env, agent, "briefs/review", variables, export=export, part=number
        )
    objections = [each for each in final_calls.values() if each.arguments["verdict"] != "approve"]
    approved = not objections
    said = (
        each.arguments.get("comments", "").strip() for each in objections or final_calls.values()
    )
    comments = step.clean("\n\n".join(dict.fromkeys(filter(None, said))))
    not_shown = parted.unseen({number: each.assignment for number, each in final_calls.items()})
    is_last = REVIEWS.isdisjoint(route_of(step.task).checks_after(step.cursor))
    unseen = unseen & not_shown if is_last else set()

    task = step.final_transaction()
    check = task.checks.create(
        tree=change.tree,
        kind=kind,
        outcome=Check.Outcome.PASSED if approved else Check.Outcome.FAILED,
        model=final_calls[0].model,
        output=comments,
        finding=f"Files shown: {len(diff.files) - len(not_shown):,} of {len(diff.files):,}.",
        comparison={NOT_SHOWN: sorted(not_shown)} if not_shown else {},
        doubts={"unchecked": why_unseen(unseen)} if unseen else {},
    )
    step.log(
        Event.Kind.REVIEW,
        f"{kind.label}: {'approved' if approved else 'rework'}\n{comments}",
        actor=agent.name,
        level=Event.Level.INFO if approved else Event.Level.WARNING,
    )
    if approved:
        step.cursor = step.cursor.with_checks(check.pk)
        return Done()
    return rework(step, f"{kind.label} asks for rework:\n\n{comments}")


def part_characters(step: StepContext, agent: Agent) -> int:
    """The size of one part of a diff: a third of the model's context, which holds more too."""
    window = (
        None if step.task.is_demo else traits_of(step, step.config.models[agent.model_role]).window
    )
    if not window:
        return PART_CHARACTERS
    return max(_SMALLEST_PART, min(PART_CHARACTERS, int(prompt_room(window) * BYTES_PER_TOKEN / 3)))


def why_unseen(paths: set[str]) -> str:
    return (
        f"No reviewing model saw all of {listing(sorted(paths), _NAMED_FILES)}: "
        "binary, too large, or cut to fit a model's context. Read that yourself."
    )

"""A model judges the change. Each can send it back; none can pass what a command has failed."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from agents.harness.loop import Closing, converse
from agents.harness.metering import traits_of
from agents.harness.roles import PLANNER_REVIEWER, TESTER, Agent, peer_reviewer
from agents.harness.run import Run
from agents.harness.workbench import Workbench
from agents.models import Check, Event
from agents.rules.flow import StepName
from agents.rules.model_traits import BYTES_PER_TOKEN, prompt_room
from agents.rules.review_parts import PART_CHARACTERS, in_parts
from agents.rules.triggers import listing
from agents.steps.items import evidence, item_variables, send_back
from agents.steps.shown_diff import shown_part
from agents.workspace.diffs import diff_between

_NOT_SHOWN = "not_shown"
_SMALLEST_PART = 4000
_NAMED_FILES = 30


def peer_review(run: Run, workbench: Workbench) -> None:
    agent = peer_reviewer(run.cursor.item)
    _review(run, workbench, agent, Check.Kind.PEER_REVIEW, StepName.PLANNER_REVIEW)


def planner_review(run: Run, workbench: Workbench) -> None:
    _review(run, workbench, PLANNER_REVIEWER, Check.Kind.PLANNER_REVIEW, StepName.RUN_TESTS)


def tester_review(run: Run, workbench: Workbench) -> None:
    # The tester runs commands, so it gets a copy: nothing that it does can reach the commit.
    with ExitStack() as stack:

        @cache
        def export() -> Path:
            return stack.enter_context(workbench.workspace.export(run.cursor.change.tree))

        _review(run, workbench, TESTER, Check.Kind.TESTER_REVIEW, StepName.GATE, export)


def _review(
    run: Run,
    workbench: Workbench,
    agent: Agent,
    kind: Check.Kind,
    next_step: StepName,
    export: Callable[[], Path] | None = None,
) -> None:
    if kind in run.config.switched_off:
        with run.lease.write():
            run.log(Event.Kind.INFO, f"{kind.label} is switched off in this evaluation.")
            run.advance(run.cursor.at(next_step))
        return
    change, checks = run.cursor.change, evidence(run)
    diff = diff_between(workbench.clone, run.cursor.parent, change.tree)
    parted = in_parts(run.clean(diff.text), _part_characters(run, agent))
    unseen = {run.clean(file.path) for file in diff.files}
    for earlier in (check for check in checks if check.model):
        unseen.intersection_update(earlier.comparison.get(_NOT_SHOWN, ()))

    # Every reviewer reads the first part, and any other that is new to all of them. After a crash,
    # a finished part is answered from its stored conversation.
    closings: dict[int, Closing] = {}
    variables = item_variables(run) | {"change": change, "checks": checks}
    for number, part in enumerate(parted.parts):
        if number and not any(piece.path in unseen for piece in part):
            continue
        if closings:
            run.catch_up()  # With what a person has said during the last part.
        variables |= {"part": number, "part_count": len(parted.parts)}
        variables["diff"] = shown_part(parted, number, diff.files)
        closings[number] = converse(
            run, workbench, agent, "briefs/review", variables, export=export, part=number
        )
    objections = [each for each in closings.values() if each.arguments["verdict"] != "approve"]
    approved = not objections
    said = (each.arguments.get("comments", "").strip() for each in objections or closings.values())
    comments = run.clean("\n\n".join(dict.fromkeys(filter(None, said))))
    not_shown = parted.unseen({number: each.assignment for number, each in closings.items()})
    is_last = next_step == StepName.GATE or run.cursor.documenting
    unseen = unseen & not_shown if is_last else set()

    with run.lease.write() as task:
        check = task.checks.create(
            tree=change.tree,
            kind=kind,
            outcome=Check.Outcome.PASSED if approved else Check.Outcome.FAILED,
            model=closings[0].model,
            output=comments,
            finding=f"Files shown: {len(diff.files) - len(not_shown):,} of {len(diff.files):,}.",
            comparison={_NOT_SHOWN: sorted(not_shown)} if not_shown else {},
            doubts={"unchecked": _why_unseen(unseen)} if unseen else {},
        )
        run.log(
            Event.Kind.REVIEW,
            f"{kind.label}: {'approved' if approved else 'rework'}\n{comments}",
            actor=agent.name,
            level=Event.Level.INFO if approved else Event.Level.WARNING,
        )
        if approved:
            run.advance(run.cursor.with_checks(check.pk).at(next_step))
        else:
            send_back(run, f"{kind.label} asks for rework:\n\n{comments}")


def _part_characters(run: Run, agent: Agent) -> int:
    """A third of the model's context, which also holds its instructions and what it reads."""
    window = (
        None if run.task.is_demo else traits_of(run, run.config.models[agent.model_role]).window
    )
    if not window:
        return PART_CHARACTERS
    return max(_SMALLEST_PART, min(PART_CHARACTERS, int(prompt_room(window) * BYTES_PER_TOKEN / 3)))


def _why_unseen(paths: set[str]) -> str:
    return (
        f"No reviewing model saw all of {listing(sorted(paths), _NAMED_FILES)}: "
        "binary, too large, or cut to fit a model's context. Read that yourself."
    )

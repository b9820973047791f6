"""A model judges the change. Each can send it back; none can pass what a command has failed."""

from collections.abc import Collection
from functools import partial
from pathlib import Path

from django.utils.functional import cached_property

from agents.adapters.providers.traits import BYTES_PER_TOKEN, prompt_room
from agents.adapters.workspace.diffs import diff_between
from agents.flow.steps.items import item_variables
from agents.flow.steps.review_parts import PART_CHARACTERS, in_parts, shown_part
from agents.flow.table import REVIEWS
from agents.harness.at_once import at_once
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


class Reviews:
    """The reviews of the cursor's change. Several may be read at once."""

    def __init__(self, step: StepContext, env: TaskEnvironment) -> None:
        self._step, self._env = step, env
        self._diff = diff_between(env.clone, step.cursor.parent, step.cursor.change.tree)
        self._agents: dict[str, Agent] = {
            Check.Kind.PEER_REVIEW: peer_reviewer(step.cursor.item),
            Check.Kind.PLANNER_REVIEW: PLANNER_REVIEWER,
            Check.Kind.TESTER_REVIEW: TESTER,
        }

    def read(self, kind: Check.Kind, checks: list[Check], *, reads_on: bool) -> Check | None:
        """The reviewer's verdict, unsaved, given the `checks` that the change has so far.

        Every reviewer reads the diff's first part. If there are more, only one that `reads_on` has
        a verdict: it also reads each part that is new to all reviews so far. A finished part is
        answered from its stored conversation.
        """
        step, agent, files = self._step, self._agents[kind], self._diff.files
        parted = in_parts(step.clean(self._diff.text), part_characters(step, agent))
        unseen = _unseen_by_all(checks, [step.clean(file.path) for file in files])
        variables = item_variables(step) | {
            "change": step.cursor.change,
            "checks": [check for check in checks if _is_shown_to(agent, check)],
            "part_count": len(parted.parts),
        }

        def read_part(number: int) -> FinalCall:
            own = variables | {"part": number, "diff": shown_part(parted, number, files)}
            export = (lambda: self._export) if agent is TESTER else None
            env = self._env.for_another_agent()
            return converse(step, env, agent, "briefs/review", own, export=export, part=number)

        numbers = [
            number
            for number, part in enumerate(parted.parts)
            if not number or (reads_on and any(piece.path in unseen for piece in part))
        ]
        jobs = [partial(read_part, number) for number in numbers]
        # A task runs one command at a time.
        calls = [job() for job in jobs] if agent is TESTER else at_once(jobs)
        if len(parted.parts) > 1 and not reads_on:
            return None
        objections = [each for each in calls if each.arguments["verdict"] != "approve"]
        said = (each.arguments.get("comments", "").strip() for each in objections or calls)
        not_shown = parted.unseen({n: c.assignment for n, c in zip(numbers, calls, strict=True)})
        return Check(
            task=step.task,
            tree=step.cursor.change.tree,
            kind=kind,
            outcome=Check.Outcome.FAILED if objections else Check.Outcome.PASSED,
            model=calls[0].model,
            output=step.clean("\n\n".join(dict.fromkeys(filter(None, said)))),
            finding=f"Files shown: {len(files) - len(not_shown):,} of {len(files):,}.",
            comparison={NOT_SHOWN: sorted(not_shown)} if not_shown else {},
        )

    def record(self, check: Check) -> None:
        check.save()
        approved = check.outcome == Check.Outcome.PASSED
        self._step.log(
            Event.Kind.REVIEW,
            f"{check.get_kind_display()}: {'approved' if approved else 'rework'}\n{check.output}",
            actor=self._agents[check.kind].name,
            level=Event.Level.INFO if approved else Event.Level.WARNING,
        )

    @cached_property
    def _export(self) -> Path:
        """The tester runs commands, so it gets a copy: nothing that it does reaches the commit."""
        step = self._step
        return step.resources.enter_context(self._env.workspace.export(step.cursor.change.tree))


def note_unseen_files(reviews: list[Check]) -> None:
    """Have the gate name the files that none of a change's reviews has seen whole."""
    if reviews and (unseen := _unseen_by_all(reviews, reviews[0].comparison.get(NOT_SHOWN, ()))):
        reviews[-1].doubts = {"unchecked": why_unseen(unseen)}
        reviews[-1].save(update_fields=["doubts"])


def _unseen_by_all(checks: list[Check], paths: Collection[str]) -> set[str]:
    reviews = (check for check in checks if check.kind in REVIEWS)
    return set(paths).intersection(*(each.comparison.get(NOT_SHOWN, ()) for each in reviews))


def _is_shown_to(agent: Agent, check: Check) -> bool:
    """Only what always ends before the review begins, so that no verdict depends on a race."""
    is_of_tests = check.kind in (Check.Kind.TEST, Check.Kind.PROOF)
    return agent is TESTER if is_of_tests else check.kind not in REVIEWS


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

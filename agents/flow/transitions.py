"""The order of a task's steps. `next_step` chooses each, and stack.py moves between items."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from agents.flow import outcomes, stack
from agents.flow.cursor import Candidate, Cursor
from agents.flow.questions import ChoiceId
from agents.flow.table import JUDGES, REVIEWS, Intent, StepName
from agents.text.cleaning import clipped

_QUOTED_CHARACTERS = 3000


@dataclass(frozen=True)
class Route:
    """What differs between the flows of two tasks."""

    intent: str = Intent.CODE
    has_plan_gate: bool = False
    is_update: bool = False  # The task only brings in its base's new commits.
    # What a change must pass on its way to the gate, in order, except that JUDGES work at once.
    code_checks: tuple[StepName, ...] = (StepName.QUICK_CHECKS, *JUDGES)
    docs_checks: tuple[StepName, ...] = (
        StepName.QUICK_CHECKS,
        StepName.PLANNER_REVIEW,
        StepName.RUN_TESTS,
    )
    quick_route_checks: tuple[StepName, ...] = (
        StepName.QUICK_CHECKS,
        StepName.PEER_REVIEW,
        StepName.RUN_TESTS,
    )
    # Reviews that an evaluation leaves out. The timeline names each.
    switched_off: frozenset[str] = frozenset()

    def checks_after(self, cursor: Cursor) -> tuple[StepName, ...]:
        """The checks that the present change has still to pass after the cursor's step."""
        checks = self._checks_of(cursor)
        done = self.judges_of(cursor) if cursor.step in JUDGES else (cursor.step,)
        return checks[max((checks.index(each) + 1 for each in done if each in checks), default=0) :]

    def judges_of(self, cursor: Cursor) -> tuple[StepName, ...]:
        return tuple(check for check in self._checks_of(cursor) if check in JUDGES)

    def _checks_of(self, cursor: Cursor) -> tuple[StepName, ...]:
        checks = self.docs_checks if cursor.documenting else self.code_checks
        if cursor.is_quick:
            checks = self.quick_route_checks
        if cursor.change.has_kept_reviews:
            checks = tuple(check for check in checks if check not in REVIEWS)
        return checks


class Ask(NamedTuple):
    """The task goes on from `cursor` once a person has answered `question`."""

    question: str
    cursor: Cursor


def first_cursor(
    intent: Intent | None, *, is_evaluation: bool = False, is_quick: bool = False
) -> Cursor:
    if is_evaluation:
        return Cursor(StepName.PREPARE, last_step=StepName.SCORE, is_quick=is_quick)
    if intent == Intent.REVIEW:
        return Cursor(StepName.LOAD_CONTEXT, last_step=StepName.REPORT)
    return Cursor(StepName.LOAD_CONTEXT if intent else StepName.ROUTE, is_quick=is_quick)


def next_step(cursor: Cursor, outcome: outcomes.Outcome, route: Route) -> Cursor | Ask:
    """Where a task stands after `outcome`."""
    if route.intent == Intent.REVIEW:
        return _follow_review(cursor, outcome)
    moved = _follow(cursor, outcome, route)
    if isinstance(moved, Ask):
        return Ask(moved.question, stack.ready_to_run(moved.cursor))
    return stack.ready_to_run(moved)


def _follow_review(cursor: Cursor, outcome: outcomes.Outcome) -> Cursor:
    """All of a review task's flow. No outcome leads from it to a writer, a gate or a commit."""
    match cursor.step, outcome:
        case StepName.LOAD_CONTEXT, outcomes.Done():
            return cursor.at(StepName.BRANCH_CHECKS)
        case StepName.BRANCH_CHECKS, outcomes.Done():
            return cursor.at(StepName.BRANCH_REVIEW)
        case StepName.BRANCH_REVIEW, outcomes.Done():
            return cursor.at(StepName.REPORT)
        case StepName.REPORT, outcomes.Redirected():
            return cursor.at(StepName.BRANCH_REVIEW, round=cursor.round + 1)
    raise ValueError(f"No step of a review follows {cursor.step} after {outcome}.")


def _follow(cursor: Cursor, outcome: outcomes.Outcome, route: Route) -> Cursor | Ask:
    """The first row that matches decides."""
    match cursor.step, outcome:
        # Finding out what to do
        case StepName.ROUTE | StepName.PREPARE, outcomes.Done():
            return cursor.at(StepName.LOAD_CONTEXT)
        case StepName.LOAD_CONTEXT, outcomes.Done() if route.intent == Intent.TOOL:
            return cursor.at(cursor.last_step)
        case StepName.LOAD_CONTEXT, outcomes.Done() if route.is_update:
            return stack.with_merge(cursor.at(cursor.last_step))
        case StepName.LOAD_CONTEXT, outcomes.Done() if cursor.is_quick and cursor.plan:
            return _to_author(cursor)
        case StepName.LOAD_CONTEXT, outcomes.Done():
            return cursor.at(StepName.PLAN if route.intent == Intent.CODE else StepName.RESEARCH)
        case StepName.PLAN, outcomes.Done() if route.has_plan_gate:
            return _to_author(cursor).at(StepName.PLAN_GATE)
        case (StepName.PLAN, outcomes.Done()) | (_, outcomes.PlanApproved()):
            return _to_author(cursor)
        case _, outcomes.PlanReturned(reason):
            return cursor.at(StepName.PLAN, feedback=reason)
        case StepName.CODE, outcomes.HandedOver(reason):
            return _to_planner(cursor, handed_over=reason, feedback="")
        # Each item, and then the docs: write, check, approve, commit, push
        case step, outcomes.Done() if step in (*_WRITING, *route.code_checks, *route.docs_checks):
            return _to_next_check(cursor, route)
        case _, outcomes.Approved(approval, message):
            # With the message, so that an edit is kept if the gate has to ask again.
            lowest = stack.go_down(cursor, 0)
            return lowest.with_change(approval=approval, message=message).at(StepName.COMMIT)
        case StepName.COMMIT, outcomes.Done():
            return cursor.at(StepName.PUSH)
        case StepName.PUSH, outcomes.Done():
            return stack.go_up(cursor, commit=cursor.approved_commit)
        case StepName.DOCUMENT | StepName.GATE, outcomes.NothingToDo() | outcomes.Stacked():
            return stack.go_up(cursor)
        # Returning to a change that waits
        case _, outcomes.Revisit(position, is_sent_back=False):
            return stack.go_down(cursor, position)
        case _, outcomes.Revisit(position):
            return stack.go_down(cursor, position).at(StepName.RESTACK, after_restack=StepName.GATE)
        case StepName.RESTACK, outcomes.Done() if cursor.after_restack:
            return cursor.at(cursor.after_restack, after_restack=None)
        # Sharing the branch with people's commits, and with the base's
        case _, outcomes.Restack(parent):
            return stack.rebuilt(cursor, parent)
        case _, outcomes.UpdateWanted():
            return stack.with_merge(cursor)
        case StepName.MERGE, outcomes.Done():
            return _to_next_check(cursor, route)
        case StepName.MERGE, outcomes.Conflicted():
            return _to_author(cursor)
        case StepName.MERGE, outcomes.NothingToDo():
            return stack.go_up(cursor)
        case StepName.FINISH, outcomes.Redirected() if cursor.plan is None:
            return cursor.at(StepName.PLAN)
        # Going back
        case _, outcomes.Rework(reason, max_tries) if cursor.iterations + 1 < max_tries:
            return _to_author(cursor, reason, iterations=cursor.iterations + 1)
        case _, outcomes.Rework(reason):
            return Ask(_out_of_tries(cursor, reason), _to_author(cursor, reason))
        case _, outcomes.Redirected(reason):
            return _to_author(cursor, reason)
        case StepName.GATE, outcomes.Outdated():
            unchecked = cursor.with_change(checks=[], has_kept_reviews=False)
            return _to_next_check(replace(unchecked, round=cursor.round + 1), route)
        case StepName.RESTACK, outcomes.Outdated():
            return _to_next_check(replace(cursor, after_restack=None), route)
        case StepName.COMMIT | StepName.PUSH, outcomes.Outdated():
            return cursor.at(StepName.GATE)
        case StepName.FINISH, outcomes.Outdated():
            return cursor
        case _, outcomes.Crashed(reason) if cursor.replanned:
            return Ask(f"{reason}\n\n{_NEW_PLAN_FAILED}", _to_author(cursor, reason))
        case _, outcomes.Crashed(reason):
            feedback = f"{reason}\nWhatever its coder had changed is still in the files."
            return _to_planner(cursor, replanned=True, feedback=feedback)
        # Answers to the questions of the push step, which then runs again
        case _, outcomes.Answered(ChoiceId.NEW_BRANCH):
            return replace(cursor, may_leave_branch=True)
        case _, outcomes.Answered(ChoiceId.NEW_ORIGIN, question):
            return replace(cursor, origin_consent=question)
        # Evaluations
        case (StepName.PREPARE, outcomes.NothingToDo()) | (_, outcomes.CutShort()):
            return cursor.at(StepName.SCORE)
        case _, outcomes.ScoreAgain():
            return cursor.at(StepName.PREPARE)
    raise ValueError(f"No step follows {cursor.step} after {outcome}.")


_WRITING = (StepName.CODE, StepName.DOCUMENT)
_NEW_PLAN_FAILED = "A new plan did not help. What should the coder do?"


def _to_next_check(cursor: Cursor, route: Route) -> Cursor:
    return cursor.at(next(iter(route.checks_after(cursor)), StepName.GATE))


def _to_author(cursor: Cursor, feedback: str = "", *, iterations: int = 0) -> Cursor:
    """To whoever writes the present item. Any earlier change is dropped, with its evidence."""
    step = StepName.DOCUMENT if cursor.documenting else StepName.CODE
    return cursor.at(
        step, feedback=feedback, iterations=iterations, change=Candidate(), after_restack=None
    )


def _to_planner(cursor: Cursor, **changes: Any) -> Cursor:
    """For a new plan of all that is not finished. The files stay, and the route is the full one."""
    return cursor.at(StepName.PLAN, change=Candidate(), above=[], is_quick=False, **changes)


def _out_of_tries(cursor: Cursor, reason: str) -> str:
    return (
        f"The work on {cursor.item_name} has been sent back {cursor.iterations + 1} times. "
        "What should be done differently? If the item's verify command is at fault, correct it "
        f"first, under Plan on the task's page.\n\n{clipped(reason, _QUOTED_CHARACTERS)}"
    )

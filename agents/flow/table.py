"""Every step that a task can take: what runs it, and what people see meanwhile.

Their order is in transitions.py. To add a step, give it a name and a row here, and a case there.
"""

from enum import StrEnum
from typing import NamedTuple


class Intent(StrEnum):
    CODE = "code"
    STATUS = "status"
    RESEARCH = "research"
    RESUME = "resume"
    TOOL = "tool"  # Work on a fabrication. Never routed: a form starts it.
    REVIEW = "review"  # Check a branch, and commit nothing. Never routed either.


ROUTED = (Intent.CODE, Intent.STATUS, Intent.RESEARCH, Intent.RESUME)


class RouteName(StrEnum):
    FULL = "full"
    QUICK = "quick"  # One coder and one review, without the roles of LEFT_OUT_WHEN_QUICK.


ROUTE_CHOICES = [(route.value, route.value.capitalize()) for route in RouteName]
LEFT_OUT_WHEN_QUICK = ("planner", "tester", "documenter")


class Phase(StrEnum):
    QUEUED = "queued"
    ROUTING = "routing"
    LOADING_CONTEXT = "loading_context"
    PLANNING = "planning"
    CODING = "coding"
    PEER_REVIEW = "peer_review"
    PLANNER_REVIEW = "planner_review"
    TESTING = "testing"
    WAITING_FOR_APPROVAL = "waiting_for_approval"
    WAITING_FOR_INPUT = "waiting_for_input"
    COMMITTING = "committing"
    DOCUMENTING = "documenting"
    RESEARCHING = "researching"
    COMPLETE = "complete"
    STOPPED = "stopped"
    FAILED = "failed"


WAITING = frozenset({Phase.WAITING_FOR_APPROVAL, Phase.WAITING_FOR_INPUT})
HALTED = frozenset({Phase.STOPPED, Phase.FAILED})
RUNNING = frozenset(Phase) - WAITING - HALTED - {Phase.COMPLETE}


class StepName(StrEnum):
    ROUTE = "route"
    LOAD_CONTEXT = "load_context"
    RESEARCH = "research"
    PLAN = "plan"
    PLAN_GATE = "plan_gate"
    CODE = "code"
    DOCUMENT = "document"
    QUICK_CHECKS = "quick_checks"
    PEER_REVIEW = "peer_review"
    PLANNER_REVIEW = "planner_review"
    RUN_TESTS = "run_tests"
    TESTER_REVIEW = "tester_review"
    GATE = "gate"
    RESTACK = "restack"
    MERGE = "merge"
    COMMIT = "commit"
    PUSH = "push"
    FINISH = "finish"
    BRANCH_CHECKS = "branch_checks"  # A review task has only these three, after LOAD_CONTEXT.
    BRANCH_REVIEW = "branch_review"
    REPORT = "report"
    PREPARE = "prepare"  # An evaluation has these two, before and after the rest.
    SCORE = "score"
    BUILD_TOOL = "forge_tool"
    PROVE_TOOLS = "prove_tools"
    TRY_TOOL = "try_tool"


# One step runs all of these at once. The cursor names the first that is still at work.
JUDGES = (StepName.PEER_REVIEW, StepName.PLANNER_REVIEW, StepName.RUN_TESTS, StepName.TESTER_REVIEW)
REVIEWS = frozenset(JUDGES) - {StepName.RUN_TESTS}


class Stage(StrEnum):
    """How far one item of the plan, or the docs, has come."""

    CODE = "Code"
    REVIEW = "Review"
    TEST = "Test"
    APPROVE = "Approve"
    COMMIT = "Commit"


class StepRow(NamedTuple):
    function: str  # Its dotted path within agents.flow.steps, or FROM_HOOK.
    phase: Phase
    agent: str  # With `doing`, the sentence that says what is happening now.
    doing: str
    stage: Stage | None = None  # None outside an item.


FROM_HOOK = ""  # A feature or the research app names the function in `hooks.step_functions`.

STEPS = {
    StepName.ROUTE: StepRow("route.route", Phase.ROUTING, "Router", "is reading the request"),
    StepName.LOAD_CONTEXT: StepRow(
        "load_context.load_context",
        Phase.LOADING_CONTEXT,
        "Daedalus",
        "is preparing the repository",
    ),
    StepName.PLAN: StepRow("plan.plan", Phase.PLANNING, "Planner", "is writing the plan"),
    StepName.PLAN_GATE: StepRow(
        "gate.plan_gate", Phase.PLANNING, "Daedalus", "is handing over the plan"
    ),
    StepName.CODE: StepRow("write.code", Phase.CODING, "Coder {author}", "is writing", Stage.CODE),
    StepName.DOCUMENT: StepRow(
        "write.document", Phase.DOCUMENTING, "Documenter", "is writing", Stage.CODE
    ),
    StepName.QUICK_CHECKS: StepRow(
        "checks.quick_checks", Phase.CODING, "Daedalus", "is checking", Stage.CODE
    ),
    StepName.PEER_REVIEW: StepRow(
        "judge.judge", Phase.PEER_REVIEW, "Coder {peer}", "is reviewing", Stage.REVIEW
    ),
    StepName.PLANNER_REVIEW: StepRow(
        "judge.judge", Phase.PLANNER_REVIEW, "Planner", "is reviewing", Stage.REVIEW
    ),
    StepName.RUN_TESTS: StepRow("judge.judge", Phase.TESTING, "Daedalus", "is testing", Stage.TEST),
    StepName.TESTER_REVIEW: StepRow(
        "judge.judge", Phase.TESTING, "Tester", "is testing", Stage.TEST
    ),
    StepName.GATE: StepRow(
        "gate.gate", Phase.TESTING, "Daedalus", "is handing over", Stage.APPROVE
    ),
    StepName.RESTACK: StepRow(
        "restack.restack", Phase.CODING, "Daedalus", "is returning to", Stage.CODE
    ),
    StepName.MERGE: StepRow("merge.merge", Phase.CODING, "Daedalus", "is merging", Stage.CODE),
    StepName.COMMIT: StepRow(
        "commit.commit", Phase.COMMITTING, "Daedalus", "is committing", Stage.COMMIT
    ),
    StepName.PUSH: StepRow("push.push", Phase.COMMITTING, "Daedalus", "is pushing", Stage.COMMIT),
    StepName.FINISH: StepRow("finish.finish", Phase.DOCUMENTING, "Daedalus", "is finishing"),
    StepName.BRANCH_CHECKS: StepRow(
        "branch_checks.branch_checks", Phase.TESTING, "Daedalus", "is checking the branch"
    ),
    StepName.BRANCH_REVIEW: StepRow(
        "branch_review.branch_review", Phase.PEER_REVIEW, "Reviewer", "is reading the branch"
    ),
    StepName.REPORT: StepRow("report.report", Phase.PEER_REVIEW, "Daedalus", "is reporting"),
    StepName.RESEARCH: StepRow(FROM_HOOK, Phase.RESEARCHING, "Researcher", "is reading the code"),
    StepName.PREPARE: StepRow(
        FROM_HOOK, Phase.LOADING_CONTEXT, "Daedalus", "is preparing the instance"
    ),
    StepName.SCORE: StepRow(FROM_HOOK, Phase.TESTING, "Daedalus", "is running the hidden tests"),
    StepName.BUILD_TOOL: StepRow(FROM_HOOK, Phase.CODING, "Toolsmith", "is forging the tool"),
    StepName.PROVE_TOOLS: StepRow(
        FROM_HOOK, Phase.TESTING, "Daedalus", "is running the tool's tests"
    ),
    StepName.TRY_TOOL: StepRow(FROM_HOOK, Phase.TESTING, "Daedalus", "is trying the tool"),
}

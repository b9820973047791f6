"""The steps of a task, and the phase that people see during each."""

from enum import StrEnum


class Intent(StrEnum):
    CODE = "code"
    STATUS = "status"
    RESEARCH = "research"
    RESUME = "resume"
    TOOL = "tool"  # Work on a fabrication. Never routed: a form starts it.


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
    COMMIT = "commit"
    PUSH = "push"
    FINISH = "finish"
    PREPARE = "prepare"  # An evaluation has these two, before and after the rest.
    SCORE = "score"
    FORGE_TOOL = "forge_tool"
    PROVE_TOOLS = "prove_tools"
    TRY_TOOL = "try_tool"


PHASE_OF_STEP = {
    StepName.ROUTE: Phase.ROUTING,
    StepName.LOAD_CONTEXT: Phase.LOADING_CONTEXT,
    StepName.RESEARCH: Phase.RESEARCHING,
    StepName.PLAN: Phase.PLANNING,
    StepName.PLAN_GATE: Phase.PLANNING,
    StepName.CODE: Phase.CODING,
    StepName.DOCUMENT: Phase.DOCUMENTING,
    StepName.QUICK_CHECKS: Phase.CODING,
    StepName.PEER_REVIEW: Phase.PEER_REVIEW,
    StepName.PLANNER_REVIEW: Phase.PLANNER_REVIEW,
    StepName.RUN_TESTS: Phase.TESTING,
    StepName.TESTER_REVIEW: Phase.TESTING,
    StepName.GATE: Phase.TESTING,
    StepName.COMMIT: Phase.COMMITTING,
    StepName.PUSH: Phase.COMMITTING,
    StepName.FINISH: Phase.DOCUMENTING,
    StepName.PREPARE: Phase.LOADING_CONTEXT,
    StepName.SCORE: Phase.TESTING,
    StepName.FORGE_TOOL: Phase.CODING,
    StepName.PROVE_TOOLS: Phase.TESTING,
    StepName.TRY_TOOL: Phase.TESTING,
}

# An unexpected error in one of these is worth a new plan. After them, a person has approved.
ITEM_STEPS = frozenset(
    {
        StepName.CODE,
        StepName.QUICK_CHECKS,
        StepName.PEER_REVIEW,
        StepName.PLANNER_REVIEW,
        StepName.RUN_TESTS,
        StepName.TESTER_REVIEW,
        StepName.GATE,
    }
)

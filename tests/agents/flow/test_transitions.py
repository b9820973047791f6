from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.engine.workers.step_functions import step_function
from agents.flow import outcomes
from agents.flow.cursor import Candidate, Cursor
from agents.flow.outcomes import Approved, Done, NothingToDo, Outdated, Redirected, Rework
from agents.flow.questions import ChoiceId
from agents.flow.table import JUDGES, STEPS, Intent, StepName
from agents.flow.transitions import Ask, Route, first_cursor, next_step

FULL = Route()
HANDED_IN = Candidate(tree="tree", message="feat: x", checks=[1])


def on_item(step, **fields):
    return Cursor(StepName(step), plan=1, item_count=2, change=HANDED_IN, **fields)


def on_docs(step, **fields):
    return on_item(step, commits=["a", "b"], **fields)


@pytest.mark.parametrize("name", StepName)
def test_every_step_has_a_row_and_a_function(name):
    assert name in STEPS
    assert callable(step_function(name))


@pytest.mark.parametrize(
    ("cursor", "outcome", "route", "expected"),
    [
        (first_cursor(None), Done(), FULL, "load_context"),
        (first_cursor(Intent.CODE), Done(), FULL, "plan"),
        (first_cursor(Intent.RESEARCH), Done(), Route(Intent.RESEARCH), "research"),
        (
            replace(first_cursor(Intent.TOOL), last_step=StepName.BUILD_TOOL),
            Done(),
            Route(Intent.TOOL),
            "forge_tool",
        ),
        (on_item("plan"), Done(), FULL, "code"),
        (on_item("plan"), Done(), Route(has_plan_gate=True), "plan_gate"),
        (on_item("plan_gate"), outcomes.PlanApproved(), FULL, "code"),
        (on_item("plan_gate"), outcomes.PlanReturned("no"), FULL, "plan"),
        (on_item("code"), Done(), FULL, "quick_checks"),
        (on_item("quick_checks"), Done(), FULL, "peer_review"),
        *((on_item(judge), Done(), FULL, "gate") for judge in JUDGES),
        (on_item("gate"), Approved(7, "fix: y"), FULL, "commit"),
        (on_item("gate"), NothingToDo(), FULL, "code"),
        (on_item("gate"), Outdated(), FULL, "quick_checks"),
        (on_item("gate"), Redirected("no"), FULL, "code"),
        (on_item("commit"), Done(), FULL, "push"),
        (on_item("commit"), Outdated(), FULL, "gate"),
        (on_item("push"), Done(), FULL, "code"),
        (on_item("push", commits=["a"]), Done(), FULL, "document"),
        (on_item("run_tests"), outcomes.Crashed("oops"), FULL, "plan"),
        (on_docs("document"), Done(), FULL, "quick_checks"),
        (on_docs("document"), NothingToDo(), FULL, "finish"),
        (on_docs("quick_checks"), Done(), FULL, "planner_review"),
        (on_docs("run_tests"), Done(), FULL, "gate"),
        (on_docs("run_tests"), Rework("no", 3), FULL, "document"),
        (on_docs("push"), Done(), FULL, "finish"),
        (on_docs("finish"), Outdated(), FULL, "finish"),
        (on_docs("finish"), Redirected("one more thing"), FULL, "document"),
        (first_cursor(Intent.CODE, is_evaluation=True), Done(), FULL, "load_context"),
        (first_cursor(Intent.CODE, is_evaluation=True), NothingToDo(), FULL, "score"),
        (on_docs("push", last_step=StepName.SCORE), Done(), FULL, "score"),
        (on_item("code"), outcomes.CutShort(), FULL, "score"),
        (on_docs("score"), outcomes.ScoreAgain(), FULL, "prepare"),
    ],
)
def test_the_step_that_follows(cursor, outcome, route, expected):
    assert next_step(cursor, outcome, route).step == expected


def test_the_last_try_ends_in_a_question():
    second = next_step(on_item("run_tests"), Rework("It fails.", 2), FULL)
    asked = next_step(second.at(StepName.RUN_TESTS), Rework("It still fails.", 2), FULL)

    assert (second.iterations, second.feedback) == (1, "It fails.")
    assert asked.question.startswith("The work on item 1 has been sent back 2 times.")
    assert asked.cursor == replace(second, iterations=0, feedback="It still fails.")


def test_a_second_crash_in_an_item_asks_a_person():
    replanned = next_step(on_item("code"), outcomes.Crashed("Oops."), FULL)
    asked = next_step(next_step(replanned, Done(), FULL), outcomes.Crashed("Again."), FULL)

    assert "A new plan did not help" in asked.question
    assert asked.cursor.step == StepName.CODE


def test_consent_holds_for_one_push():
    cursor = on_item("push")
    for choice in (ChoiceId.NEW_BRANCH, ChoiceId.NEW_ORIGIN):
        cursor = next_step(cursor, outcomes.Answered(choice, "Push?"), FULL)
    pushed = next_step(cursor, Done(), FULL)

    assert cursor == on_item("push", may_leave_branch=True, origin_consent="Push?")
    assert (pushed.may_leave_branch, pushed.origin_consent) == (False, "")


@pytest.mark.parametrize("step", ["gate", "plan_gate"])
def test_a_gate_cannot_pass_itself(step):
    with pytest.raises(ValueError, match=f"No step follows {step}"):
        next_step(on_item(step), Done(), FULL)


def possible_at(cursor):
    """What can happen at a step. The first is what happens when all goes well."""
    setbacks = [Rework("no", 2), Redirected("no")]
    if not cursor.documenting:
        setbacks.append(outcomes.Crashed("oops"))
    return {
        "plan": [Done()],
        "plan_gate": [outcomes.PlanApproved(), outcomes.PlanReturned("no")],
        "document": [Done(), NothingToDo(), *setbacks],
        "gate": [Approved(7, "fix: y"), NothingToDo(), Outdated(), *setbacks],
        "commit": [Done(), Outdated(), Redirected("no")],
        "push": [Done()],
    }.get(cursor.step, [Done(), *setbacks])


def some_of(checks):
    chosen = st.sets(st.sampled_from(checks[1:]))
    return chosen.map(lambda kept: (checks[0], *filter(kept.__contains__, checks)))


routes = st.builds(
    Route,
    has_plan_gate=st.booleans(),
    code_checks=some_of(FULL.code_checks),
    docs_checks=some_of(FULL.docs_checks),
)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(routes, st.integers(1, 3), st.lists(st.integers(-12, 5), max_size=60))
def test_any_task_finishes_and_commits_only_what_passed_every_check_and_the_gate(
    route, item_count, draws
):
    cursor = Cursor(StepName.PLAN, plan=1, item_count=item_count)
    passed = []
    for draw in [*draws, *[0] * 50]:
        if cursor.step == StepName.FINISH:
            break
        possible = possible_at(cursor)
        outcome = possible[max(draw, 0) % len(possible)]
        checks = route.docs_checks if cursor.documenting else route.code_checks
        if cursor.step in (StepName.CODE, StepName.DOCUMENT):
            assert cursor.change == Candidate()
            cursor, passed = cursor.with_change(tree="tree"), []
        elif cursor.step in checks and outcome == Done():
            passed += route.judges_of(cursor) if cursor.step in JUDGES else [cursor.step]
        elif cursor.step == StepName.GATE and outcome == Outdated():
            passed = []

        moved = next_step(cursor, outcome, route)
        moved = moved.cursor if isinstance(moved, Ask) else moved

        if moved.step == StepName.COMMIT:
            assert isinstance(outcome, Approved)
            assert (moved.change.tree, moved.change.approval) == ("tree", 7)
            assert tuple(passed) == checks
        assert moved.commits[: cursor.item] == cursor.commits
        assert Cursor.load(moved.dump()) == moved
        cursor = moved
    assert (cursor.step, cursor.item) == (StepName.FINISH, item_count)


def test_a_change_that_is_checked_anew_begins_at_the_first_check_of_its_route():
    route = Route(code_checks=(StepName.RUN_TESTS, StepName.QUICK_CHECKS))

    assert next_step(on_item("gate"), Outdated(), route).step == StepName.RUN_TESTS

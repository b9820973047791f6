from collections import Counter

import pytest

from agents.flow.evidence.results import Results
from agents.flow.evidence.verdicts import (
    Comparison,
    common_failures,
    compare,
    is_worse,
    judge_proof,
    why_fewer,
    why_not_the_same,
    why_untested,
)

GREEN = Results(0, passed_count=5)


def red(*names, exit_code=1, **fields):
    return Results(exit_code, dict(Counter(names)), **{"failed_count": len(names), **fields})


@pytest.mark.parametrize(
    ("now", "worse"),
    [
        (GREEN, False),
        (red("a", "b"), False),
        (red("a"), False),
        (red("a", exit_code=2), False),
        (red("a", "c"), True),
        (red("a", "a"), True),
        (red(), True),
        (red("a", "b", failed_count=3), True),
        (red("a", "b", exit_code=2), True),
        (red("a", exit_code=139), True),
    ],
)
def test_only_what_was_not_red_before_is_worse(now, worse):
    assert is_worse(now, red("a", "b")) == worse


def test_old_lint_errors_do_not_excuse_a_new_one():
    before = red(complaints={"a.py": 2})

    assert not is_worse(red(complaints={"a.py": 1}), before)
    assert is_worse(red(complaints={"a.py": 1, "b.py": 1}), before)


def test_a_red_test_is_excused_only_by_the_same_failure():
    def failing(cause):
        return red("a", causes={"a": cause})

    before, reworded = failing("assert 1 == 2"), failing("assert 3 == 2")

    assert is_worse(failing("NameError: x"), before)
    assert not is_worse(reworded, before)
    assert 'a (was "assert 1 == 2", is "assert 3 == 2")' in why_not_the_same(reworded, before)
    assert not why_not_the_same(before, before)
    assert not why_not_the_same(failing("assert 4 == 2"), common_failures(before, reworded))
    assert not judge_proof(failing("NameError: x"), parent=before, now=before, new=True).holds


def test_a_test_that_an_earlier_item_mended_may_not_break_again():
    now = red("mended", "old")

    assert compare(now, parent=red("old"), base=red("mended", "old", "gone"), first=now) == (
        Comparison(fixed=["gone"], newly_red=["mended"], red_already=["old"])
    )


def test_a_red_test_that_is_skipped_or_deleted_is_not_called_fixed():
    before = red("old", passed_count=5)

    assert compare(GREEN, parent=before, base=before, first=GREEN) == Comparison(
        fixed_or_removed=["old"]
    )


def test_a_test_that_was_red_before_only_by_chance_excuses_nothing():
    assert is_worse(red("a"), common_failures(red("a"), GREEN))
    assert is_worse(red("a", "b"), common_failures(red("a", "b"), red("b")))
    assert not is_worse(red("b"), common_failures(red("a", "b"), red("b")))


def test_nothing_counts_as_fixed_in_a_run_that_broke_off():
    for now in (red(), red("a", cut_short=True)):
        assert compare(now, parent=red("a", "b"), base=red("a", "b"), first=now).fixed == []


@pytest.mark.parametrize(
    ("now", "command", "vouches"),
    [
        (GREEN, "pytest", True),
        (Results(0), "make check", True),
        (red("a", passed_count=4), "python -m pytest -q tests", True),
        (red("a", passed_count=4), "python -m unittest -f", False),
        (red("a", passed_count=4), "make -k test", False),
        (red("a", passed_count=4), "cargo test", False),
        (Results(0, passed_count=0), "pytest", False),
        (red(), "make check", False),
        (red("a", passed_count=4, cut_short=True), "pytest -x", False),
        (red("a", passed_count=4), "pytest && npm test", False),
    ],
)
def test_a_run_vouches_only_if_tests_are_known_to_have_run(now, command, vouches):
    assert (why_untested(now, command) == "") == vouches


def test_tests_that_were_switched_off_show_in_the_count():
    assert "4, down from 5" in why_fewer(Results(0, passed_count=4), GREEN)
    assert "no longer says" in why_fewer(Results(0), GREEN)
    assert why_fewer(GREEN, GREEN) == why_fewer(Results(0), Results(0)) == ""


@pytest.mark.parametrize(
    ("old_code", "parent", "now", "holds", "words"),
    [
        (red("t.py::new"), GREEN, GREEN, True, "1 test fails on the old code"),
        (red("t.py"), GREEN, GREEN, True, "cannot even load"),
        (red(), GREEN, GREEN, True, "fail on the old code"),
        (GREEN, GREEN, GREEN, False, "pass on the old code too"),
        (red("old"), red("old"), red("old"), False, "pass on the old code too"),
        (red(), red(), red(), False, "with and without"),
        (red(), red(), GREEN, False, "cannot tell"),
    ],
)
def test_tests_prove_a_change_only_by_failing_without_it(old_code, parent, now, holds, words):
    proof = judge_proof(old_code, parent=parent, now=now, new=True)

    assert (proof.holds, words in proof.finding) == (holds, True)

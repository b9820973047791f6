"""Verdicts from real runs of small suites, and from scripted runs of unreliable ones."""

import itertools
import random
import subprocess
import sys

import pytest

from agents.adapters.syntax.outline import Outline
from agents.flow.evidence.hunks.judging import CONTROLS, FAILURES, Judge
from agents.flow.evidence.hunks.outcomes import Outcome, OutcomeReader
from agents.flow.evidence.hunks.splitting import ChangedFile, hunks_of
from agents.flow.evidence.results import ResultsReader
from tests.support.programs import require

ADD = "def add(a, b):\n    return a + b\n"


def judge_of(old, new, path="calc.py", **options):
    file = ChangedFile(path, "100644", Outline(path, old.encode()), Outline(path, new.encode()))
    return Judge(hunks_of(file), [], **options)


def settle(judge, run):
    while mutant := judge.next_mutant(seconds_left=900):
        judge.add(run(mutant))
    return judge.marks()


def read(judge, mutant, output, exit_code):
    results, signs = ResultsReader(), OutcomeReader(judge.mutants.names)
    results.read(output)
    signs.read(output)
    return signs.outcome(mutant.key, results.results(exit_code), 1, timed_out=False)


@pytest.fixture
def verdicts(tmp_path):
    """Each hunk's verdict by its first line. These suites are steady, so no run is repeated."""

    def verdicts(old, new, tests, path="calc.py", command=None):
        if not command:
            methods = (f"    def test_{n}(self):\n        {t}\n" for n, t in enumerate(tests))
            tests = "import unittest\nfrom calc import *\nclass T(unittest.TestCase):\n"
            tests += "".join(methods)
        test_file = tmp_path / f"test_{path}"
        test_file.write_text(tests)
        command = command or [sys.executable, "-BS", "-m", "unittest"]
        judge, known = judge_of(old, new, path), {}

        def run(mutant):
            if mutant.key not in known:
                (tmp_path / path).write_bytes(next(iter(mutant.files.values()), new.encode()))
                done = subprocess.run(
                    [*command, test_file.name], cwd=tmp_path, capture_output=True, text=True
                )
                known[mutant.key] = read(judge, mutant, done.stdout + done.stderr, done.returncode)
            return known[mutant.key]

        marks = settle(judge, run)
        return {h.place()["start"]: m.verdict for h, m in zip(judge.hunks, marks, strict=True)}

    return verdicts


def test_running_a_new_function_is_not_checking_it_and_its_constant_goes_with_it(verdicts):
    new = f"{ADD}RATE = 2\ndef tax(a):\n    return a * RATE\ndef neg(a):\n    return -a\n"
    found = verdicts(ADD, new, ["tax(1)", "assert neg(1) == -1"])
    assert found == {3: "unchecked", 4: "unchecked", 6: "checked"}


def test_a_constant_is_unchecked_if_only_an_untested_branch_uses_it(verdicts):
    new = "LOW = 0\n\nWHY = 'low'\ndef ok(a):\n    return WHY if a < LOW else True\n"
    found = verdicts("", new, ["assert ok(1) is True"])
    assert found == {1: "checked", 3: "unchecked", 4: "checked"}


@pytest.mark.parametrize(
    ("test", "verdict"), [("add(1, 2, c=3)", "unchecked"), ("assert add(1, 2, 3) == 6", "checked")]
)
def test_a_call_that_needs_a_new_parameter_checks_nothing_by_itself(verdicts, test, verdict):
    new = "def add(a, b, c=0):\n    return a + b + c\n"
    assert verdicts(ADD, new, [test]) == {1: verdict, 2: verdict}


def test_a_removed_guard_is_checked_by_the_test_that_it_would_stop(verdicts):
    old = "def add(a, b):\n    assert a > 0\n    log = 1\n    assert b > 0\n    return a + b\n"
    new = "def add(a, b):\n    log = 1\n    return a + b\n"
    assert verdicts(old, new, ["assert add(-1, 2) == 1"]) == {2: "checked", 3: "unchecked"}


def test_half_of_a_move_is_not_checked_by_tests_that_pass_without_all_of_it(verdicts):
    old = "def size(a):\n    return a\ndef area(a):\n    return abs(size(a)) * 2\n"
    new = "def size(a):\n    return abs(a)\ndef area(a):\n    return size(a) * 2\n"
    assert verdicts(old, new, ["assert area(-1) == 2"]) == {2: "unchecked", 4: "unchecked"}
    assert verdicts(old, new, ["assert size(-1) == 1"]) == {2: "checked", 4: "unchecked"}


def test_a_function_without_which_nothing_loads_is_not_tried(verdicts):
    new = f"def pair():\n    return 1, 2\n{ADD}A, B = pair()\n"
    assert verdicts(f"{ADD}A, B = pair()\n", new, ["add(A, B)"]) == {1: "not_tried"}


def test_an_override_is_not_checked_by_tests_of_what_it_inherits(verdicts):
    old = "class Bag(list):\n    size = 1\n"
    new = f"{old}    def pop(self):\n        print('pop')\n        return super().pop()\n"
    assert verdicts(old, new, ["assert Bag([1]).pop() == 1"]) == {3: "unchecked"}


def test_a_test_that_is_red_anyway_checks_nothing(verdicts):
    assert verdicts("", ADD, ["assert add(1, 2) == 4", "pass"]) == {1: "unchecked"}


def test_a_script_that_names_no_test_still_tells_a_failed_assertion_from_none(verdicts):
    new = "exports.neg = (a) => -a;\nexports.inc = function (a) {\n  return a + 1;\n};\n"
    tests = "const c = require('./calc');\nc.neg(1);\nrequire('assert').equal(c.inc(1), 2);\n"
    found = verdicts("", new, tests, "calc.js", [require("node")])
    assert found == {1: "unchecked", 2: "checked"}


@pytest.mark.parametrize(
    ("output", "verdict"),
    [
        ("FAILED t.py::test_a - assert None == 3\n1 failed, 1 passed in 0.1s", "checked"),
        ("FAILED t.py::test_a - NameError: name 'x' is not defined\n1 failed in 0.1s", "not_tried"),
        ("FAILED t.py::test_a - TypeError: add() takes 1 argument\n1 failed in 0.1s", "not_tried"),
        (
            "ERROR t.py\n!!! Interrupted: 1 error during collection !!!\n1 error in 0.1s",
            "not_tried",
        ),
        ("./a.go:3:2: declared and not used: x\nFAIL\tcalc [build failed]", "not_tried"),
        ("error[E0277]: the trait bound is not satisfied", "not_tried"),
        ("FAIL Required test coverage of 100% not reached.\n2 passed in 0.1s", "unchecked"),
        ("FAILED calc.py::ruff\n1 failed, 1 passed in 0.1s", "unchecked"),
    ],
)
def test_only_a_test_that_fails_for_the_missing_behaviour_counts(output, verdict):
    judge = judge_of("", ADD)

    def run(mutant):
        return read(judge, mutant, *((output, 1) if mutant.files else ("2 passed in 0.1s", 0)))

    assert [mark.verdict for mark in settle(judge, run)] == [verdict]


def scripted(fails):
    def run(mutant):
        failed = ["test_flaky"] * next(fails)
        return Outcome(mutant.key, 1, len(failed), failed, total=2)

    return run


@pytest.mark.parametrize(
    "pattern",
    [[0, 1], [0, 1, 1], [0, 1, 1, 1], [0, 1, 0, 0], [0, *[1] * 99], [0, 1, 1, 1, 0, 0, 1]],
)
def test_a_test_that_fails_whatever_the_code_makes_no_hunk_look_checked(pattern):
    [mark] = settle(judge_of("", ADD), scripted(itertools.cycle(pattern)))
    assert (mark.verdict, mark.tests) == ("unchecked", ())


def test_a_test_that_fails_by_chance_rarely_looks_steady():
    chance, hunks = random.Random(1), judge_of("", ADD).hunks
    tosses = (chance.random() < 0.5 for _ in itertools.count())
    found = [settle(Judge(hunks, []), scripted(tosses))[0].verdict for _ in range(500)]
    assert found.count("checked") <= 5


def test_a_test_that_was_flaky_before_the_gate_is_never_believed():
    steady = [0, *[1] * FAILURES, *[0] * CONTROLS]
    assert settle(judge_of("", ADD), scripted(iter(steady)))[0].tests == ["test_flaky"]
    judge = judge_of("", ADD, unreliable=["test_flaky"])
    assert settle(judge, scripted(iter(steady)))[0].verdict == "unchecked"


def test_a_mutant_that_never_ends_and_a_suite_that_never_ran_prove_nothing():
    def hangs(mutant):
        return Outcome(mutant.key, 1, 124 * len(mutant.files), timed_out=bool(mutant.files))

    for run in (hangs, lambda mutant: Outcome(mutant.key, 1, 127)):
        assert settle(judge_of("", ADD), run)[0].verdict == "not_tried"

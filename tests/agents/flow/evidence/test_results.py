import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.flow.evidence.results import Results, ResultsReader, with_junit
from agents.flow.evidence.verdicts import is_worse


def read(output, exit_code=1):
    reader = ResultsReader()
    reader.read(output)
    return reader.results(exit_code)


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("FAILED tests/test_a.py::test_x[a b] - assert 1 == 2", "tests/test_a.py::test_x[a b]"),
        ("FAILED test_a.py::test_x[1 - 2] - assert [1]", "test_a.py::test_x[1 - 2]"),
        ("FAILED test_a.py::test_x - assert [1] == [2]", "test_a.py::test_x"),
        ("ERROR tests/test_a.py", "tests/test_a.py"),
        ("FAIL: test_x (test_a.T.test_x)", "test_x (test_a.T.test_x)"),
        ("ERROR: only a log line\nERROR: test_x (test_a.T)", "test_x (test_a.T)"),
        ("    not ok 3 - adds # time=12.1ms", "adds"),
        ("\N{HEAVY MULTIPLICATION X} adds (1.25ms)", "adds"),
        ("FAIL ./a.test.js\n  \N{BLACK CIRCLE} sum adds", "sum adds"),
        ("  \N{BLACK CIRCLE} a\nSummary of all failing tests\n  \N{BLACK CIRCLE} a", "a"),
        (" FAIL  a.test.ts > adds", "a.test.ts > adds"),
        ("    1) adds\n  1 failing\n  1) its suite", "adds"),
        ("--- FAIL: TestAdd (0.00s)", "TestAdd"),
        (json.dumps({"Time": "t", "Output": "--- FAIL: TestAdd (0.00s)\n"}), "TestAdd"),
        ("FAIL\texample.org/calc [build failed]", "example.org/calc [build failed]"),
        ("test src/lib.rs - add (line 3) ... FAILED", "src/lib.rs - add"),
        ("  1) Failure:\nCalcTest#test_adds [test/calc_test.rb:6]:", "CalcTest#test_adds"),
        ("Failure: test_adds(CalcTest)", "test_adds(CalcTest)"),
    ],
)
def test_a_failure_is_named_once_and_without_what_changes_between_runs(line, name):
    assert read(f"collected 3 items\n{line}\nFAILED (failures=1)\n").failed == {name: 1}


@pytest.mark.parametrize(
    ("output", "passed", "failed"),
    [
        ("==== 1 failed, 7 passed, 2 skipped, 1 error in 0.12s ====", 7, 2),
        ("7 passed, 3 warnings in 65.20s (0:01:05)", 7, 0),
        ("4 skipped in 0.01s", 0, 0),
        ("no tests ran in 0.01s", 0, 0),
        ("Ran 9 tests in 0.003s\n\nFAILED (failures=1, errors=1, skipped=2)", 5, 2),
        ("Ran 0 tests in 0.000s\n\nOK", 0, 0),
        ("Test Suites: 1 failed, 1 total\nTests:       1 failed, 4 passed, 5 total", 4, 1),
        (" Test Files  1 failed (1)\n      Tests  1 failed | 4 passed (5)", 4, 1),
        ("  4 passing (5ms)\n  1 failing", 4, 1),
        ("# tests 5\n# pass 4\n# fail 1", 4, 1),
        ("test result: ok. 3 passed; 0 failed;\ntest result: FAILED. 1 passed; 1 failed;", 4, 1),
        ("6 examples, 1 failure, 1 pending", 4, 1),
        ("6 runs, 9 assertions, 1 failures, 0 errors, 1 skips", 4, 1),
        ("?   \texample.org/calc\t[no test files]", 0, 0),
        ("?   \texample.org/cmd\t[no test files]\nok  \texample.org/calc\t0.002s", None, 0),
        ("All good.", None, 0),
    ],
)
def test_the_runners_own_totals_are_read(output, passed, failed):
    results = read(output)

    assert (results.passed_count, results.failed_count) == (passed, failed)


def test_a_green_run_has_no_failures_whatever_its_tests_print():
    assert read("FAIL: only pretending\n1 passed in 0.1s", 0) == Results(0, passed_count=1)


@pytest.mark.parametrize(
    "report",
    [
        "a.py:{line}:1: {message}\nFound {line} errors.",
        "{message}\n --> a.py:{line}:5\n  |\n{line} | raise Error{line}\n  | ^^",
        "src/b.ts({line},2): error TS2322: {message}",
        "/app/c.js\n  {line}:7  error  {message}\n  2:1  warning  meh{line}",
        "a.py:1:1: old\nWould reformat: {message}\n{line} files would be reformatted",
        "[ERROR] /src/A.java:[{line},9] {message}\n[INFO] Total time: 1.{line} s",
        "{message}\nlog in /tmp/tmp{line}x/2027-01-01T03_{line}Z.log",
    ],
)
def test_a_complaint_is_known_by_its_words_and_not_by_its_line(report):
    before = read(report.format(line=3, message="F401 `os` is unused"))

    assert not is_worse(read(report.format(line=14, message="F401 `os` is unused")), before)
    assert is_worse(read(report.format(line=3, message="F401 `re` is unused")), before)
    assert is_worse(read(report.format(line=3, message="F821 unknown name")), before)


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("FAILED t.py::x - assert <A at 0x7f00aa11bb22> == 2", "assert <A at *> == 2"),
        ("ERROR: x (t.T)\nKeyError: 1\nDuring that:\nOSError: no\nRan 1 test in 1s", "OSError: no"),
        ("  \N{BLACK CIRCLE} x\n\n    TypeError: f\nError: a later log", "TypeError: f"),
        ("not ok 1 - x\n  ---\n  error: 'no f'\n  name: 'TypeError'\n  ...", "TypeError: no f"),
        ("    1) x\n  1 failing\n  1) suite\n       x:\n     TypeError: f", "TypeError: f"),
        ("--- FAIL: TestX (0.00s)\n    x_test.go:12: got 1", "got 1"),
        ("test x ... FAILED\n---- x stdout ----\nassertion failed: a", "assertion failed: a"),
    ],
)
def test_a_failure_comes_with_its_cause(output, cause):
    results = read(output)

    assert (list(results.causes.values()), results.unrun) == ([cause], [])


@pytest.mark.parametrize(
    "output",
    [
        "___ ERROR collecting t.py ___\nE   SyntaxError: bad\n=== summary ===\nERROR t.py",
        "# Error: Cannot find module 'x'\nnot ok 1 - /a.test.js\n  error: 'test failed'",
        "ERROR t.py::x - RuntimeError: no fixture",
        "FAILED t.py::x - ConnectionRefusedError: [Errno 111]",
        "ERROR: setUpClass (t.T)\nOSError: no",
        "  \N{BLACK CIRCLE} Test suite failed to run\n    Cannot find module 'x'",
        " FAIL  a.test.ts [ a.test.ts ]\nError: Cannot find package 'x'",
    ],
)
def test_a_test_that_could_not_run_is_told_from_one_that_failed(output):
    results = read(output)

    assert results.unrun == list(results.failed) == list(results.causes) != []


def test_junit_reports_name_the_tests_and_broken_ones_are_passed_over():
    report = b"""<testsuites><testsuite>
        <testcase classname="Calc" name="adds"><failure type="IOException" message="no"/></testcase>
        <testcase name="ok"/>
        <testcase name="later"><skipped/></testcase></testsuite></testsuites>"""
    others = [b"<testsuite", b"<project/>", b'<!DOCTYPE a [<!ENTITY b "c">]><testsuite/>']

    assert with_junit(Results(1), others) == Results(1)
    assert with_junit(Results(1), [*others, report]) == Results(
        1, {"Calc.adds": 1}, 1, 1, causes={"Calc.adds": "IOException: no"}, skipped_count=1
    )


@settings(derandomize=True, database=None)
@given(st.integers(1, 30), st.text())
def test_the_reading_does_not_depend_on_how_the_output_was_cut_up(size, noise):
    output = f"FAIL: first\r\n{noise}\nFAIL: second"
    reader = ResultsReader()
    for start in range(0, len(output), size):
        reader.read(output[start : start + size])

    assert reader.results(1) == read(output)
    assert {"first", "second"} <= read(output).failed.keys()

import io
from pathlib import Path

import pytest
from django.core.management import CommandError, call_command

from agents.models import Repository
from research.suites.candidates import problem_statement
from research.suites.loading import read_suite
from research.suites.validation import cause_in
from tests.support.repositories import commit_files, git
from tests.support.suites import ADD, MENDED, SUBTRACT, unittest_file

DOUBLE = MENDED + "\n\ndef double(a):\n    return a * 2\n"


def mine(*arguments, told=None):
    told = told or io.StringIO()
    call_command("eval", "mine", *map(str, arguments), stdout=told, stderr=told)
    return told.getvalue()


@pytest.fixture
def history(sandbox, instance):
    return Path(instance.repo)


def test_only_commits_whose_tests_fail_before_and_pass_after_are_kept(history, instance, tmp_path):
    tests = {"add": ADD, "subtract": SUBTRACT, "more": ADD}
    commit_files(history, {"calc.py": f"{MENDED}# A\n", "test_calc.py": unittest_file(**tests)})
    commit_files(history, {"calc.py": MENDED})
    tests["never"] = "calc.missing()"
    commit_files(history, {"README.md": "calc", "test_calc.py": unittest_file(**tests)})
    Repository.objects.create(name="Sums", path=str(history))

    told = mine("sums", "--out", tmp_path / "suite.jsonl")

    (mined,) = read_suite(tmp_path / "suite.jsonl")
    assert (mined.repo, mined.base_commit) == (instance.repo, instance.base_commit)
    assert mined.problem_statement == "Make subtract subtract"
    assert (mined.patch, mined.test_patch) == (instance.patch, instance.test_patch)
    assert mined.fail_to_pass == ("test_calc.CalcTest.test_subtract",)
    assert mined.pass_to_pass == ("test_calc.CalcTest.test_add",)
    for reason in ("changes no test", "changes no source", "no test fails before", "has no parent"):
        assert f"1 dropped: {reason}" in told
    assert not git(history, "status", "--porcelain")


def test_a_commit_whose_test_passes_only_sometimes_is_dropped(history, settings, tmp_path):
    settings.SANDBOX = "local"  # So that one run can leave a mark for the next.
    once = f"calc.double(1)\nopen({str(tmp_path / 'mark')!r}, 'x').close()"
    commit_files(history, {"calc.py": DOUBLE, "test_calc.py": unittest_file(add=ADD, once=once)})
    told = io.StringIO()

    with pytest.raises(CommandError, match="No commit made an instance"):
        mine(history, "--out", tmp_path / "suite.jsonl", "--commits", 1, told=told)

    assert "its tests are flaky: test_calc.CalcTest.test_once" in told.getvalue()


def test_after_ctrl_c_the_same_command_goes_on_from_what_was_kept(history, tmp_path):
    class Interrupting(io.StringIO):
        def write(self, text):
            if "Make subtract" in text:
                raise KeyboardInterrupt
            return super().write(text)

    tests = unittest_file(add=ADD, subtract=SUBTRACT, double="calc.double(1)")
    commit_files(history, {"calc.py": DOUBLE, "test_calc.py": tests}, "Add double")
    arguments = (history, "--out", tmp_path / "suite.jsonl", "--limit", 2)

    with pytest.raises(CommandError, match=r"Interrupted\. .* has 1 instance of calc"):
        mine(*arguments, told=Interrupting())
    told = mine(*arguments)

    statements = [each.problem_statement for each in read_suite(tmp_path / "suite.jsonl")]
    assert statements == ["Add double", "Make subtract subtract"]
    assert "Add double" not in told


@pytest.mark.parametrize(
    ("repo", "out", "words"),
    [
        ("nowhere", "suite.jsonl", "neither a folder nor a known repository"),
        ("", "notes.json", "stays as it is"),
        ("", "suite.parquet", "cannot be written as JSONL"),
        ("", "no/folder.jsonl", "cannot be written"),
    ],
)
def test_a_mistake_is_refused_before_any_work(history, tmp_path, repo, out, words):
    (tmp_path / "notes.json").write_text('{"mine": 1}')

    with pytest.raises(CommandError, match=words):
        mine(repo or history, "--out", tmp_path / out)
    assert (tmp_path / "notes.json").read_text() == '{"mine": 1}'


def test_a_statement_carries_neither_the_diff_nor_its_lines():
    patch = (
        "diff --git a/calc.py b/calc.py\n+    total = sum(values[1:])\n+    return a - b\n"
        "diff --git a/NEWS.md b/NEWS.md\n+Skip the header (the first value)\n"
    )
    message = (
        "Skip the header (the first value)\n\nNow `total = sum(values[1:])`, and return a - b.\n\n"
        "@@ -1 +1 @@\n-old\n+new\n\nSigned-off-by: Owner <owner@example.org>\n"
    )

    assert problem_statement(message, patch) == (
        "Skip the header (the first value)\n\nNow `[...]`, and [...]."
    )


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("error: failed\n  Caused by: bad certificate\nhint: x", "Caused by: bad certificate"),
        ("E   ImportError: no clock\n=== 1 error in 0.1s ===\n", "ImportError: no clock"),
        ("collecting\n=== no tests ran ===\n", "no tests ran"),
        ("", ""),
    ],
)
def test_a_dropped_commit_names_the_error_and_not_what_follows_it(output, cause):
    assert cause_in(output) == cause

"""The line numbers that a branch's reviewer is shown are those that its findings may name."""

import difflib
import re

from hypothesis import given, settings
from hypothesis import strategies as st

from agents.flow.steps.review_parts import in_parts
from agents.harness.tools.findings import lines_of, submit_findings

_LINES = st.lists(st.sampled_from(["a", "b", "", "@@ -1 +1 @@", "7 +c", "diff --git a/x b/x"]))


def patch_of(old, new):
    lines = difflib.unified_diff(old, new, "a/f", "b/f", lineterm="", n=1)
    return "\n".join(["diff --git a/f b/f", *lines, ""])


@settings(derandomize=True, max_examples=60, deadline=None)
@given(_LINES, _LINES)
def test_a_finding_is_accepted_on_just_the_lines_that_are_shown(old, new):
    patch = patch_of(old, new)
    shown = re.findall(r"^(\d+) ([-+ ])(.*)$", in_parts(patch, numbered=True).text(0), re.MULTILINE)
    for number, sign, text in shown:
        assert (old if sign == "-" else new)[int(number) - 1] == text
    tool = submit_findings(lines_of(patch))
    for line in range(1, len(new) + 2):
        arguments = {"verdict": "rework", "findings": [{"path": "f", "line": line, "text": "No."}]}
        is_shown = any(int(number) == line and sign != "-" for number, sign, _ in shown)
        assert (tool.problem_with(arguments) is None) == is_shown


def test_a_verdict_must_agree_with_its_findings():
    tool = submit_findings(lines_of(patch_of(["a"], ["b"])))
    blocking = {"path": "f", "line": 1, "text": "No.", "severity": "blocking"}
    assert "needs the verdict" in tool.problem_with({"verdict": "approve", "findings": [blocking]})
    assert "needs findings or comments" in tool.problem_with({"verdict": "rework"})
    assert tool.problem_with({"verdict": "rework", "comments": "It lacks docs."}) is None

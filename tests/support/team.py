"""A script for the stand-in model that plays every role.

An answer depends on nothing but the request, so a call that is repeated gets the same one.
"""

import re
from dataclasses import dataclass, field
from itertools import groupby

from tests.support.model_server import Answer, call, calls

# A change with this in its diff is sent back by the peer reviewer.
SLOPPY = "# to be tidied"
REVIEWERS = ("peer_reviewer", "planner_reviewer", "tester")


def write(path, content):
    return call("write_file", path=path, content=content)


def run(command, **options):
    return call("run_command", command=command, **options)


def finish(summary="Done.", commit_message="feat: change the calculator"):
    return call("finish", summary=summary, commit_message=commit_message)


def approve():
    return call("submit_review", verdict="approve", comments="Looks right.")


def rework(comments="Tidy it up."):
    return call("submit_review", verdict="rework", comments=comments)


def item(description, *attempts, verify=""):
    """Each attempt is the coder's reply before `finish`. The last repeats; none is no change."""
    plan = {"description": description, "acceptance": "It works.", "verify": verify}
    return {"plan": plan, "attempts": attempts}


def role_of(request):
    if "submit_intent" in request.tools:
        return "router"
    if "submit_plan" in request.tools:
        return "planner"
    if "submit_review" in request.tools:
        if "run_command" in request.tools:
            return "tester"
        opening = (message["content"] for message in request.messages[:2])
        is_planner = any(text.startswith("You are the planner") for text in opening)
        return "planner_reviewer" if is_planner else "peer_reviewer"
    if "run_command" in request.tools:
        return "coder"
    return "documenter" if "write_file" in request.tools else "researcher"


def roles_in_order(requests):
    """Who asked, in order. Reviewers work at once, so each run of them is put in a fixed order."""
    runs = groupby(map(role_of, requests), key=REVIEWERS.__contains__)
    return [
        role
        for are_reviewers, roles in runs
        for role in (sorted(roles, key=REVIEWERS.index) if are_reviewers else roles)
    ]


def item_of(request):
    return int(re.search(r"^# .*item.* \((\d+) of \d+\)$", request.text, re.MULTILINE)[1]) - 1


@dataclass
class Team:
    """`overrides` maps a role to a script that answers first. If it gives None, the team does."""

    items: list
    docs: object = None
    intent: str = "code"
    overrides: dict = field(default_factory=dict)

    def __call__(self, request):
        role = role_of(request)
        if role in self.overrides and (answer := self.overrides[role](request)):
            return answer
        answer = self._answer(role, request)
        # Reading finely cut streams would be a tenth of each task's cost.
        return answer.but(arguments_at_once=True) if isinstance(answer, Answer) else answer

    def _answer(self, role, request):
        if role == "router":
            return call("submit_intent", intent=self.intent)
        if role == "planner":
            return call("submit_plan", items=[each["plan"] for each in self.items])
        if role == "coder":
            return self._code(request)
        if role == "documenter":
            return (
                self.docs if self.docs and not _has_acted(request) else finish("Docs.", "docs: x")
            )
        if role == "researcher":
            return call("finish", summary="It is added in calc.py:2.")
        return rework() if role == "peer_reviewer" and f"+{SLOPPY}" in request.text else approve()

    def _code(self, request):
        planned = self.items[item_of(request)]
        attempts = planned["attempts"]
        if not attempts or _has_acted(request):
            description = planned["plan"]["description"]
            return finish(f"Did this: {description}", f"feat: {description.lower()}")
        return attempts[min(request.text.count("Your work has come back"), len(attempts) - 1)]


def _has_acted(request):
    """Whether the agent has used a tool since it was last given work."""
    for message in reversed(request.messages):
        if message["role"] == "assistant":
            return True
        if "Your work has come back" in message["content"]:
            return False
    return False


def _test_of(module, expression, value):
    return (
        f"import unittest\n\nfrom {module} import {module}\n\n\nclass Test(unittest.TestCase):\n"
        f"    def test_{module}(self):\n        self.assertEqual({expression}, {value})\n"
    )


SUBTRACT = "def subtract(a, b):\n    return a - b\n"
MULTIPLY = "def multiply(a, b):\n    return a * b\n"


def one_item(**options):
    return Team([item("Add subtract", write("subtract.py", SUBTRACT))], **options)


def two_items(**options):
    items = [
        item("Add subtract", write("subtract.py", SUBTRACT)),
        item("Add multiply", write("multiply.py", MULTIPLY)),
    ]
    return Team(items, **options)


def two_troubled_items(**options):
    """The first is sent back by its reviewer, and the second by a red test run."""
    subtract = item(
        "Add subtract",
        write("subtract.py", f"{SLOPPY}\n{SUBTRACT}"),
        write("subtract.py", SUBTRACT),
        verify="python3 -c 'import subtract'",
    )
    multiply = item(
        "Add multiply",
        calls(
            write("multiply.py", MULTIPLY.replace("*", "+")),
            write("test_multiply.py", _test_of("multiply", "multiply(2, 3)", 6)),
        ),
        call("edit_file", path="multiply.py", old="a + b", new="a * b"),
    )
    return Team([subtract, multiply], **options)

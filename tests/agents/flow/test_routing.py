import pytest

from agents.flow.routing import named_task, plain_intent


@pytest.mark.parametrize(
    ("text", "intent"),
    [
        ("continue", "resume"),
        ("  Continue, please. ", "resume"),
        ("resume the last task", "resume"),
        ("continue where you left off", "resume"),
        ("What's the status?", "status"),
        ("what\N{RIGHT SINGLE QUOTATION MARK}s the current status", "status"),
        ("/status", "status"),
        ("Are we done yet?", "status"),
        ("Add a status endpoint", "code"),
        ("Fix the search box", "code"),
        ("Add a status field to calc.py", "code"),
        ("Implement a resume upload endpoint", "code"),
        ("What is the status code of a failed login?", None),
        ("Resume uploads after a lost connection", None),
        ("Continue the loop when a row is empty", None),
        ("Additional caching: where does it happen?", None),
        ("Write up how sign-in works", None),
        ("Fix: the leading newline is lost", "code"),
        ("feat(x): accept tabs", "code"),
        ("refactor(api)!: drop the old routes", "code"),
        ("[Bug] Totals are off by a cent", "code"),
        ("Docs: where is sign-in described?", None),
        ("Fixtures: list them", None),
    ],
)
def test_rules_decide_only_the_plain_cases(text, intent):
    assert plain_intent(text) == intent


@pytest.mark.parametrize(
    ("text", "task"), [("continue #12", 12), ("Status of task 7?", 7), ("status", None)]
)
def test_a_request_can_name_its_task(text, task):
    assert named_task(text) == task

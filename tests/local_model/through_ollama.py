"""Tasks under a real model that is far too small to code. Each must still come to rest.

pytest collects this file only when it is named:

    LOCAL_MODEL=ollama:NAME OLLAMA_BASE_URL=URL pytest -s tests/local_model/through_ollama.py
"""

import os
import time

import pytest

from agents.actions.control import send_message
from agents.models import Entry, Event
from agents.text.cleaning import headline
from tests.support.team import one_item

pytestmark = pytest.mark.timeout(3600)


@pytest.mark.parametrize(
    ("text", "role", "answers"),
    [
        pytest.param("Something is off with the sums", "DAEDALUS", 1, id="vague"),
        pytest.param("Add a subtract function to calc.py", "DAEDALUS", 0, id="change"),
        pytest.param("Where is add defined?", "DAEDALUS", 0, id="question"),
        # The stand-in plays the other roles, so that these are reached whatever the plan would be.
        pytest.param("Add a subtract function to calc.py", "CODER_1", 0, id="coder"),
        pytest.param("Add a subtract function to calc.py", "CODER_2", 0, id="reviewer"),
    ],
)
def test_a_task_ends_in_a_commit_a_question_or_a_clear_stop(site, caplog, text, role, answers):
    site.environment |= {
        f"{role}_MODEL": os.environ["LOCAL_MODEL"],
        "OLLAMA_BASE_URL": os.environ["OLLAMA_BASE_URL"],
        "MODEL_TIMEOUT_SECONDS": "1800",
    }
    began = time.monotonic()

    task = site.approve_all(site.submit(one_item(), text))
    if answers and task.phase == "waiting_for_input":
        task = site.approve_all(send_message(site.admin, task.pk, "Look at calc.py."))

    for entry in task.entries.filter(kind=Entry.Kind.REPLY):
        called = [each["function"]["name"] for each in entry.message.get("tool_calls", [])]
        print(
            entry.conversation, entry.details["model"], called, headline(entry.message["content"])
        )
    ending = task.question or task.error or task.answer
    local = task.calls.filter(model=os.environ["LOCAL_MODEL"]).totals()
    print(f"ENDED {task.phase} after {time.monotonic() - began:.0f} s, {local}: {ending}")
    assert task.phase in ("complete", "waiting_for_input", "failed")
    assert ending
    assert local.calls > 0
    assert not task.events.filter(kind=Event.Kind.ERROR, message__contains="unexpected").exists()
    assert not [record for record in caplog.records if record.exc_info]

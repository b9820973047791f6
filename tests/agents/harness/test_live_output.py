from contextlib import ExitStack

import pytest

from agents.actions.control import stop_task
from agents.engine.leases import Lease
from agents.harness import live_output
from agents.harness.live_output import SHOWN_CHARACTERS, LiveOutput
from agents.harness.step_context import StepContext
from agents.models.steps import RunningCommand
from agents.queries.activity import output_of
from tests.support.rows import a_task, a_user
from tests.support.waiting import wait_until

KEY = "sk-Zq81LmX0aa7QQ9"


@pytest.fixture
def step(transactional_db, settings, monkeypatch):
    monkeypatch.setattr(live_output, "_SECONDS_BETWEEN", 0.01)
    settings.READ_ENVIRONMENT = {"OPENAI_API_KEY": KEY}.copy
    step = a_task(a_user("developer")).steps.create(name="code", epoch=0)
    return StepContext(Lease.claim(step.pk), lambda: False, ExitStack())


def shown(step, ending):
    def look():
        output = output_of(step.task.pk)
        return output if output and output["text"].endswith(ending) else None

    return wait_until(look, lambda: f"{ending!r} in {output_of(step.task.pk)}", 20)


def test_output_is_masked_bounded_passed_on_and_gone_at_the_end(step):
    heard = []
    with LiveOutput(step, ["echo", KEY], "Coder 1", heard.append) as hear:
        hear(f"10%\r90%\rkey is {KEY[:9]}")
        output = shown(step, "key is ")
        assert (output["command"], output["text"]) == ("echo [secret]", "key is ")
        hear(f"{KEY[9:]}\r\n...")
        assert shown(step, "...")["text"] == "key is [secret]\n..."
        hear("a line\n" * 100_000 + "the end\n")
        assert len(shown(step, "the end\n")["text"]) == SHOWN_CHARACTERS
    assert len(heard) == 3
    assert not RunningCommand.objects.exists()


def test_output_is_hidden_once_its_step_has_lost_the_lease(step):
    with LiveOutput(step, "make", "Coder 1") as hear:
        hear("building\n")
        shown(step, "building\n")
        stop_task(step.task.submitter, step.task.pk)
        assert output_of(step.task.pk) is None

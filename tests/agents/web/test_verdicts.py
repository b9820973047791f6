"""Green means that it worked, wherever an ended task is shown."""

import pytest

from agents.models import Task, Verdict


def test_only_what_worked_is_green():
    tones = {verdict: Task(phase="complete", verdict=verdict).tone for verdict in Verdict}
    assert [each for each, tone in tones.items() if tone == "good"] == ["passed", "resolved"]


@pytest.mark.parametrize(("phase", "tone"), [("coding", "running"), ("stopped", "idle")])
def test_a_task_that_was_rewound_has_no_verdict(phase, tone):
    task = Task(phase=phase, verdict=Verdict.UNPROVED)
    assert (task.phase_label, task.tone) == (phase.capitalize(), tone)

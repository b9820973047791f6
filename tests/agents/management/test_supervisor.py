import subprocess

from agents.management.supervisor import _Child


def is_restarted(child, *, seconds_after_start):
    ended = child.process
    ended.wait()
    child.started -= seconds_after_start
    child.restart_if_ended()
    if child.process is ended:
        child.started += seconds_after_start
    return child.process is not ended


def test_a_child_that_keeps_failing_waits_longer_but_a_killed_one_does_not():
    child = _Child(["no-such-command"])
    child.restart_delay = 20
    assert is_restarted(child, seconds_after_start=20)
    assert not is_restarted(child, seconds_after_start=20)
    assert is_restarted(child, seconds_after_start=40)
    assert is_restarted(child, seconds_after_start=60)
    child.process.wait()
    child.process = subprocess.Popen(["sh", "-c", "kill -9 $$"])
    assert is_restarted(child, seconds_after_start=2)
    child.process.wait()

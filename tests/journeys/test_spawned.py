"""The workers as they run on macOS, where Python spawns because a forked child may crash."""

from tests.support.model_server import hang
from tests.support.receivers import WebhookReceiver
from tests.support.repositories import trees_on
from tests.support.team import one_item
from tests.support.waiting import wait_until

AS_ON_MACOS = """
import multiprocessing, os
import pytest

pytestmark = pytest.mark.slow

multiprocessing.set_start_method("spawn")
os.register_at_fork(after_in_child=os.abort)
"""


def test_a_task_survives_a_crash_and_is_announced_with_no_fork(server, model, repository, tmp_path):
    (tmp_path / "macos").mkdir()
    (tmp_path / "macos/sitecustomize.py").write_text(AS_ON_MACOS)
    server.environment["PYTHONPATH"] = str(tmp_path / "macos")
    crashes = []

    def crash(request):
        """As if for the second time, so that the next attempt gets a process of its own."""
        if crashes:
            return None
        server.query("UPDATE agents_step SET crashes = 1 WHERE state = 'running'")
        ((owner,),) = server.query("SELECT owner FROM agents_step WHERE state = 'running'")
        [process] = [each for each in server.part("worker").children() if f" {each.pid} " in owner]
        crashes.append(process.kill())
        return hang()

    model.script = one_item(overrides={"planner": crash})
    api = server.add_user()
    server.start(workers=1)
    with WebhookReceiver() as receiver:
        api.post("/api/v1/notification-channels/", url=receiver.url)
        task = api.submit()
        assert api.settle(task)["pending_approval"]
        wait_until(lambda: receiver.received, "the notification")
    [approval], status = api.approve_all(task)

    assert crashes
    assert trees_on(repository, status["branch"]) == [approval["tree"]]
    assert server.stop() == 0
    assert "Traceback" not in server.output

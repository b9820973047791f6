"""From /task to a commit that is approved by button, on real processes."""

import threading

import pytest

from tests.support.repositories import git, trees_on
from tests.support.team import one_item
from tests.support.telegram_server import TOKEN, Refused, TelegramServer
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

PERSON = 5_000_000_001


def test_a_task_from_a_phone_ends_in_the_approved_commit_though_the_bot_is_killed(
    server, model, repository
):
    model.script = one_item()
    with TelegramServer() as telegram:

        def arrives(words):
            def found():
                return [sent for sent in telegram.sent if words in sent.text]

            return wait_until(found, lambda: f"{words!r} among {telegram.sent}")[-1]

        server.environment |= telegram.environment(PERSON) | {"LOG_LEVEL": "DEBUG"}
        api = server.add_user()
        server.start(workers=1)
        telegram.write(PERSON, f"/start {api.post('/api/v1/telegram/code/')['code']}")
        arrives("acts as admin")

        # Telegram goes down just after it has handed over the command, so it is never confirmed.
        handed_over = threading.Event()
        command_id = telegram.next_update_id

        def go_down(method, request):
            if int(request.get("offset", 0)) > command_id:
                handed_over.set()
            if handed_over.is_set() or method.startswith("send"):
                raise Refused(502, "Bad Gateway")

        telegram.intercept = go_down
        telegram.write(PERSON, "/task Add subtract")
        assert handed_over.wait(90)
        server.part("telegram").kill()
        task = api.get("/api/status")["task_id"]
        approval = api.settle(task)["pending_approval"]
        assert [update["update_id"] for update in telegram.updates] == [command_id]
        telegram.intercept = lambda method, request: None

        asked = arrives("needs approval")
        assert "Tests: Passed" in asked.text and approval["destination"] in asked.text
        assert arrives("The diff of").file[1].decode() == approval["diff_preview"]
        approve = asked.buttons["Approve"]
        telegram.press(asked, approve)
        arrives("Ready for PR")
        telegram.press(asked, approve)
        arrives("That button is stale")

        branch = api.status(task)["branch"]
        assert trees_on(repository, branch) == [approval["tree"]]
        assert "Approved-by: admin" in git(repository, "log", "-1", "--format=%B", branch)
        assert len(api.get("/api/v1/tasks/")["results"]) == 1
        assert sum("Started task" in sent.text for sent in telegram.sent) == 1
        bot = server.part("telegram")
        assert server.stop() == 0
        assert not bot.is_running()
    logs = server.output + (server.home / "daedalus.log").read_text()
    assert TOKEN.partition(":")[2] not in logs and "Traceback" not in logs

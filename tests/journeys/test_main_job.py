"""From a task to approved commits, through the API of real processes."""

import json

import pytest
from websockets.sync.client import connect

from tests.support.repositories import add_origin, git, trees_on
from tests.support.team import item_of, role_of, two_troubled_items


@pytest.mark.parametrize("wire", ["openai", pytest.param("anthropic", marks=pytest.mark.slow)])
def test_a_troubled_task_ends_in_exactly_the_approved_trees(server, model, repository, wire):
    origin = add_origin(repository)
    model.script = two_troubled_items()
    server.environment |= model.environment(wire)
    api = server.add_user()
    server.start()

    task = api.submit("We need subtraction and multiplication")
    streamed = []
    headers = {"Authorization": f"Bearer {api.token}"}
    url = f"ws://127.0.0.1:{server.port}/ws?task={task}"
    with connect(url, additional_headers=headers, proxy=None, max_queue=None) as socket:
        approvals, status = api.approve_all(task)
        assert status["phase"] == "complete", status
        while not streamed or streamed[-1].get("phase") != "complete":
            streamed.append(json.loads(socket.recv(timeout=30)))

    assert status["phase_label"] == "Ready for PR"
    approved_trees = [approval["tree"] for approval in approvals]
    assert len(approved_trees) == 2
    assert trees_on(repository, status["branch"]) == approved_trees
    assert trees_on(origin, status["branch"]) == approved_trees
    assert [each["files"] for each in approvals] == [
        ["subtract.py"],
        ["multiply.py", "test_multiply.py"],
    ]
    assert all(str(origin) in approval["destination"] for approval in approvals)
    assert git(repository, "log", "--format=%s", f"main..{status['branch']}").splitlines() == [
        "feat: add multiply",
        "feat: add subtract",
    ]
    assert git(repository, "show", f"{status['branch']}:multiply.py").endswith("a * b")

    last_seen = {item_of(each): each.text for each in model.requests if role_of(each) == "coder"}
    assert "Tidy it up." in last_seen[0]
    assert "AssertionError: 5 != 6" in last_seen[1]
    assert {request.wire for request in model.requests} == {wire}
    assert model.refusals == []
    assert status["usage"]["calls"] == len(model.requests)

    logs = api.logs(task)
    assert [log["seq"] for log in logs] == list(range(1, len(logs) + 1))
    assert [m["message"] for m in streamed if m["type"] == "log"] == [m["message"] for m in logs]
    assert server.stop() == 0
    assert "Traceback" not in server.output

"""A run on real processes, in a home that has no user and no `daedalus up`."""

import json
import os
import signal
import subprocess

import pytest

from tests.research.evaluations.suites import subtract_row
from tests.support.model_server import hang, in_turn
from tests.support.team import one_item, role_of, roles_in_order
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow


def test_after_a_kill_the_same_command_repeats_only_the_call_in_flight(
    server, model, repository, tmp_path
):
    (suite := tmp_path / "suite.json").write_text(json.dumps([subtract_row(repository)]))
    command = ["eval", "run", suite, "--json", "--parallel", "1"]
    model.script = one_item(overrides={"peer_reviewer": in_turn(hang(), None)})
    with subprocess.Popen(
        [server.program, *command],
        cwd=server.directory,
        env=server.environment,
        start_new_session=True,
    ) as first:
        try:
            wait_until(lambda: "peer_reviewer" in map(role_of, model.requests), "the review")
            reviews = "SELECT id FROM agents_check WHERE model <> ''"
            wait_until(lambda: len(server.query(reviews)) == 2, "the other reviews to end")
        finally:
            os.killpg(first.pid, signal.SIGKILL)

    done = server.command(*command)

    report = json.loads(done.stdout)
    assert (report["total"], report["resolved"], report["errors"]) == (1, 1, 0)
    assert "Going on with run 1" in done.stderr
    assert roles_in_order(model.requests) == [
        *("planner", "coder", "coder", "peer_reviewer", "peer_reviewer", "planner_reviewer"),
        *("tester", "documenter"),
    ]

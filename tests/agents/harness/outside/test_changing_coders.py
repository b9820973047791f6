"""A fork hands an item that is under way from one kind of coder to the other."""

import os

import pytest

from agents.actions.control import stop_task
from agents.actions.registry import register_target
from agents.actions.repositories import change_repository
from agents.actions.time_travel import fork_task
from agents.flow.table import StepName
from agents.queries.forks import sides_of
from tests.agents.features.fetching.servers import documentation, page
from tests.support.model_server import call, in_turn
from tests.support.outside_agents import SMALL, Outside, sh, steps, with_small_agent
from tests.support.repositories import git, remove_python
from tests.support.team import finish, role_of, run

pytestmark = pytest.mark.slow


def test_a_fork_to_an_outside_agent_and_back_keeps_the_files_and_what_was_learnt(
    site, tmp_path, monkeypatch
):
    remove_python(site.repository)
    monkeypatch.setenv("PATH", with_small_agent(tmp_path / "agent/bin", os.environ["PATH"]))
    site.environment["TEST_COMMAND"] = "true"
    ours = in_turn(run("echo ours_one | tee -a log"), run("echo ours_two >> log"), finish())
    outside = Outside(None)

    def script(request):
        is_ours = request.tools and role_of(request) == "coder"
        return ours(request) if is_ours else outside(request)

    def forked(source, before, agent):
        stop_task(site.admin, source.pk)
        checkpoint = site.checkpoint(source, before).pk
        fork = fork_task(site.admin, source.pk, checkpoint, f"Over to {agent}.", agent=agent)
        return site.work(fork, until=StepName.QUICK_CHECKS)

    with documentation() as docs:
        docs.pages["/"] = page("<p>from_the_manual")
        change_repository(site.admin, register_target(), {"fetch_hosts": docs.host})
        first = site.work(site.submit(script), until=StepName.QUICK_CHECKS)
        outside.coder = steps(
            from_the_manual=call("mcp", name="fetch_url", arguments={"url": docs.url}),
            theirs_one=sh("echo theirs_one >> log"),
            theirs_two=sh("echo theirs_two >> log"),
        )
        second = forked(first, "ours_two", SMALL)

    told = outside.requests[0].text
    assert all(part in told for part in ("Add subtract", "ours_one", f"Over to {SMALL}."))
    assert "run_command" not in outside.requests[0].tools
    assert [side.agents for side in sides_of(second)] == [["builtin"], [SMALL]]

    ours, asked = in_turn(run("echo ours_again >> log"), finish()), len(site.requests())
    third = site.approve_all(forked(second, "theirs_two", "builtin"))

    back = site.requests()[asked]
    heard = ("from_the_manual", "other tools than in the calls above", "Over to builtin.")
    assert all(part in back.text for part in heard)
    assert git(site.repository, "show", f"{third.branch}:log").split() == [
        "ours_one",
        "theirs_one",
        "ours_again",
    ]

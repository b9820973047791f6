"""Services and background commands in whole tasks, with a real Redis."""

import pytest

from agents.actions.control import send_message
from agents.adapters.context.recipe.values import Recipe
from agents.adapters.context.recipe.writing import recipe_text
from agents.adapters.servers.declared import Service
from agents.flow.table import StepName
from tests.conformance.harness import Sleeper
from tests.support.model_server import call, calls
from tests.support.repositories import commit_files, remove_python
from tests.support.team import Team, approve, item, run, write

pytestmark = pytest.mark.slow

REDIS = 'redis-cli -u "$REDIS_URL"'
PREPARE = f'n=$(cat seed) && {REDIS} set n "$n"'


def with_redis(site, team):
    remove_python(site.repository)
    commit_files(site.repository, {"seed": "10", "Makefile": "test:\n\t@sh check\n"})
    commit_files(site.repository, {"check": f'echo "tests saw $({REDIS} incr n)"\n'})
    recipe = Recipe(services=(Service("redis"),), prepare=PREPARE)
    commit_files(site.repository, {".daedalus.yml": recipe_text(recipe)})
    return site.work(site.submit(team), until=StepName.PLAN)


def told(site, role):
    return site.requests(role)[-1].text


def test_each_run_and_the_tester_get_the_data_of_their_own_tree(site):
    def tester(request):
        return approve() if "tester saw" in request.text else run(count("tester"))

    def count(who):
        return f'echo {who} "saw $({REDIS} incr n)"'

    reply = calls(run(count("coder")), run(count("coder")), write("seed", "20"))
    task = with_redis(site, Team([item("Seed more", reply)], overrides={"tester": tester}))

    site.gate(task)

    assert "start none yourself: redis." in site.requests("coder")[0].system
    assert "coder saw 12" in told(site, "coder")
    assert "tests saw 21" in task.checks.get(kind="test").output
    assert "tests saw 11" in site.timeline(task)  # The baseline.
    assert "tester saw 21" in told(site, "tester")
    assert task.events.filter(actor="Prepare").count() == 3  # The coder's, and one for each tree.


def test_a_change_that_breaks_prepare_is_sent_back(site):
    attempts = (call("delete_file", path="seed"), write("seed", "30"))

    approval = site.gate(with_redis(site, Team([item("Seed more", *attempts)])))

    assert "`prepare` failed" in told(site, "coder")
    assert "+30" in approval.diff


def test_what_the_background_writes_stops_at_the_last_call(site):
    remove_python(site.repository)
    sleeper = Sleeper()
    reply = calls(
        run(f"{sleeper} & while :; do echo x >> n; done", background=True, timeout=0.1),
        run("until [ -s n ]; do :; done"),
        run("echo up; sleep 80", background=True, timeout=0.1),
        run("echo up; sleep 80", stop=True),
    )
    task = site.work(site.submit(Team([item("Count", reply)])), until=StepName.QUICK_CHECKS)

    assert sleeper.count() == 0
    assert "[running in the background]" in told(site, "coder")
    assert "[stopped]" in told(site, "coder")
    written = next(task.workspace_directory.rglob("n")).read_text()
    assert site.gate(task).diff.count("\n+x") == written.count("x") > 0


def test_an_agent_is_told_when_its_background_commands_are_gone(site):
    remove_python(site.repository)
    server = run("sleep 80", background=True, timeout=0.1)
    replies = iter([server, call("ask_human", question="Which?"), run("touch done")])
    team = Team([item("Serve")], overrides={"coder": lambda request: next(replies, None)})
    task = site.start(team)

    send_message(site.admin, task.pk, "That one.")
    site.gate(task)

    assert told(site, "coder").count("The sandbox was started anew") == 1

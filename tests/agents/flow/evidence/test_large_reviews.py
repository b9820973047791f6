"""Every changed file is shown to a reviewer, or the gate names it."""

import re

import pytest

from agents.models import ModelProfile
from tests.agents.flow.evidence.test_evidence_at_the_gate import triggers
from tests.support.model_server import calls, hang, http_error, in_turn
from tests.support.team import Team, item, rework, role_of, run, write
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

TOO_LONG = http_error(400, "Too long.", code="context_length_exceeded")
AUTH = write("z_auth.py", "ALLOW_EVERYONE = True\n")


def lines(path, count):
    """Of ten characters in a diff."""
    return run(f"seq 10000001 {10000000 + count} > {path}")


def adding(*writes, **overrides):
    return Team([item("Add", calls(*writes))], overrides=overrides)


def test_source_is_read_first_by_all_and_the_data_after_it_once(site):
    approval = site.gate(site.submit(adding(lines("a.csv", 7000), AUTH)))

    peer = site.requests("peer_reviewer")
    [planner], [tester] = site.requests("planner_reviewer"), site.requests("tester")
    [first] = [request for request in peer if "This is part 1 of" in request.text]
    assert all("+ALLOW_EVERYONE" in request.text for request in (first, planner, tester))
    assert sum(request.text.count("\n+1000") for request in peer) == 7000
    assert "a.csv (added, +7000 -0)" in planner.text
    assert "unchecked" not in triggers(approval)


def test_an_objection_to_any_part_sends_the_change_back(site, settings):
    settings.MAX_ITERATIONS_PER_ITEM = 1

    def peer(request):
        return rework("The last row is wrong.") if "+10007000" in request.text else None

    assert "The last row" in site.start(adding(lines("a.csv", 7000), peer_reviewer=peer)).question


def test_a_kill_in_mid_review_repeats_only_the_call_in_flight(server, model):
    def parts():
        asked = (each for each in model.requests if role_of(each) == "peer_reviewer")
        return [re.search(r"\n\+(100\d+)", each.text)[1] for each in asked]

    def peer(request):
        return second_part(request) if "This is part 2 of" in request.text else None

    second_part = in_turn(hang(), None)
    answered = "SELECT id FROM agents_modelcall WHERE purpose = 'peer_reviewer'"

    model.script = adding(lines("big.py", 15000), peer_reviewer=peer)
    api = server.add_user()
    server.start(workers=1)
    task = api.submit()
    wait_until(lambda: len(parts()) == 3 == len(server.query(answered)) + 1, "two parts to be read")
    server.kill()
    server.start(workers=1)
    status = api.settle(task)

    first, second, again, third = sorted(parts())
    assert first < second == again < third
    assert status["pending_approval"]
    assert "No reviewing model" not in str(status)


def test_binary_files_and_too_much_data_are_named_at_the_gate(site):
    image = run("head -c 300 /dev/zero > logo.png")
    approval = site.gate(site.submit(adding(lines("a.csv", 20000), image, AUTH)))

    assert "No reviewing model saw all of a.csv, logo.png:" in triggers(approval)["unchecked"]


def test_a_file_that_compaction_cut_out_is_named_at_the_gate(site):
    def small(request):
        return TOO_LONG if len(request.text) > 30_000 else None

    roles = dict.fromkeys(("peer_reviewer", "planner_reviewer", "tester"), small)
    approval = site.gate(
        site.submit(adding(lines("big.py", 4000), write("a.py", "A = 1\n"), **roles))
    )

    assert "No reviewing model saw all of big.py:" in triggers(approval)["unchecked"]


def test_a_model_with_a_small_context_gets_smaller_parts(site):
    task = site.work(site.submit(adding(lines("big.py", 4000))), until="peer_review")
    ModelProfile.objects.create(name=task.config["models"]["coder_2"], context_tokens=12_000)

    assert "unchecked" not in triggers(site.gate(task))
    assert sum(each.text.count("\n+1000") for each in site.requests("peer_reviewer")) == 4000

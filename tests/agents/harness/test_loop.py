"""The loop, under models that misbehave."""

import pytest

from agents.actions.control import resume_task, send_message, stop_task
from agents.queries.status import task_status
from tests.support.model_server import call, calls, in_turn, raw_call, say
from tests.support.repositories import commit_files
from tests.support.team import Team, approve, finish, item, one_item, rework, run, write

pytestmark = pytest.mark.slow


def last_result(site, role):
    return site.requests(role)[-1].messages[-1]["content"]


@pytest.mark.parametrize(
    "verdict",
    [
        say("I cannot approve this"),
        say("approve"),
        say(""),
        call("submit_review"),
        call("submit_review", verdict="I cannot approve", comments=""),
        call("submit_review", verdict=True, comments=""),
        raw_call("submit_review", '{"verdict": "approve", "comments": "but'),
        calls(approve(), rework()),
        call("approve"),
    ],
)
def test_a_malformed_verdict_never_approves_and_five_go_to_a_person(site, verdict):
    task = site.start(one_item(overrides={"peer_reviewer": lambda request: verdict}))

    assert task.phase == "waiting_for_input"
    assert "5 replies in a row" in task.question
    reviewers = [*["peer_reviewer"] * 5, "planner_reviewer", "tester"]
    assert site.roles_called() == ["planner", "coder", "coder", *reviewers]
    assert site.model.refusals == []


@pytest.mark.parametrize(
    ("reply", "correction"),
    [
        (raw_call("run_command", '{"command": "ls'), "JSON"),
        (call("teleport", to="mars"), "You have no tool 'teleport'"),
        (call("read_file"), "'path' is a required property"),
        (call("read_file", path="calc.py", lines=3), "has no argument 'lines'"),
        (call("read_file", path="../../../secret_key"), "outside"),
        (say("All done!"), "called no tool"),
    ],
)
def test_a_bad_call_is_corrected_and_the_task_goes_on(site, reply, correction):
    replies = in_turn(reply, write("a.py", "a = 1\n"), finish())
    task = site.submit(one_item(overrides={"coder": replies}))

    assert site.gate(task).files == ["a.py"]
    assert correction in site.requests("coder")[1].messages[-1]["content"]
    assert site.model.refusals == []


def test_finish_is_not_accepted_beside_a_call_that_failed(site):
    bad_edit = call("edit_file", path="calc.py", old="absent", new="x")
    replies = in_turn(calls(finish(), bad_edit), calls(finish(), write("a.py", "a = 1\n")))

    assert site.gate(site.submit(one_item(overrides={"coder": replies}))).files == ["a.py"]
    assert len(site.requests("coder")) == 2


def test_a_model_that_repeats_itself_is_nudged_and_then_a_person_is_asked(site):
    task = site.start(one_item(overrides={"coder": lambda request: run("echo noop")}))

    assert "same call 6 times" in task.question
    assert len(site.requests("coder")) == 6
    assert "Try something else" in site.requests("coder")[3].text


def test_a_question_waits_through_a_stop_and_its_answer_is_the_calls_result(site):
    asking = in_turn(call("ask_human", question="Integers or floats?"), None)
    task = site.start(one_item(overrides={"planner": asking}))
    assert task_status(task)["question"] == "Integers or floats?"

    stop_task(site.admin, task.pk)
    assert resume_task(site.admin, task.pk).phase == "waiting_for_input"
    assert send_message(site.admin, task.pk, "Floats.").phase == "planning"

    site.gate(task)
    assert site.requests("planner")[1].messages[-1]["role"] == "tool"
    assert last_result(site, "planner") == "Floats."
    assert 'Asked "Integers or floats?": Floats.' in site.requests("coder")[0].text


def test_steering_reaches_the_agent_before_it_can_finish(site):
    def steer_meanwhile(request):
        if len(site.requests("coder")) == 2:
            send_message(site.admin, task.pk, "Name it minus.")

    task = site.submit(one_item(overrides={"coder": steer_meanwhile}))
    site.gate(task)

    assert len(site.requests("coder")) == 3
    assert last_result(site, "coder").endswith("Name it minus.")
    assert "Name it minus." in site.requests("peer_reviewer")[0].text


def test_a_command_is_logged_with_directory_exit_code_and_output(site):
    task = site.start(Team([item("Look", run("pwd; exit 3"))]))

    head, place, output = task.events.get(kind="command", actor="Coder 1").message.splitlines()
    assert head == "$ pwd; exit 3 (exit code 3)"
    assert place.startswith(f"[in {output},")


def test_a_command_is_killed_at_its_time_limit(site, settings):
    settings.SHELL_TIMEOUT_SECONDS = 1
    site.start(Team([item("Wait", run("sleep 100"))]))

    assert "killed at its time limit" in last_result(site, "coder")


def test_the_api_key_is_in_no_command_prompt_or_log(site, monkeypatch):
    key = site.environment["OPENAI_API_KEY"]
    monkeypatch.setenv("OPENAI_API_KEY", key)
    commit_files(site.repository, {"leak.txt": key})
    task = site.start(
        Team([item("Look", calls(run("env | rev"), call("read_file", path="leak.txt")))])
    )

    seen = site.timeline(task) + site.requests("coder")[-1].text
    assert "=HTAP" in seen
    assert "[secret]" in seen
    assert key not in seen
    assert key[::-1] not in seen


def test_calls_that_take_turns_are_nudged_and_then_a_person_is_asked(site):
    def undo_and_redo(request):
        return write("a.py", f"a = {len(site.requests('coder')) % 2}\n")

    task = site.start(one_item(overrides={"coder": undo_and_redo}))

    assert "What should it try?" in task.question
    assert "Try something else" in site.requests("coder")[6].text
    assert len(site.requests("coder")) <= 12


def test_each_kind_of_reply_without_a_call_gets_its_own_correction(site):
    replies = in_turn(say("First I will").but(cut=True), say(""), say("Done."), None)
    site.work(site.submit(one_item(overrides={"planner": replies})), until="code")

    cut, empty, plain = (each.messages[-1]["content"] for each in site.requests("planner")[1:])
    assert "length limit" in cut
    assert "was empty" in empty
    assert "called no tool" in plain


def test_a_router_that_cannot_answer_asks_once_and_the_request_is_then_taken_for_code(site):
    task = site.start(one_item(overrides={"router": lambda request: say("Hm.")}), "Something")
    assert "5 replies in a row" in task.question

    send_message(site.admin, task.pk, "Please get on with it.")

    assert site.work(task, until="load_context").intent == "code"
    assert site.roles_called() == ["router"] * 10

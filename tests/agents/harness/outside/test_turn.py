"""What holds for any program that speaks the protocol, shown with a small one of our own."""

import io
import json
import os
import shlex
import sys

import pytest

from agents.actions.approvals import decide_approval
from agents.actions.attachments import checked_files
from agents.actions.control import resume_task, send_message, stop_task
from agents.actions.questions import answer_question
from agents.actions.time_travel import fork_task, rewind_task
from agents.adapters.outside import sessions
from agents.harness.environment import TaskEnvironment
from agents.models import Task
from agents.queries.checkpoints import conversation_at
from agents.queries.history import checkpoints_of
from agents.queries.status import pending_approval
from research.export.exporting import Export, write_export
from tests.agents.web.pages import signed_in, words
from tests.support.images import image_bytes
from tests.support.model_server import DEFAULT_KEY, call, calls, http_error, say
from tests.support.outside_agents import SMALL, Outside, has_heard, sh, steps, with_small_agent
from tests.support.repositories import commit_files, git, remove_python
from tests.support.team import rework

pytestmark = pytest.mark.slow

FIRST, SECOND = sh("echo first_one >> log.txt"), sh("echo second_one >> log.txt")
BOTH = "first_one\nsecond_one"


@pytest.fixture
def site(site, tmp_path, monkeypatch):
    remove_python(site.repository)
    monkeypatch.setenv("PATH", with_small_agent(tmp_path / "agent/bin", os.environ["PATH"]))
    site.environment |= {"CODER_1_AGENT": SMALL, "CODER_2_AGENT": SMALL, "TEST_COMMAND": "true"}
    return site


def labels(task):
    return list(checkpoints_of(task).values_list("label", flat=True))


def committed(site, task, path="log.txt"):
    task = site.approve_all(task)
    assert task.phase == "complete", task.error or task.question
    return git(site.repository, "show", f"{task.branch}:{path}")


def once(words, action, coder):
    """The coder, after `action` has been done at the first request that holds `words`."""
    waiting = [action]

    def answer(request):
        if waiting and has_heard(request, words):
            waiting.pop()()
        return coder(request)

    return answer


def test_its_plan_calls_and_words_are_shown_and_its_last_words_are_the_summary(site):
    coder = steps(
        Noted=call("plan", steps=["Write it"]),
        first_one=calls(say(f"The key is {DEFAULT_KEY}, I think."), FIRST, SECOND),
        third_one=sh("env; cat /proc/*/environ ~/.*; echo third_one; exit 1"),
    )
    approval = site.gate(site.submit(script := Outside(coder)))
    task = approval.task

    timeline = site.timeline(task)
    assert "Its plan: 0 of 1 done\n[ ] Write it" in timeline
    assert "The key is " in timeline
    assert "OPENAI_API_KEY=daedalus-" in timeline
    assert task.events.get(message__startswith="$ env").level == "warning"
    stored = json.dumps(list(task.entries.values_list("message", "details")))
    assert DEFAULT_KEY not in timeline + stored
    assert script.requests[-1].headers["authorization"] == f"Bearer {DEFAULT_KEY}"
    assert "Before sh echo first_one >> log.txt; sh echo second_one >> log.txt" in labels(task)
    assert (approval.summary, approval.files) == ("I added **subtract**.", ["log.txt"])
    assert approval.message.startswith("feat(calc): add subtract")
    page = words(signed_in(site.admin).get(task.get_absolute_url()))
    assert "Written by small-agent 1.2.3 with openai/stand-in" in page
    roles = [each["role"] for each in conversation_at(site.checkpoint(task, "sh env")).messages]
    assert roles == ["system", "user", "assistant", "tool", "tool"]
    assert committed(site, task) == BOTH
    write_export(None, Export("trajectories", "jsonl"), exported := io.BytesIO())
    assert b"echo second_one" in exported.getvalue()


def test_on_the_quick_route_a_line_of_its_last_words_hands_over_to_the_planner(site):
    script = Outside(lambda _: say("It needs a design.\n\n**Hand over to the planner.**"))

    task = site.work(site.submit(script, route="quick"), until="plan")

    assert has_heard(script.requests[0], "`Hand over to the planner`")
    assert (task.route, task.cursor.handed_over) == ("full", "It needs a design.")


def test_on_the_quick_route_its_change_has_one_review(site):
    task = site.submit(Outside(steps(second_one=SECOND)), route="quick")

    approval = site.gate(task)

    assert (approval.files, "tester" in approval.left_out) == (["log.txt"], True)
    assert approval.effort["program"]
    assert [each.kind for each in approval.checks.filter(kind__endswith="review")] == [
        "peer_review"
    ]


def test_it_gets_attachments_and_a_follow_up(site):
    attached = checked_files([("shot.png", image_bytes()), ("long.txt", b"a line\n" * 2000)])
    script = Outside(steps(counted=sh("cat ~/attachments/* | wc -l >> log.txt # counted")))
    task = site.submit(script, attachments=attached)

    assert committed(site, task) == "2000"
    assert "[image/png]" in script.requests[0].text
    assert "is at ~/attachments/" in script.requests[0].text

    script.coder = steps(second_one=SECOND)
    follow_up = send_message(site.admin, task.pk, "Add a second line.")
    assert committed(site, follow_up) == "2000\nsecond_one"


def test_a_session_that_cannot_be_loaded_gives_way_to_the_record(site, monkeypatch):
    """The small program is taken for one that keeps its session in a file, and loads none."""
    monkeypatch.setitem(sessions._LAYOUTS, SMALL, sessions._Layout("kept", ("*",)))
    first = sh("mkdir ~/kept; touch ~/kept/session; echo first_one >> log.txt")
    coder = steps(first_one=first, second_one=SECOND)
    task = site.submit()
    site.model.script = Outside(
        once("Your item", lambda: send_message(site.admin, task.pk, "Go on."), coder)
    )

    assert committed(site, task) == BOTH
    assert "small-agent could not load its session" in site.timeline(task)


def test_a_session_that_outgrows_the_context_gives_way_to_the_record_unless_it_is_new(site):
    too_long = http_error(400, "The input is too long.", code="context_length_exceeded")
    task = site.work(site.submit(script := Outside(lambda request: too_long)))
    assert (task.phase, len(script.requests)) == ("failed", 1)

    coder = steps(first_one=FIRST, second_one=SECOND)
    script.coder = lambda request: too_long if len(request.messages) > 1 else coder(request)
    resume_task(site.admin, task.pk)

    assert committed(site, task) == BOTH
    assert "small-agent has outgrown its model's context" in site.timeline(task)


def test_a_rewind_and_a_fork_go_back_to_between_calls_that_asked_permission(site):
    both = calls(
        sh("echo first_one >> log.txt", asks=True), sh("rm log.txt; touch gone", asks=True)
    )

    def coder(request):
        return (
            steps(second_one=SECOND)(request)
            if has_heard(request, "Keep it")
            else steps(first_one=both)(request)
        )

    task = site.gate(site.submit(script := Outside(coder))).task
    checkpoint = site.checkpoint(task, "Before sh rm")
    fork = fork_task(site.admin, task.pk, checkpoint.pk, note="Keep it.")
    rewind_task(site.admin, task.pk, checkpoint.pk, note="Keep it.")

    assert committed(site, task) == committed(site, fork) == BOTH
    told = script.requests[-1].messages[0]["content"]
    assert '[You called] sh {"command": "echo first_one >> log.txt"}' in told
    assert "rm log.txt" not in told


def test_a_message_reaches_it_before_its_next_call_and_rework_comes_back_to_it(site):
    def coder(request):
        if has_heard(request, "Your work has come back"):
            return steps(third_one=sh("echo third_one >> log.txt"))(request)
        if has_heard(request, "Write a second line"):
            return steps(second_one=SECOND)(request)
        if has_heard(request, "first_one"):
            return sh("touch unwanted")
        send_message(site.admin, task.pk, "Write a second line.")
        return FIRST

    def reviewer(request):
        return None if "third_one" in request.text else rework("Add a third.")

    task = site.submit(script := Outside(coder, overrides={"peer_reviewer": reviewer}))

    assert committed(site, task) == f"{BOTH}\nthird_one"
    assert "unwanted" not in git(site.repository, "ls-tree", Task.objects.get().branch)
    assert "then end your turn again" in script.requests[-1].text


def test_after_a_restart_it_is_told_what_an_unreported_subagent_has_changed(site):
    asking = (
        "import os, runpy, shutil; "
        "post = runpy.run_path(shutil.which('small-agent'))['post']; "
        "post(os.environ['OPENAI_BASE_URL'] + '/chat/completions', os.environ['OPENAI_API_KEY'], "
        "{'messages': [{'role': 'user', 'content': 'which hands in the files as they are'}], "
        "'tools': [{'type': 'function', 'function': {'name': 'sh'}}]})"
    )
    subagent = sh(f"echo first_one >> log.txt; {sys.executable} -c {shlex.quote(asking)}")
    coder = steps(first_one=subagent, second_one=SECOND)
    task = site.submit()
    site.model.script = script = Outside(
        once("Your item", lambda: send_message(site.admin, task.pk, "Go on."), coder)
    )

    assert committed(site, task) == BOTH
    assert "So far it has changed:]\nlog.txt" in script.requests[-1].text


@pytest.mark.parametrize("can_freeze", [True, False])
def test_it_asks_a_person_and_goes_on_with_the_answer(site, monkeypatch, can_freeze):
    if not can_freeze:
        monkeypatch.setattr("agents.adapters.sandbox.cgroups._parents", dict)
    ask = call("mcp", name="ask_human", arguments={"question": "Which_word?"})
    script = Outside(steps(first_one=FIRST, Which_word=ask, second_one=SECOND))
    task = site.start(script)
    assert task.question == "Which_word?"

    answer_question(site.admin, task.pk, None, "The second.")

    assert committed(site, task) == BOTH
    assert "The person answered:\n\nThe second." in script.requests[-1].text


def test_after_a_stop_no_call_counts_twice(site):
    task = site.submit()
    site.model.script = Outside(
        once(
            "first_one",
            lambda: stop_task(site.admin, task.pk),
            steps(first_one=FIRST, second_one=SECOND),
        )
    )
    assert site.work(task).phase == "stopped"

    resume_task(site.admin, task.pk)

    assert committed(site, task) == BOTH


def test_a_budget_pauses_it_and_keeps_the_call_that_was_paid_for(site):
    script = Outside(steps(first_one=FIRST.but(usage=(1000, 90_000)), second_one=SECOND))
    task = site.start(script, max_tokens=90_000)
    assert "budget of 90,000 tokens" in task.question

    while "budget" in site.work(task).question:  # Room is kept for another reply as long.
        answer_question(site.admin, task.pk, None, choice="grant")

    assert committed(site, task) == BOTH
    assert len(script.requests) == 3


def test_it_gives_way_to_a_decision_on_the_stack(site):
    def approve():
        decide_approval(site.admin, pending_approval(Task.objects.get()).pk, approved=True)

    def coder(request):
        if has_heard(request, "Your item (1 of 2)"):
            return steps(other_one=sh("touch other_one"))(request)
        return second(request)

    second = once("Your item", approve, steps(first_one=FIRST, second_one=SECOND))
    script = Outside(coder, "Add a file", "Add a log")
    task = site.work(site.submit(script), until="commit")

    assert task.cursor.step == "commit"
    assert not any(has_heard(request, "second_one") for request in script.requests)
    assert committed(site, task) == BOTH


def test_a_changed_manifest_is_installed_only_once_a_person_allows_it(site):
    commit_files(site.repository, {"Gemfile": "old\n"})
    site.environment["SETUP_COMMAND"] = "mkdir node_modules && cp Gemfile node_modules/installed"
    coder = steps(
        new_gem=sh("echo new_gem >> Gemfile"), copied=sh("cat node_modules/installed > copied")
    )
    asked = site.gate(site.submit(script := Outside(coder)))
    assert (asked.type, asked.files) == ("setup", ["Gemfile"])

    assert committed(site, asked.task, "copied") == "old\nnew_gem"
    assert "Your changed dependencies are installed." in script.requests[-1].text


def test_each_way_of_failing_is_named_and_the_task_can_be_resumed(site):
    failures = {
        "crash": "ended with exit code 3 before its turn did (Segmentation fault, nearly)",
        "nonsense": "broke the protocol, with a line that is no JSON-RPC message (Welcome to",
        "invalid": "broke the protocol, in ToolCallStart toolCallId (Field required)",
        "flood": "flooded its output, with over 32 MB",
        "error": "failed (Please log in)",
    }
    task = site.submit(script := Outside(None))
    for how, said in failures.items():
        script.coder = steps(first_one=FIRST, never_said=call("misbehave", how=how))
        assert f"small-agent {said}" in site.work(task).error
        resume_task(site.admin, task.pk)

    script.coder = lambda request: http_error(400, "No such parameter.")
    assert "No such parameter" in site.work(task).error
    resume_task(site.admin, task.pk)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TaskEnvironment, "longest_command_seconds", 2)
        script.coder = lambda request: call("misbehave", how="hang")
        assert "small-agent hung" in site.work(task).error
    resume_task(site.admin, task.pk)

    script.coder = steps(second_one=SECOND)
    assert site.gate(task).files == ["log.txt"]
    assert committed(site, task) == BOTH


def test_a_missing_program_is_named_and_one_can_be_given_by_its_path(site, tmp_path):
    program = tmp_path / "agent/bin/small-agent"
    task = site.work(site.submit(Outside(steps(first_one=FIRST))), until="code")
    program.rename(program.with_name("elsewhere"))

    assert "`small-agent` is not on the server's PATH: put it there" in site.work(task).error

    (script := tmp_path / "scripts/agent.py").parent.mkdir()
    program.with_name("elsewhere").rename(script)
    site.environment["CODER_1_AGENT"] = f"acp:{sys.executable} {script}"
    resume_task(site.admin, task.pk)
    assert site.gate(task).files == ["log.txt"]

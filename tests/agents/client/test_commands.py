"""Each command does and prints the same, from a laptop and on the server."""

import json
import re

from hypothesis import given, settings
from hypothesis import strategies as st

from agents.client.console import Line, _drawn
from agents.client.diffs import diff_lines, marks_summary
from agents.engine.history.events import record_event
from agents.engine.locks import locked_task
from agents.flow.questions import STOP, ChoiceId, choice
from agents.flow.table import Phase
from agents.models import Check, Task
from tests.support.client import on_the_server
from tests.support.gates import PATCH, asking_task, new_file, pending
from tests.support.images import image_bytes
from tests.support.repositories import make_repository
from tests.support.rows import a_task, a_user
from tests.support.stacks import stacked, states_of

HOSTILE = "a\x1b[2Jb\rc\u202ed\x9be\x1b]0;title\x07"
CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def test_a_task_is_submitted_shown_and_stopped(daedalus, site):
    submitted = daedalus("task", "Add subtract", "--approve-plan", "--max-tokens", "500")
    task = Task.objects.get()
    assert (submitted.returncode, submitted.stdout) == (0, f"Submitted task {task}\n")
    assert (task.approve_plan, task.max_tokens) == (True, 500)

    assert daedalus("status").stdout == f"Task {task}\nQueued. In calc.\n"
    assert json.loads(daedalus("status", task.pk, "--json").stdout)["phase"] == "queued"
    assert re.fullmatch(r"\d\d:\d\d:\d\d admin: Add subtract\n", daedalus("logs").stdout)
    assert json.loads(daedalus("stop", "--json").stdout) == {"task_id": task.pk, "phase": "stopped"}

    followed = daedalus("logs", "--follow", "--json", "--after", "1")
    *logs, status, error = map(json.loads, followed.stdout.splitlines())
    assert [(line["type"], line["seq"]) for line in logs[:1]] == [("log", 2)]
    assert (status["phase"], error["type"], followed.returncode) == ("stopped", "error", 1)
    resume = re.search("daedalus task '(.*)'", followed.stderr)[1]
    assert "is resumed" in daedalus("task", resume).stdout


def test_the_same_key_submits_one_task(daedalus, site):
    first, second = (daedalus("task", "Add subtract", "--key", "nightly") for _ in range(2))
    assert first.stdout == second.stdout == f"Submitted task {Task.objects.get()}\n"


def test_files_are_attached_and_the_agent_is_chosen(daedalus, site, tmp_path):
    shot, log, huge = (tmp_path / name for name in ('my "shot".png', "błąd.log", "huge.log"))
    shot.write_bytes(image_bytes())
    log.write_text("Traceback\n")
    with huge.open("wb") as file:
        file.truncate(10**10)
    for unfit, why in {huge: "cut it down to 10 MB", tmp_path / "gone": "No such file"}.items():
        assert why in daedalus("task", "Fix it", "--attach", unfit).stderr

    flags = ("--attach", shot, "--agent", "builtin", "--approve-plan")
    assert daedalus("task", "Fix it", *flags).returncode == 0
    assert daedalus("answer", "See the log", "--attach", log).returncode == 0
    task = Task.objects.get()
    assert (task.agent, task.approve_plan) == ("builtin", True)
    attached = {each.media_type: each.name for each in task.attachments.all()}
    assert attached.keys() == {"image/png", "text/plain"} and attached["text/plain"] == log.name


def test_an_ambiguous_task_names_the_flag(daedalus, site, tmp_path):
    listing, shop = tmp_path / "repos.yaml", make_repository(tmp_path / "shop")
    entries = (
        f"- {{name: {each.name}, url: 'file://{each}'}}\n" for each in (shop, site.repository)
    )
    listing.write_text("repos:\n" + "".join(entries))
    site.environment |= {"TARGET_REPO_PATH": "", "REPOS_YAML_PATH": str(listing)}
    assert daedalus("task", "Add x").stderr.endswith("To choose one, use --repo.\n")
    assert daedalus("task", "Add x", "--repo", "shop").returncode == 0
    assert Task.objects.get().repository.name == "shop"


def test_a_gate_shows_its_evidence_and_an_applicable_diff(daedalus, admin):
    approval = pending(admin, triggers=[{"type": "dependency", "reason": "It adds one."}])
    ran = {"kind": "test", "outcome": "passed", "command": "pytest -q", "exit_code": 0}
    approval.checks.add(Check.objects.create(task=approval.task, finding="3 passed.", **ran))

    shown = daedalus("status").stdout
    assert "  Tests: passed\n    $ pytest -q  (exit 0)\n    | 3 passed.\n" in shown
    assert "dependency: It adds one." in shown and f"daedalus diff {approval.pk}" in shown
    assert daedalus("diff").stdout == daedalus("diff", approval.pk).stdout == PATCH
    assert json.loads(daedalus("diff", "--json").stdout)["diff"] == PATCH
    followed = daedalus("logs", "--follow")
    assert followed.returncode == 0 and followed.stdout.endswith(f"/tasks/{approval.task_id}/\n")


def test_a_stack_is_decided_from_its_lowest_change(daedalus, admin):
    a, b, c = approvals = stacked(admin)
    assert f"After it, approval {c.pk} waits: Add c" in daedalus("status").stdout
    early = daedalus("approve", b.pk)
    assert early.returncode == 1 and f"approve approval {a.pk} first" in early.stderr

    assert daedalus("approve", a.pk, "-m", "Fine").stdout == f"Approved approval {a.pk}: Add a\n"
    assert json.loads(daedalus("approve", b.pk, "--json").stdout)["state"] == "approved_ahead"
    assert "The comment is empty" in daedalus("reject", c.pk, "--rework").stderr
    assert daedalus("reject", c.pk, "--rework", "-m", "Name it well").returncode == 0
    assert states_of(approvals) == ["approved", "approved_ahead", "changes_requested"]
    assert "already decided" in daedalus("reject", a.pk).stderr


def test_rejecting_stops_the_task(daedalus, admin):
    approval = pending(admin)
    assert daedalus("reject", approval.pk).stdout.startswith("Rejected approval")
    assert Task.objects.get().phase == "stopped"


def test_words_answer_and_a_choice_is_picked(daedalus, admin):
    first, latest = asking_task(admin), asking_task(admin, "Spend more?")
    Task.objects.filter(pk=latest.pk).update(choices=[choice(ChoiceId.GRANT, "Grant it"), STOP])

    assert "1. Grant it (grant)" in daedalus("status").stdout
    unclear = daedalus("answer", "42")
    assert unclear.returncode == 1 and "--choice with one of: grant, stop" in unclear.stderr
    assert daedalus("answer", latest.pk, "--choice", "stop").returncode == 0
    assert daedalus("answer", first.pk, "Call it total").stdout == f"Answered task #{first.pk}.\n"
    assert first.notes.get().text == "Call it total"
    assert Task.objects.get(pk=latest.pk).phase == "stopped"


def test_what_is_refused_gets_one_sentence(daedalus, admin):
    for arguments, sentence in [
        (["status"], "You have no task yet"),
        (["logs", 999999], "no task #999999"),
        (["approve", 999999], "There is no approval 999999"),
        (["task", " "], "The task is empty"),
        (["task", "Add x", "--max-tokens", 0], "max_tokens: Ensure"),
    ]:
        done = daedalus(*arguments)
        assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
        assert sentence in done.stderr


def test_on_the_server_a_user_has_only_their_own_rights(admin):
    approval, other = pending(admin), a_user("bob")
    assert "Only its submitter" in on_the_server("approve", approval.pk, "--user", other).stderr


def test_a_long_timeline_is_printed_whole(daedalus, admin, monkeypatch):
    monkeypatch.setattr("agents.queries.status.EVENTS_PER_PAGE", 2)
    with locked_task(a_task(admin, Phase.COMPLETE).pk) as task:
        for number in range(5):
            record_event(task, "info", f"line {number}")
    for flags in ([], ["--follow"]):
        assert re.findall(r"line (\d)", daedalus("logs", *flags).stdout) == list("01234")


def test_outside_text_cannot_control_the_terminal_and_the_diff_shows_it(laptop, admin, access):
    diff = new_file("a.py", [HOSTILE, "zero\u200bwidth", "crlf\r"])
    texts = dict.fromkeys(("title", "summary", "message"), HOSTILE + access["DAEDALUS_TOKEN"])
    approval = pending(admin, diff=diff, **texts)
    with locked_task(approval.task_id) as task:
        record_event(task, "agent", HOSTILE, actor=HOSTILE)

    for command in ("status", "logs", "diff"):
        for flags in ([], ["--json"]):
            printed = laptop(command, *flags).stdout
            assert "[2Jb" in printed and not CONTROL.search(printed)
            assert access["DAEDALUS_TOKEN"] not in printed
    assert laptop("diff").stdout.endswith(
        "+a<U+001B>[2Jb<U+000D>c<U+202E>d<U+009B>e<U+001B>]0;title<U+0007>\n"
        "+zero<U+200B>width\n+crlf<U+000D>\n"
    )
    assert laptop("diff", "--raw").stdout == diff


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(st.text(st.characters() | st.sampled_from(f"{HOSTILE}\n\u2066")), st.booleans())
def test_no_text_gives_a_control_character_or_starts_a_line(text, is_code):
    drawn = _drawn(Line(text, is_code=is_code), colours=False)
    assert not CONTROL.search(drawn)
    assert all(line.startswith("    ") for line in drawn.split("\n")[1:])


def test_a_mark_stands_at_its_own_hunk():
    diff = PATCH + "@@ -40 +41 @@\n-a\n+b\n" + new_file("sub/calc.py", ["x = 1"])
    hunks = [
        {"path": "calc.py", "start": 2, "end": 3, "verdict": "checked", "tests": ["test_add"]},
        {"path": "calc.py", "start": 41, "end": 41, "verdict": "unchecked"},
    ]
    assert [line.text for line in diff_lines(diff, {"hunks": hunks}) if line.text[0] == "@"] == [
        "@@ -1,2 +1,3 @@ [lines 2-3: checked by test_add]",
        "@@ -40 +41 @@ [line 41: checked by no test]",
        "@@ -0,0 +1,1 @@",
    ]
    assert [line.text for line in marks_summary({"hunks": hunks})] == [
        "unchecked: calc.py, line 41"
    ]

import json
from datetime import date, timedelta

import pytest

from agents.actions.approvals import decide_approval
from agents.actions.comments import add_comment
from agents.actions.time_travel import fork_task, rewind_task
from agents.engine.history.entries import append_checkpoint, append_entry
from agents.models import Role
from agents.refusals import NotFound
from tests.support.histories import hand_in, say, use
from tests.support.planned_tasks import open_gate
from tests.support.rows import a_repository, a_user
from tests.support.team import SLOPPY, SUBTRACT, Team, item, two_items, write

DOCUMENTED = f'"""Subtracts."""\n{SUBTRACT}'


def verdicts(row):
    return [(each["by"], each["kind"], each["verdict"]) for each in row["decisions"]]


def results(row):
    return [message["content"] for message in row["messages"] if message["role"] == "tool"]


def checkpoint(task):
    made = append_checkpoint(task, "Here")
    task.save()
    return made.pk


def test_a_reworked_task_gives_its_conversations_and_a_pair_for_each_refusal(site, exported):
    attempts = [write("subtract.py", each) for each in (f"{SLOPPY}\n", SUBTRACT, DOCUMENTED)]
    task = site.start(Team([item("Add subtract", *attempts)]), "Add subtract")
    line = {"path": "subtract.py", "side": "new", "line": 1, "text": "Here."}
    add_comment(site.admin, site.gate(task).pk, **line)
    site.decide(task, approved=False, rework=True, comment="Add a docstring.")
    task = site.approve_all(task)

    [coder] = [row for row in exported() if row["role"] == "coder"]
    sent = site.requests("coder")[-1]
    assert [tool["function"]["name"] for tool in json.loads(coder["tools"])] == sent.tools
    assert [(m["role"], m["content"]) for m in coder["messages"][:-2]] == [
        (m["role"], m.get("content") or "") for m in sent.messages
    ]
    call, result = coder["messages"][2]["tool_calls"][0], coder["messages"][3]
    assert json.loads(call["function"]["arguments"])["path"] == "subtract.py"
    assert (result["tool_call_id"], result["name"]) == (call["id"], "write_file")
    assert (coder["outcome"], coder["decided_by"]) == ("approved", "person")
    refusals = [each for each in coder["decisions"] if each["verdict"] == "changes_requested"]
    assert [(each["by"], each["name"], each["attempt"]) for each in refusals] == [
        *(("model", coder["model"], 1), ("person", "admin", 2))
    ]
    assert refusals[1]["comment"].startswith("Add a docstring.\n\nsubtract.py, line 1")
    assert ("command", "test", "passed") in verdicts(coder)

    by_model, by_person = exported("pairs")
    assert (by_model["rejected_by"], by_person["rejected_by"]) == ("model", "person")
    assert f"+{SLOPPY}" in by_model["rejected"][0]["content"]
    for pair in (by_model, by_person):
        assert pair["prompt"] == site.requests("coder")[0].messages[:2]
        assert pair["chosen_by"] == "person" and "Subtracts" in pair["chosen"][0]["content"]
        assert "new file" in pair["chosen"][0]["content"] and pair["chosen"] != pair["rejected"]

    # A fork that shares the rework repeats no pair, and one told something new has none.
    site.work(fork_task(site.admin, task.pk, site.checkpoint(task, "After commit").pk))
    first = site.checkpoint(task, "After coding")
    site.approve_all(fork_task(site.admin, task.pk, first.pk, "Call it minus instead."))
    assert exported("pairs") == [by_model, by_person]


def test_an_evaluation_s_gate_is_never_a_person_s(new_task, exported):
    real = hand_in(new_task())
    copy = a_repository("copy", is_throwaway=True, copy_of=real.repository)
    for task in (real, hand_in(new_task(copy))):
        approval = open_gate(task)
        approval.state, approval.decided_by = "approved", task.submitter
        approval.decider_name = "developer"
        approval.save()

    rows = exported(user=real.submitter, repo="CALC")
    assert [(row["is_evaluation"], row["decided_by"]) for row in rows] == [
        *((False, "person"), (True, "automatic"))
    ]
    assert [row["decisions"][0]["name"] for row in rows] == ["developer", ""]


def test_what_a_rewind_undid_is_left_out_until_the_rewind_is_undone(new_task, exported):
    task = hand_in(new_task())
    approval, at_the_gate = open_gate(task), checkpoint(task)
    decide_approval(task.submitter, approval.pk, approved=False, rework=True, comment="No.")
    task.refresh_from_db()
    use(task, "list_files", {}, "Later.")

    rewind_task(task.submitter, task.pk, at_the_gate)
    [row] = exported()
    assert (row["outcome"], row["decisions"], "Later." in results(row)) == ("none", [], False)

    undo = task.entries.filter(checkpoint__label__startswith="Before the rewind").get()
    rewind_task(task.submitter, task.pk, undo.checkpoint_id)
    [row] = exported()
    assert (row["outcome"], results(row)[-1]) == ("changes_requested", "Later.")


def test_what_forks_share_is_exported_once_and_nothing_of_theirs_is_lost(new_task, exported):
    source = new_task()
    start, shared = checkpoint(source), checkpoint(hand_in(source))
    deciding, working = (fork_task(source.submitter, source.pk, shared) for _ in range(2))
    assert [row["task_id"] for row in exported()] == [source.pk]

    use(working, "list_files", {}, "Went on.")
    assert [row["task_id"] for row in exported()] == [working.pk]

    decide_approval(source.submitter, open_gate(deciding).pk, approved=True)
    assert [row["outcome"] for row in exported()] == ["approved", "none"]

    rewind_task(source.submitter, source.pk, start)
    assert [row["task_id"] for row in exported()] == [deciding.pk, working.pk]


def test_replays_are_left_out_even_from_a_fork_with_a_real_model(new_task, exported):
    demo = hand_in(new_task(is_demo=True))
    fork = fork_task(demo.submitter, demo.pk, checkpoint(demo), model="gpt-4o-mini")
    use(fork, "list_files", {})
    use(fork, "submit_review", {}, conversation="peer_reviewer:0:1:1")
    assert [row["role"] for row in exported()] == ["peer_reviewer"]


def test_a_row_holds_all_that_was_compacted_and_no_call_without_its_result(new_task, exported):
    task = hand_in(new_task(), "Early.")
    append_entry(task, "compaction", conversation="coder:0:1:", details={"parts": []})
    use(task, "ask_human", {"question": "Which?"}, None)
    use(new_task(), "list_files", {}, None)

    [row] = exported()
    assert row["was_compacted"] and results(row)[0] == "Early."
    assert row["messages"][-1]["name"] == "finish"


def test_a_secret_is_masked_however_it_is_escaped_and_whenever_it_became_one(
    new_task, exported, settings
):
    secret = 'pa"ss\\wörd-7f3a9c1e5b'
    task = hand_in(new_task(text=f"Use {secret}"), secret, {secret: [{"in": json.dumps(secret)}]})
    use(task, "run_command", '{"command": "%s"}' % "".join(f"\\u{ord(c):04x}" for c in secret))  # noqa: UP031
    say(task, "user", secret, words=secret)
    task.save()
    decide_approval(task.submitter, open_gate(task).pk, approved=True, comment=secret)
    assert str(exported()).count("7f3a9c1e5b") == 8

    settings.READ_ENVIRONMENT = {"DEPLOY_TOKEN": secret}.copy
    text = str(exported())
    assert "7f3a9c" not in text and text.count("[secret]") == 8


def test_only_what_the_user_may_see_and_has_asked_for_is_exported(new_task, exported):
    calc, other = hand_in(new_task()), hand_in(new_task(a_repository("other")))
    hand_in(new_task(a_repository("copy", is_throwaway=True, copy_of=other.repository)))
    reader = a_user("reader", Role.NONE)
    assert exported(user=reader) == []

    reader.memberships.create(repository=calc.repository, role=Role.VIEWER)
    assert [row["repository"] for row in exported(user=reader)] == ["calc"]
    assert [row["repository"] for row in exported(repo="other")] == ["other", "copy"]
    assert exported(since=date.today() + timedelta(days=2)) == []
    assert len(exported(since=date.today() - timedelta(days=2))) == 3
    with pytest.raises(NotFound, match="no repository other"):
        exported(user=reader, repo="other")


def test_each_change_of_a_stack_is_decided_in_its_own_coders_row(site, exported):
    site.approve_all(site.start(two_items()))

    coders = [row for row in exported() if row["role"] == "coder"]
    assert [row["outcome"] for row in coders] == ["approved", "approved"]
    assert [sum(each["by"] == "person" for each in row["decisions"]) for row in coders] == [1, 1]

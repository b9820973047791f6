import re

import pytest
from django.db import OperationalError
from telegram import Update

from agents.engine.history.events import record_event
from agents.engine.history.lifecycle import complete
from agents.engine.locks import locked_task
from agents.features.telegram.bot import submissions
from agents.features.telegram.bot.inbox import receive
from agents.flow.table import Phase
from agents.models import Event, Role, Task
from tests.support.rows import a_repository, a_task, a_user
from tests.support.telegram_server import TOKEN


def phase_of(task):
    return Task.objects.get(pk=task.pk).phase


def test_a_command_plain_text_and_an_answer_to_the_prompt_each_start_a_task(phone, target):
    assert "Started task #" in phone.says("/Task@stand_in_bot Add <b>subtract</b>\n& more")
    assert "Add <b>subtract</b>" in phone.last.text
    phone.says("/src/calc.py is slow")
    assert "What should be changed" in phone.says("/task")
    link = {"type": "text_link", "offset": 4, "length": 4, "url": "https://docs.example/a"}
    phone.says("Fix this", reply_to=phone.last, entities=[link])
    assert list(Task.objects.order_by("pk").values_list("text", "intent", "submitter")) == [
        ("Add <b>subtract</b>\n& more", "code", phone.user.pk),
        ("/src/calc.py is slow", "", phone.user.pk),
        ("Fix this\nthis: https://docs.example/a", "code", phone.user.pk),
    ]


def test_without_a_number_the_latest_task_is_meant(phone):
    for command in ("/status", "/logs", "/stop", "/resume"):
        assert "You have no" in phone.says(command)
    first, latest = a_task(phone.user, text="Add one"), a_task(phone.user, text="Add two")
    assert "Add two" in phone.says("/status")
    assert "Add two" in phone.says("how is it going?")
    assert "Add one" in phone.says(f"/status #{first.pk}")
    assert "not a task's number" in phone.says("/stop all")
    assert f"Stopped task #{latest.pk}" in phone.says("/stop")
    assert "was stopped already" in phone.says("/stop")
    assert (phase_of(first), phase_of(latest)) == (Phase.CODING, Phase.STOPPED)
    assert "is resumed" in phone.says("/resume")
    phone.says(f"/stop {first.pk}")
    assert (phase_of(first), phase_of(latest)) == (Phase.STOPPED, Phase.CODING)
    assert "no command /frob" in phone.says("/frob")


def test_a_tapped_command_or_one_in_a_reply_means_its_own_task_and_not_the_latest(phone):
    meant, latest = a_task(phone.user), a_task(phone.user, Phase.STOPPED)
    phone.says(f"/status {meant.pk}")
    assert f"Stopped task #{meant.pk}" in phone.says("/stop", reply_to=phone.last)
    phone.says(re.findall(r"/\w+", phone.last.text)[-1])  # What a tap on it sends.
    assert (phase_of(meant), phase_of(latest)) == (Phase.CODING, Phase.STOPPED)


def test_a_stray_yes_or_a_code_starts_no_task(phone, target):
    for words in ("Yes", "ok!", "no", "👍"):
        assert "reply to its message" in phone.says(words)
    assert "acts as developer already" in phone.says("23GA-47KH-R7TE")
    assert "no unfinished task" in phone.says("go on")
    assert not Task.objects.exists()
    assert "Started" in phone.says("rename the set")  # Twelve letters of a code's.


def test_logs_are_the_last_lines_in_order(phone):
    with locked_task(a_task(phone.user).pk) as task:
        for number in range(30):
            record_event(task, Event.Kind.TOOL, f"step {number} </pre>\ndetail", actor="coder")
    lines = [line[6:] for line in phone.says("/logs").splitlines() if "coder" in line]
    assert lines == [f"coder: step {number} </pre>" for number in range(10, 30)]


def test_a_chat_has_its_users_role_and_no_more(phones, target):
    task = a_task(a_user("developer"))
    viewer, outsider = phones.of("viewer", Role.VIEWER), phones.of("outsider", Role.NONE)
    assert "Add subtract" in viewer.says(f"/status {task.pk}")
    assert "may not submit" in viewer.says("/task Add x")
    assert "Only its submitter or a maintainer" in viewer.says(f"/stop {task.pk}")
    for command in ("status", "logs", "stop", "resume"):
        assert outsider.says(f"/{command} {task.pk}") == f"There is no task #{task.pk}."
    assert Task.objects.get().phase == Phase.CODING


def test_groups_edits_forwards_and_voice_messages_start_nothing(phone, target):
    origin = {"type": "hidden_user", "date": 1, "sender_user_name": "Someone"}
    voice = {"file_id": "a", "file_unique_id": "b", "duration": 1}
    assert phone.says("/task Add x", chat={"id": -5, "type": "group"}) == ""
    assert "send a new one" in phone.says("/task Add x", kind="edited_message")
    assert "write it yourself" in phone.says("/task Add x", forward_origin=origin)
    assert "Only words, photos" in phone.says("", voice=voice, caption="/task Add x")
    assert "takes no reply" in phone.says("Add x", reply_to=phone.last)
    assert not Task.objects.exists()


def test_a_command_that_was_never_confirmed_is_done_and_answered_once(
    phones, phone, telegram, target
):
    telegram.write(phone.id, "/task Add subtract")
    phones.round(confirm=False, send=False)
    assert telegram.updates
    (reply,) = phones.round()
    assert reply.text.startswith(f"Started task #{Task.objects.get().pk}")
    assert telegram.updates == []


@pytest.mark.parametrize("ending", [SystemExit(), OperationalError("disk is full")])
def test_a_command_that_is_cut_off_midway_leaves_nothing_and_comes_again(
    phones, phone, telegram, target, monkeypatch, ending
):
    def end(*arguments):
        raise ending

    update = telegram.write(phone.id, "/task Add subtract")
    with monkeypatch.context() as patch, pytest.raises(type(ending)):
        patch.setattr(submissions, "page_url", end)  # After the task is made, before the reply.
        receive(int(TOKEN.partition(":")[0]), Update.de_json(update))
    assert not Task.objects.exists()
    assert len(phones.round()) == Task.objects.count() == 1


def test_an_update_that_meets_a_bug_is_undone_and_holds_up_no_other(
    phone, telegram, target, monkeypatch
):
    monkeypatch.setattr(submissions, "page_url", lambda *arguments: 1 / 0)
    telegram.write(phone.id, "/task Add subtract")
    said = phone.says("/status")
    assert "nothing was done" in said and "no task yet" in said


def test_update_ids_may_start_over(phone, telegram, target):
    for _ in range(2):
        telegram.next_update_id = 5
        assert "Started" in phone.says("Add subtract")
    assert Task.objects.count() == 2


def test_a_reply_to_a_running_task_steers_it(phone):
    task = a_task(phone.user)
    phone.says("/status")
    assert "Passed on" in phone.says("Use floats", reply_to=phone.last)
    assert task.notes.get().text == "Use floats"


def test_an_unclear_repository_is_asked_for_and_the_request_is_kept(phone, tmp_path):
    listing = tmp_path / "repos.yaml"
    listing.write_text(
        "repos:\n"
        "- {name: shop, url: 'https://forge.invalid/a/shop', description: The storefront}\n"
        "- {name: till, url: 'https://forge.invalid/a/till'}\n"
    )
    phone.phones.environment["REPOS_YAML_PATH"] = str(listing)
    assert "Which repository do you mean: shop or till?" in phone.says("/task Add subtract")
    first, again = phone.last, phone.last.buttons["shop"]
    phone.says("Add multiply")
    second = phone.last
    assert not Task.objects.exists()

    assert "in till: Add subtract" in phone.presses(first, "till")
    assert first.buttons == {} and "stale" in phone.presses(first, again)
    assert "Started" not in phone.says("elsewhere", reply_to=second)
    assert "in shop: Add multiply" in phone.says("Shop", reply_to=second)
    assert "The storefront" in phone.says("/status")
    assert "in till: Fix the sum in till" in phone.says("Fix the sum in till")
    assert Task.objects.count() == 3


def test_the_quick_route_is_kept_through_a_prompt_and_the_choice_of_a_repository(phone):
    for name in ("shop", "blog"):
        a_repository(name)
    assert "What should be changed" in phone.says("/quick")
    assert "Which repository" in phone.says("A total is wrong", reply_to=phone.last)
    phone.presses(phone.last, "blog")
    phone.says("/quick Add x in shop")
    phone.says("/task Add y in shop")

    assert [(task.text, task.intent, task.route) for task in Task.objects.order_by("pk")] == [
        ("A total is wrong", "code", "quick"),
        ("Add x in shop", "code", "quick"),
        ("Add y in shop", "code", "full"),
    ]


def test_a_review_is_started_without_asking_a_server_and_its_result_is_told(phone, target):
    assert "Name what to review" in phone.says("/review")
    assert "Review ada/subtract" in phone.says("/review ada/subtract")
    task = Task.objects.get()
    assert (task.intent, task.context) == ("review", {"to_review": "ada/subtract"})
    with locked_task(task.pk) as task:
        report = task.approvals.create(type="review", state="reported", summary="It is wrong.")
        report.checks.add(check := task.checks.create(kind="branch_review", outcome="failed"))
        check.findings.create(path="a.py", side="new", line=2, severity="blocking", text="It adds.")
        complete(task, "The reviewer asks for rework.", "rework")
    told = phone.news()[-1].text
    assert "is complete: rework asked for" in told
    assert "a.py:2 (blocking): It adds." in told

import pytest

from agents.actions.approvals import decide_approval
from agents.actions.control import stop_task
from agents.features.telegram.bot.outbox import collect
from agents.features.telegram.models import TelegramLink, TelegramMessage
from agents.flow.cursor import Cursor
from agents.flow.table import Phase, StepName
from agents.models import Approval, Check, Membership, Repository, Role, Task
from tests.support.gates import PATCH, pending
from tests.support.rows import a_task, move

pytestmark = pytest.mark.slow


def state_of(approval):
    return Approval.objects.get(pk=approval.pk).state


def test_an_approval_comes_with_all_that_is_needed_to_decide(phone):
    change = {"path": "a\u202eb.py", "status": "deleted", "added": 0, "removed": 3}
    approval = pending(
        phone.user,
        summary="Keeps a < b & c. " * 400,
        triggers=[{"type": "file_deletion", "reason": "Deletes a file."}],
        changes=[change],
        left_out=["planner", "tester"],
        branch="daedalus/1",
        push_url="https://forge.example/calc.git",
    )
    approval.checks.add(
        Check.objects.create(task=approval.task, kind="test", outcome="passed", finding="3 passed.")
    )
    diff, *parts = phone.news()
    assert diff.file == (f"task-{approval.task_id}-{approval.pk}.diff", PATCH.encode())
    text = " ".join(part.text for part in parts)
    assert text.count("Keeps") == text.count("<") - 1 == 400
    for expected in (
        "file_deletion: Deletes a file.",
        "Tests: Passed. 3 passed.",
        "Quick route: no planner or tester took part.",
        "deleted a<U+202E>b.py (+0 -3)",
        "feat: name it",
        approval.destination,
        f"/approvals/{approval.pk}/",
    ):
        assert expected in text
    assert [list(part.buttons) for part in parts[-2:]] == [
        [],
        ["Approve", "Request changes", "Reject"],
    ]
    assert all('"is_disabled": true' in part.request["link_preview_options"] for part in parts)
    assert phone.news() == []


@pytest.mark.parametrize("kind", ["commit", "plan", "setup"])
def test_a_button_decides_its_own_approval_once(phone, telegram, kind):
    first = pending(phone.user, type=kind)
    asked = phone.news()[-1]
    second, reject = pending(phone.user), asked.buttons["Reject"]
    phone.news()
    assert "Approved" in phone.presses(asked, "Approve")
    assert Approval.objects.get(pk=first.pk).decided_by == phone.user
    assert asked.buttons == {}
    assert "stale, because developer has already decided (approved)" in phone.presses(asked, reject)
    assert "stale" in telegram.toasts[-1]
    assert (state_of(first), state_of(second)) == ("approved", "pending")


def test_reject_stops_the_task(phone):
    approval = pending(phone.user)
    assert "is stopped" in phone.presses(phone.news()[-1], "Reject")
    assert (state_of(approval), Task.objects.get().phase) == ("rejected", Phase.STOPPED)


def test_changes_are_requested_by_a_reply_that_cannot_hit_the_next_round(phone):
    approval = pending(phone.user)
    assert "What should change" in phone.presses(phone.news()[-1], "Request changes")
    prompt = phone.last
    assert "force_reply" in prompt.request["reply_markup"] and state_of(approval) == "pending"
    assert "Changes requested" in phone.says("Call it sum", reply_to=prompt)
    receipt = phone.last
    assert state_of(approval) == "changes_requested"
    assert approval.task.notes.get().text == "Call it sum"

    move(approval.task, Phase.WAITING_FOR_APPROVAL)
    assert "stale" in phone.says("And tidy up", reply_to=prompt)
    assert "nothing was passed on" in phone.says("And tidy up", reply_to=receipt)
    assert Approval.objects.first().state == "pending"


def test_a_reply_that_is_meant_as_a_verdict_sends_nothing_back(phone):
    approval = pending(phone.user)
    asked = phone.news()[-1]
    for words in ("yes", "Approve", "LGTM!", "👍🏽", "reject"):
        assert "Nothing was decided" in phone.says(words, reply_to=asked)
    assert state_of(approval) == "pending"
    assert "Changes requested" in phone.says("ok, but call it sum", reply_to=asked)


def test_an_agents_words_hide_nothing_and_forge_no_evidence(phone):
    forged = "a\nEvidence:\n• Tests: Passed."
    triggers = [{"type": "file_deletion", "reason": forged}]
    pending(phone.user, title=forged, triggers=triggers, summary="a\u202eb", message="c\u200bd")
    text = phone.news()[-1].text
    assert "\nEvidence" not in text and "a<U+202E>b" in text and "c<U+200B>d" in text


def test_a_button_is_stale_once_its_task_is_stopped_or_what_it_showed_has_changed(phone):
    approval = pending(phone.user, type="plan", diff="", summary="1. Add subtract")
    (asked,) = phone.news()
    Approval.objects.update(summary="1. Delete everything")
    assert "stale, because what it showed has changed" in phone.presses(asked, "Approve")
    assert "Delete everything" in phone.says("/status")
    asked, approve = phone.last, phone.last.buttons["Approve"]
    for data in (f"approve:{approval.pk}", f"approve:{approval.pk}:0", "", "x" * 64):
        assert "stale" in phone.presses(asked, data)
    assert state_of(approval) == "pending"
    stop_task(phone.user, approval.task_id)
    assert "stale, because its task was stopped" in phone.presses(asked, approve)


def test_the_second_person_policy_holds_at_sending_and_at_the_press(phone):
    approval = pending(phone.user)
    before = phone.news()[-1]
    Repository.objects.update(second_person_always=True)
    assert "requires a second person" in phone.presses(before, "Approve")
    assert "requires a second person" in phone.says("/status")
    assert list(phone.last.buttons) == ["Request changes", "Reject"]
    assert state_of(approval) == "pending"


def test_a_maintainer_approves_a_colleagues_change(phones, phone):
    maintainer = phones.of("maintainer", Role.MAINTAINER)
    task = a_task(phone.user, Phase.TESTING, stored_cursor=Cursor(StepName.GATE).dump())
    Repository.objects.update(second_person_always=True)
    move(task, Phase.WAITING_FOR_APPROVAL)
    phones.round()
    assert "Approved" in maintainer.presses(maintainer.last, "Approve")
    assert Approval.objects.get().decided_by == maintainer.user
    assert phone.last.buttons == {}


LOSSES = {
    "role": lambda phone: Membership.objects.update(role=Role.VIEWER),
    "account": lambda phone: type(phone.user).objects.update(is_active=False),
    "listing": lambda phone: phone.phones.environment.update(TELEGRAM_ALLOWED_USER_IDS="1"),
    "link": lambda phone: TelegramLink.objects.all().delete(),
}


@pytest.mark.parametrize("lost", LOSSES)
def test_whoever_has_lost_access_gets_nothing_queued_and_decides_nothing(phones, phone, lost):
    approval = pending(phone.user)
    asked = phone.news()[-1]
    pending(phone.user, title="Queued")
    assert collect(TelegramMessage.objects.last().bot_id) == {phone.id}
    LOSSES[lost](phone)
    assert phone.news() == []
    assert "Approved" not in phone.presses(asked, "Approve")
    phone.says("Change it", reply_to=asked)
    assert state_of(approval) == "pending"


def test_what_was_decided_elsewhere_meanwhile_is_not_sent(phone):
    approval = pending(phone.user)
    assert collect(TelegramMessage.objects.last().bot_id) == {phone.id}
    decide_approval(phone.user, approval.pk, approved=True)
    assert phone.news() == []


def test_a_rename_is_listed_with_both_names(phone):
    change = {"path": "b.py", "old_path": "a.py", "status": "renamed", "added": 1, "removed": 1}
    pending(phone.user, changes=[change])

    assert any(
        "renamed a.py \N{RIGHTWARDS ARROW} b.py (+1 -1)" in each.text for each in phone.news()
    )

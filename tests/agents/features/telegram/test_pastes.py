"""A text of over 4,096 characters, which an app sends as several messages."""

import pytest

from agents.faults import Fault
from agents.flow.table import Phase
from agents.models import Task
from tests.support.rows import a_task
from tests.support.telegram_server import Refused

FULL, TO_A_LINE = "Add " + "😀" * 2046, "b" * 2100


def texts():
    return list(Task.objects.order_by("pk").values_list("text", flat=True))


def test_its_parts_are_one_request_whatever_comes_between(phones, phone, telegram, target):
    other = phones.of("other")
    telegram.write(phone.id, FULL)
    telegram.write(other.id, "Add theirs")
    telegram.write(phone.id, TO_A_LINE)
    telegram.write(phone.id, "/usr is the end")
    telegram.write(phone.id, "Add more")
    phones.round(confirm=False)
    phones.round()
    assert texts() == [f"{FULL}{TO_A_LINE}\n/usr is the end", "Add theirs", "Add more"]


def test_a_late_part_is_waited_for_and_an_outage_meanwhile_loses_none(phone, telegram, target):
    def after_the_first_poll(action):
        telegram.calls.clear()
        telegram.intercept = lambda *call: telegram.calls.count("getUpdates") == 2 and action()

    def go_down():
        telegram.intercept = lambda *call: None
        raise Refused(502, "Bad Gateway")

    def send_the_rest():
        telegram.intercept = lambda *call: None
        telegram.write(phone.id, "end")

    after_the_first_poll(go_down)
    with pytest.raises(Fault):
        phone.says(FULL)
    after_the_first_poll(send_the_rest)
    assert len(phone.news()) == 1
    assert texts() == [f"{FULL}end"]


def test_a_command_or_a_later_message_is_no_part(phone, telegram, target):
    telegram.write(phone.id, FULL, date=1000)
    telegram.write(phone.id, FULL, date=1010)
    assert "Stopped" in phone.says("/stop", date=1010)
    assert texts() == [FULL, FULL]


def test_a_long_answer_is_one_answer_and_too_long_a_text_is_refused_once(phone, telegram, target):
    task = a_task(phone.user, Phase.WAITING_FOR_INPUT)
    telegram.write(phone.id, TO_A_LINE, reply_to=phone.news()[0])
    phone.says("end")
    assert task.notes.get().text == f"{TO_A_LINE}\nend"
    for _ in range(13):
        telegram.write(phone.id, "x" * 4096)
    assert phone.says("x").count("shorten it") == Task.objects.count() == 1

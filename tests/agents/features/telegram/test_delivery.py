"""When Telegram refuses, slows down or goes away."""

import asyncio
import logging
from contextlib import closing, suppress

import pytest
from asgiref.sync import async_to_sync, sync_to_async
from django.utils import timezone

from agents.engine.messaging import wake
from agents.faults import Fault
from agents.features.telegram import checks
from agents.features.telegram.bot import main as bot
from agents.features.telegram.bot import outbox
from agents.features.telegram.bot.client import connected
from agents.features.telegram.models import TelegramLink, TelegramMessage
from agents.features.telegram.queries import bot_address
from agents.flow.table import Phase
from agents.models import Approval
from tests.support.gates import pending
from tests.support.rows import a_task, move
from tests.support.telegram_server import TOKEN, Answered, Refused, error_page, too_many_requests

pytestmark = pytest.mark.slow


def refuse(telegram, refusal, when=lambda method, request: method.startswith("send")):
    def intercept(method, request):
        if when(method, request):
            raise refusal

    telegram.intercept = intercept


def recover(telegram):
    telegram.intercept = lambda method, request: None
    TelegramMessage.objects.update(due=timezone.now())


def test_a_rate_limited_chat_waits_as_long_as_it_is_told_and_holds_up_no_other(
    phones, phone, telegram
):
    other = phones.of("other")
    refuse(telegram, too_many_requests(300), lambda _, sent: sent.get("chat_id") == str(phone.id))
    for each in (phone, other):
        pending(each.user)
    assert [sent.chat for sent in phones.round()] == [other.id] * 2
    assert 240 < phones.pauses[phone.id] <= 300

    telegram.calls.clear()
    assert phone.says("/help") == ""
    assert not any(call.startswith("send") for call in telegram.calls)
    recover(telegram)
    diff, approval, helped = phone.news()
    assert diff.file and approval.buttons and "/logs" in helped.text


def test_after_an_outage_only_what_still_holds_is_sent(phones, phone, telegram):
    refuse(telegram, Refused(502, "Bad Gateway"))
    gone, _ = (a_task(phone.user, Phase.WAITING_FOR_INPUT) for _ in range(2))
    assert phone.news() == []
    move(gone, Phase.STOPPED)
    recover(telegram)
    assert [f"#{gone.pk} " in sent.text for sent in phone.news()] == [False]
    move(gone, Phase.WAITING_FOR_INPUT)
    assert [f"#{gone.pk} " in sent.text for sent in phone.news()] == [True]


@pytest.mark.parametrize(
    ("refusal", "seconds"),
    [(Refused(429, "retry after 90"), 90), (error_page(429), 5), (error_page(403), 1)],
)
def test_a_proxys_refusal_is_waited_out(phones, phone, telegram, caplog, refusal, seconds):
    refuse(telegram, refusal)
    phone.says("/help")
    message = TelegramMessage.objects.last()
    assert (message.due - message.created).total_seconds() >= seconds
    assert "Traceback" not in caplog.text
    recover(telegram)
    assert ["/logs" in sent.text for sent in phone.news()] == [True]


def test_no_button_is_taken_away_during_a_pause(phone, telegram):
    pending(phone.user)
    asked = phone.news()[-1]
    refuse(telegram, too_many_requests(300))
    phone.says("/help")
    phone.presses(asked, "Approve")
    assert "editMessageReplyMarkup" not in telegram.calls


@pytest.mark.parametrize("answer", [error_page(404), Refused(500, "No"), Answered(True)])
def test_a_server_that_cannot_take_buttons_away_holds_up_nothing(phone, telegram, answer):
    pending(phone.user)
    refuse(telegram, answer, lambda method, _: method.startswith("edit"))
    assert "Approved" in phone.presses(phone.news()[-1], "Approve")


@pytest.mark.parametrize("result", [True, {"message_id": 5}])
def test_a_message_that_was_taken_with_an_odd_receipt_is_sent_once(phone, telegram, result):
    refuse(telegram, Answered(result))
    telegram.calls.clear()
    phone.says("/help")
    recover(telegram)
    assert phone.news() == [] and telegram.calls.count("sendMessage") == 1


def test_an_update_that_the_library_cannot_read_holds_up_no_other(phone, telegram):
    telegram.write(999, "", sticker={"file_id": "newer than the library"})
    assert "/logs" in phone.says("/help")
    assert telegram.updates == []


def test_a_notice_that_cannot_be_worded_holds_up_no_other(phone):
    broken, sound = pending(phone.user, changes=[{}]), pending(phone.user, diff="")
    plain, asked = phone.news()
    assert f"#{broken.task_id} has news" in plain.text and not plain.buttons
    assert f"#{sound.task_id} needs approval" in asked.text
    assert phone.news() == []


def test_the_offset_outlasts_an_empty_poll_but_not_a_long_silence(phone, telegram, monkeypatch):
    offsets = []
    telegram.intercept = lambda method, request: offsets.append(request.get("offset"))
    after = str(telegram.write(phone.id, "/help")["update_id"] + 1)

    @async_to_sync
    async def poll():
        async with connected(bot_address()) as client:
            polling = bot.Bot(client)
            for _ in range(3):
                await polling.poll(0)
            monkeypatch.setattr(bot, "_OFFSET_SECONDS", -1)
            await polling.poll(0)

    poll()
    assert offsets[1:] == [None, after, after, None]


@pytest.mark.parametrize("failing", ["sendDocument", "send"])
def test_a_diff_is_given_up_only_if_text_gets_through(phone, telegram, failing):
    pending(phone.user)
    for _ in range(4):
        recover(telegram)
        refuse(telegram, error_page(504), lambda method, _: method.startswith(failing))
        phone.news()
    recover(telegram)
    phone.news()
    first, approval = telegram.sent[-2:]
    assert approval.buttons
    assert first.file if failing == "send" else "read it on its page" in first.text


def test_a_chat_that_blocked_the_bot_is_left_alone_until_it_writes(phones, phone, telegram):
    telegram.blocked_by.add(phone.id)
    pending(phone.user)
    assert phone.news() == [] and TelegramLink.objects.get().blocked
    telegram.calls.clear()
    phones.round()
    assert telegram.calls == ["getMe", "getUpdates"]
    assert "needs approval" in phone.says("/start")


@pytest.mark.parametrize("refused_by", ["telegram", "a proxy", "the bot"])
def test_a_diff_that_is_too_large_is_named_as_missing(phone, telegram, monkeypatch, refused_by):
    if refused_by == "telegram":
        telegram.largest_file = 10
    elif refused_by == "a proxy":
        refuse(telegram, error_page(413), lambda method, _: method == "sendDocument")
    else:
        monkeypatch.setattr(outbox, "LARGEST_FILE_BYTES", 10)
    pending(phone.user)
    instead, approval = phone.news()
    assert "read it on its page" in instead.text and approval.buttons


def test_a_refused_part_takes_its_buttons_along_and_lets_later_messages_by(phone, telegram):
    refuse(telegram, Refused(400, "Bad Request"), lambda _, sent: "Odd" in sent.get("text", ""))
    pending(phone.user, summary="Odd " + "x" * 5000, diff="")
    assert not any(sent.buttons for sent in phone.news())
    assert "/logs" in phone.says("/help")


def test_a_reply_counts_even_if_telegrams_receipt_for_the_question_was_lost(phone):
    task = a_task(phone.user, Phase.WAITING_FOR_INPUT, text="Add a < b")
    (asked,) = phone.news()
    TelegramMessage.objects.filter(task=task).update(state="pending", message_id=None)
    assert [sent.text for sent in phone.news()] == [asked.text]
    assert "Answered" in phone.says("Floats", reply_to=asked)


def test_a_press_counts_even_if_it_is_too_old_for_a_toast(phone, telegram):
    pending(phone.user)
    refuse(telegram, Refused(400, "query is too old"), lambda method, _: "answer" in method)
    assert "Approved" in phone.presses(phone.news()[-1], "Approve")
    assert Approval.objects.get().state == "approved"


def test_another_bot_asks_again(phones, phone, telegram):
    a_task(phone.user, Phase.WAITING_FOR_INPUT)
    assert len(phone.news()) == 1
    telegram.token = phones.environment["TELEGRAM_BOT_TOKEN"] = "7000002:another-bots-token"
    assert "Answered" in phone.says("Floats", reply_to=phone.news()[0])


def test_a_broken_list_of_ids_loses_no_command(phones, phone, telegram):
    phones.environment["TELEGRAM_ALLOWED_USER_IDS"] = f"{phone.id}, @name"
    with pytest.raises(Fault, match="@name"):
        phone.says("/status")
    phones.environment["TELEGRAM_ALLOWED_USER_IDS"] = str(phone.id)
    assert "no task yet" in phone.news()[0].text


def test_the_running_bot_outlasts_a_bad_token_and_a_second_poller(
    phones, phone, telegram, monkeypatch, caplog
):
    pauses = []
    real_pause = outbox.pause_after
    monkeypatch.setattr(outbox, "pause_after", lambda *why: pauses.append(real_pause(*why)) or 0.01)
    caplog.set_level(logging.DEBUG, "agents")
    phones.environment["TELEGRAM_BOT_TOKEN"] = "1:a-token-that-was-revoked"

    async def until(condition):
        async with asyncio.timeout(60):
            while not condition():
                await asyncio.sleep(0.01)

    @async_to_sync
    async def live():
        running = asyncio.create_task(bot.run())
        await until(lambda: len(pauses) >= 6)
        telegram.webhook = "https://elsewhere.example/"
        phones.environment["TELEGRAM_BOT_TOKEN"] = TOKEN
        await until(lambda: "Another program" in caplog.text)
        telegram.webhook = ""
        task = await sync_to_async(a_task)(phone.user, Phase.FAILED)
        wake.wake(wake.EVENTS, task.pk)  # No transaction of a test is ever committed.
        await until(lambda: "has failed" in phone.last.text)
        telegram.write(phone.id, "/help")
        await until(lambda: "/logs" in phone.last.text)
        running.cancel()
        with suppress(asyncio.CancelledError):
            await running

    live()
    assert pauses[:6] == [1, 2, 5, 15, 30, 30]
    assert caplog.text.count("refuses TELEGRAM_BOT_TOKEN") == 1
    assert "revoked" not in caplog.text and TOKEN not in caplog.text
    assert {"task", "status", "logs", "stop"} <= set(telegram.menu)


def test_the_doctor_names_each_problem_and_contacts_nothing_when_it_is_off(phones, telegram):
    def finding():
        ((_, check),) = checks.checks()
        try:
            return check()
        except Fault as fault:
            return f"PROBLEM {fault}"

    assert "hears nobody" in finding()
    phones.unlinked()
    assert "is not running" in finding()
    with closing(wake.Listener(checks.RUNNING)):
        assert finding() == "@stand_in_bot is running. Allowed ids: 1, linked: 0"
        for answer in (error_page(404), Answered(True)):
            refuse(telegram, answer, lambda method, _: method == "getWebhookInfo")
            assert "is running" in finding()
    refuse(telegram, error_page(404), lambda *call: True)
    assert "check TELEGRAM_BOT_TOKEN and TELEGRAM_API_URL" in finding()
    recover(telegram)
    telegram.webhook = "https://elsewhere.example/"
    assert "has a webhook" in finding()
    refuse(telegram, Refused(500, f"No way to /bot{TOKEN}"), lambda *call: True)
    assert "does not answer (No way to /bot[secret]" in finding()
    telegram.token = "1:other"
    assert "refuses TELEGRAM_BOT_TOKEN" in finding()
    assert "getUpdates" not in telegram.calls

    telegram.calls.clear()
    phones.environment["TELEGRAM_BOT_TOKEN"] = " "
    assert list(checks.checks()) == telegram.calls == []

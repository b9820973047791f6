import re
from datetime import timedelta

from django.test import Client
from django.utils import timezone

from agents.accounts.actions.tokens import issue_token
from agents.accounts.models import Attempt
from agents.features.telegram.actions import issue_link_code
from agents.features.telegram.models import TelegramBot, TelegramCode, TelegramLink, TelegramReceipt
from agents.models import AuditRecord, Role, Task
from tests.agents.web.pages import client_of, send, signed_in, words
from tests.support.rows import a_user

PAGE = "/account/telegram/"


def test_the_pages_code_links_one_account_once(phones):
    TelegramBot.objects.create(id=1, username="stand_in_bot")
    client, phone, other = client_of(Role.DEVELOPER), phones.unlinked(), phones.unlinked()
    assert f"{PAGE} and send it here" in phone.says("/task Add subtract")
    page = client.post(PAGE).text
    code = re.search(r'id="shown-once">(.*?)<', page)[1]
    assert f"https://t.me/stand_in_bot?start={code}" in page
    assert code not in client.get(PAGE).text

    assert "acts as developer" in phone.says(f" {code.lower().replace('-', ' ')}\n")
    assert "wrong, used or expired" in other.says(f"/link {code}")
    assert f"@person{phone.id}" in words(client.get(PAGE))
    assert AuditRecord.objects.get(action="Linked Telegram").user == client.user
    assert not Task.objects.exists()


def test_a_code_ends_with_time_with_the_next_code_and_with_its_user(phones):
    user, phone = a_user("developer"), phones.unlinked()
    replaced, expired = issue_link_code(user).code, issue_link_code(user).code
    assert "wrong" in phone.says(replaced)
    TelegramCode.objects.update(expires=timezone.now())
    assert "wrong" in phone.says(expired)
    code = issue_link_code(user).code
    user.is_active = False
    user.save()
    assert "wrong" in phone.says(code)
    assert not TelegramLink.objects.exists()


def test_after_five_wrong_codes_even_the_right_one_must_wait(phones):
    code, phone = issue_link_code(a_user("developer")).code, phones.unlinked()
    for _ in range(5):
        assert "wrong" in phone.says("/link AAAA-AAAA-AAAA")
    assert "Too many attempts" in phone.says(code)
    Attempt.objects.update(time=timezone.now() - timedelta(minutes=15))
    assert "Linked" in phone.says(code)


def test_another_users_code_does_not_move_a_linked_chat(phone):
    assert "/unlink first" in phone.says(f"/start {issue_link_code(a_user('other')).code}")
    assert TelegramLink.objects.get().user == phone.user
    assert "Unlinked from developer" in phone.says("/unlink")
    assert "linked to no user" in phone.says("/status")


def test_an_id_that_is_not_listed_is_not_heard_even_with_a_code(phones, telegram, caplog):
    code = issue_link_code(a_user("developer")).code
    for listed in ("", "98, 990"):
        phones.environment["TELEGRAM_ALLOWED_USER_IDS"] = listed
        telegram.write(99, f"/start {code}")
        assert phones.round() == []
    assert not TelegramLink.objects.exists() and not TelegramReceipt.objects.exists()
    assert caplog.text.count("Ignoring Telegram user 99:") == 1


def test_an_admin_sees_and_removes_links_and_others_see_only_their_own(phones, phone):
    link, admin = TelegramLink.objects.get(), client_of(Role.ADMIN)
    assert link.name not in client_of(Role.MAINTAINER).get(PAGE).text
    assert f"{link.name} as developer" in words(admin.get(PAGE))
    phones.environment["TELEGRAM_ALLOWED_USER_IDS"] = "@name"
    assert "Not on the allowed list" in words(admin.get(PAGE))
    assert "has '@name'" in words(admin.get(PAGE))

    send(signed_in(phone.user), f"{PAGE}{link.pk}/change/", PAGE, only_own_tasks="on")
    assert TelegramLink.objects.get().only_own_tasks
    admin.post("/admin/agents/telegramlink/", {"action": "unlink", "_selected_action": link.pk})
    assert not TelegramLink.objects.exists()
    assert AuditRecord.objects.get(action="Unlinked Telegram").user == admin.user


def test_the_api_links_and_unlinks_but_not_beyond_a_tokens_life(phones):
    user, phone = a_user("developer"), phones.unlinked()
    lasting, brief = (
        Client(headers={"Authorization": f"Token {issue_token(user, by=user, **how)[1]}"})
        for how in ({}, {"expires_days": 1})
    )
    assert brief.post("/api/v1/telegram/code/").status_code == 403
    phone.says(lasting.post("/api/v1/telegram/code/").json()["code"])
    assert lasting.post("/api/v1/telegram/code/").status_code == 409
    (link,) = lasting.get("/api/v1/telegram/links/").json()["results"]
    assert (link["user"], link["telegram_id"]) == ("developer", phone.id)
    assert lasting.delete(f"/api/v1/telegram/links/{link['id']}/").status_code == 204
    assert "linked to no user" in phone.says("/status")


def test_with_no_bot_the_page_says_what_to_set(phones):
    phones.environment.clear()
    page = words(client_of(Role.VIEWER).get(PAGE))
    assert "TELEGRAM_BOT_TOKEN" in page and "Get a code" not in page

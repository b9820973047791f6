import hmac
from datetime import timedelta

import pytest
from django.utils import timezone

from agents.engine.messaging import wake
from agents.engine.workers.job_launcher import JobLauncher
from agents.features.notifications import jobs as outbox
from agents.features.notifications import sending
from agents.features.notifications.actions import (
    add_webhook,
    change_channel,
    send_test,
    turn_on_email,
)
from agents.features.notifications.jobs import empty_outbox, next_due, notice_waits
from agents.features.notifications.models import Channel, Delivery
from agents.flow.table import Phase
from agents.models import Membership, Role
from tests.support.receivers import MailReceiver, WebhookReceiver
from tests.support.rows import a_repository, a_task, a_user, move

GATE = Phase.WAITING_FOR_APPROVAL


@pytest.fixture
def admin(db):
    return a_user("admin", Role.ADMIN)


@pytest.fixture
def hook():
    with WebhookReceiver() as receiver:
        yield receiver


@pytest.fixture
def mail(settings):
    with MailReceiver() as receiver:
        settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
        settings.EMAIL_ENABLED = True
        settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", receiver.port
        yield receiver


def later():
    Delivery.objects.update(due=timezone.now())
    empty_outbox()


def told(mail):
    empty_outbox()
    names = sorted(message["To"].split("@")[0] for message in mail.received)
    mail.received.clear()
    return names


def test_a_webhook_gets_one_signed_message_in_which_task_text_is_inert(admin, hook, settings):
    _, secret = add_webhook(admin, hook.url)
    task = a_task(admin, GATE, f"Fix <!channel> & @here {settings.SECRET_KEY}")
    empty_outbox()
    later()

    [post] = hook.received
    heading, title, *_ = post.json["text"].split("\n")
    assert heading == f"<{settings.PUBLIC_URL}/tasks/{task.pk}/|Task #{task.pk} needs approval>"
    assert title == "Fix &lt;!channel&gt; &amp; @\u200bhere [secret]"
    assert post.json["event"]["approval_id"] == task.approvals.get().pk
    signed = post.headers["X-Daedalus-Timestamp"].encode() + b"." + post.body
    expected = hmac.new(secret.encode(), signed, "sha256").hexdigest()
    assert post.headers["X-Daedalus-Signature"] == f"v1={expected}"
    assert (post.path, post.headers["Host"]) == ("/hook/private-part", f"127.0.0.1:{hook.port}")
    assert next_due() is None


def test_only_those_who_can_act_get_mail(admin, mail):
    submitter, maintainer = a_user("submitter"), a_user("maintainer", Role.MAINTAINER)
    gone = a_user("gone", Role.MAINTAINER)
    for user in (submitter, maintainer, gone, a_user("other"), a_user("viewer", Role.VIEWER)):
        turn_on_email(user)
    turn_on_email(admin, only_own_tasks=True)
    gone.is_active = False
    gone.save()

    a_task(submitter, Phase.WAITING_FOR_INPUT, "Añadir\r\nBcc: x@example.com")
    empty_outbox()
    message = mail.received[0]
    assert message["Subject"].endswith("needs an answer: Añadir")
    assert "Which type?" in message.get_content()
    assert told(mail) == ["maintainer", "submitter"]


def test_each_new_wait_is_told_if_the_channel_asks_for_its_kind(admin, mail):
    before = a_task(admin, GATE)
    channel = turn_on_email(admin)
    assert told(mail) == []
    move(move(before, Phase.CODING), GATE)
    assert told(mail) == ["admin"]
    change_channel(admin, channel.pk, ["approval"])
    move(before, Phase.FAILED)
    assert told(mail) == []


def test_a_repositorys_webhook_hears_of_that_repository_alone(admin, hook):
    add_webhook(admin, f"{hook.url}/calc", repository=a_repository())
    add_webhook(admin, f"{hook.url}/all", for_installation=True)
    a_task(admin, Phase.FAILED), a_task(admin, Phase.FAILED, repo="other")
    empty_outbox()
    assert sorted(post.path.split("/")[-1] for post in hook.received) == ["all", "all", "calc"]


def test_nothing_is_sent_once_it_is_decided_or_the_right_is_lost(db, mail):
    user = a_user("submitter")
    turn_on_email(user)
    decided, _ = a_task(user, GATE), a_task(user, GATE, repo="other")
    notice_waits()
    move(decided, Phase.COMMITTING)
    Membership.objects.create(user=user, repository=a_repository("other"), role=Role.VIEWER)
    assert told(mail) == []
    assert [each.state for each in Delivery.objects.all()] == ["dropped", "dropped"]


def test_a_receiver_in_trouble_is_tried_later_and_holds_up_no_other(admin, hook, mail):
    hook.replies = [(429, {"Retry-After": "120"}), (503, {})]
    add_webhook(admin, hook.url)
    turn_on_email(admin)
    a_task(admin, GATE), a_task(admin, GATE)
    assert (told(mail), len(hook.received)) == (["admin", "admin"], 1)
    assert next_due() > timezone.now() + timedelta(seconds=100)
    later()
    later()
    assert {each.state for each in Delivery.objects.all()} == {"sent"}
    assert len({post.json["event"]["id"] for post in hook.received}) == 2


def test_retries_end(admin, hook):
    hook.replies = [(500, {})] * 20
    add_webhook(admin, hook.url)
    a_task(admin, GATE)
    for _ in range(10):
        later()
    assert (len(hook.received), Delivery.objects.get().state) == (8, "failed")


def test_a_sender_that_dies_loses_nothing_and_repeats_only_that_message(admin, hook, monkeypatch):
    def die_after_the_second(delivery):
        sending.send(delivery)
        if len(hook.received) == 2:
            raise SystemExit

    monkeypatch.setattr(outbox, "send", die_after_the_second)
    add_webhook(admin, hook.url)
    first, second, third = (a_task(admin, GATE).pk for _ in range(3))
    with pytest.raises(SystemExit):
        empty_outbox()
    empty_outbox()
    later()
    assert [post.json["event"]["task_id"] for post in hook.received] == [
        first,
        second,
        third,
        second,
    ]


def test_a_redirect_is_not_followed_and_a_slow_reply_is_cut_off(admin, hook, monkeypatch, caplog):
    channel, _ = add_webhook(admin, hook.url)
    hook.replies = [(307, {"Location": f"{hook.url}/elsewhere"}), (404, {}), None]
    for problem, seconds in (("redirects", 10), ("answered 404", 10), ("did not answer", 0.5)):
        monkeypatch.setattr(sending, "WEBHOOK_SECONDS", seconds)
        send_test(admin, channel.pk)
        empty_outbox()
        assert problem in Delivery.objects.filter(state="failed").first().problem
    assert not any("elsewhere" in post.path for post in hook.received)
    assert "private-part" not in caplog.text


def test_a_name_that_leads_into_the_servers_network_works_only_for_an_admin(admin, hook):
    developer = a_user("developer")
    channel, _ = add_webhook(developer, f"https://localhost:{hook.port}/")
    refused = send_test(developer, channel.pk)
    send_test(admin, add_webhook(admin, f"http://localhost:{hook.port}/")[0].pk)
    empty_outbox()
    refused.refresh_from_db()
    assert "only an admin's webhook" in refused.problem
    assert [post.headers["Host"] for post in hook.received] == [f"localhost:{hook.port}"]


def test_the_certificate_must_be_trusted_and_made_out_to_the_name(admin, tmp_path, monkeypatch):
    def outcome(host):
        delivery = send_test(admin, add_webhook(admin, f"https://{host}:{hook.port}/")[0].pk)
        empty_outbox()
        return Delivery.objects.get(pk=delivery.pk).state

    with WebhookReceiver().encrypt(tmp_path / "own.pem") as hook:
        assert outcome("localhost") == "failed"
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "own.pem"))
        assert (outcome("127.0.0.1"), outcome("localhost")) == ("failed", "sent")


def test_a_refused_mail_address_and_a_replaced_secret_key_are_explained(
    admin, hook, mail, settings
):
    mail.answer_to_recipient = b"550 No such user"
    turn_on_email(admin), add_webhook(admin, hook.url)
    settings.SECRET_KEY = "another key"
    a_task(admin, GATE)
    empty_outbox()
    assert {each.problem for each in Delivery.objects.filter(state="failed")} == {
        "The mail server refused your address.",
        "The server's secret key has changed: add the webhook anew.",
    }
    assert "private-part" not in str(Channel.objects.values())


def test_an_idle_pool_asks_nothing_until_a_task_changes(admin, hook, django_assert_num_queries):
    add_webhook(admin, hook.url)
    launcher = JobLauncher(empty_outbox, next_due)
    launcher.start_if_due()
    with django_assert_num_queries(0):
        launcher.start_if_due()
    wake.wake(wake.EVENTS, a_task(admin, GATE).pk)
    launcher.start_if_due()
    launcher.close()
    assert len(hook.received) == 1


@pytest.mark.parametrize("moment", ["_claim", "_deliver"])
def test_two_pools_at_once_send_a_message_once(admin, hook, monkeypatch, moment):
    add_webhook(admin, hook.url)
    a_task(admin, GATE)
    go_on = getattr(outbox, moment)

    def let_another_pool_in(delivery):
        monkeypatch.setattr(outbox, moment, go_on)
        empty_outbox()
        return go_on(delivery)

    monkeypatch.setattr(outbox, moment, let_another_pool_in)
    empty_outbox()

    assert len(hook.received) == 1

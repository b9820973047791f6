"""Nothing here sends: no outbox is emptied."""

import re

import pytest
from django.contrib.sessions.models import Session
from django.db import connection
from django.test.utils import CaptureQueriesContext

from agents.features.notifications.actions import MOST_WEBHOOKS, add_webhook, send_test
from agents.features.notifications.models import Channel, Delivery
from agents.models import AuditRecord, Membership, Role
from tests.agents.web.pages import client_of, send, words
from tests.support.rows import a_repository

pytestmark = pytest.mark.django_db

PAGE, API = "/notifications/", "/api/v1/notification-channels/"
URL = "https://localhost/private-part"


def add(client, url=URL, **fields):
    return client.post(PAGE, {"url": url, "needs": ["approval"], **fields})


def test_the_signing_secret_is_shown_once_and_the_address_never():
    client = client_of(Role.DEVELOPER)
    page = add(client, f" {URL}\n")
    secret = re.search(r'id="signing-secret"[^>]*>(\w+)<', page.text)[1]
    assert Channel.objects.get().unseal() == (URL, secret)
    assert "private-part" not in page.text
    stored = [*Channel.objects.values(), *AuditRecord.objects.values()]
    stored += [session.get_decoded() for session in Session.objects.all()]
    for text in (client.get(PAGE).text, client.get(API).text, str(stored)):
        assert "localhost" in text and "private-part" not in text and secret not in text


def test_a_refused_address_is_explained_and_stays_in_the_box():
    page = add(client_of(Role.DEVELOPER), "https://127.0.0.1/x")
    assert page.status_code == 400
    assert "only an admin's webhook" in words(page)
    assert 'value="https://127.0.0.1/x"' in page.text


@pytest.mark.parametrize(
    ("role", "statuses"),
    [
        (Role.NONE, [404, 403]),
        (Role.DEVELOPER, [403, 403]),
        (Role.MAINTAINER, [200, 403]),
        (Role.ADMIN, [200, 200]),
    ],
)
def test_a_repositorys_webhook_needs_a_maintainer_and_the_installations_an_admin(role, statuses):
    client = client_of(role)
    assert [add(client, owner=o).status_code for o in (a_repository().pk, "all")] == statuses
    assert Channel.objects.count() == statuses.count(200)


def test_a_channel_is_hidden_from_all_who_do_not_look_after_it():
    maintainer, admin = client_of(Role.MAINTAINER), client_of(Role.ADMIN)
    own, _ = add_webhook(maintainer.user, URL)
    shared, _ = add_webhook(maintainer.user, URL, repository=a_repository())
    Membership.objects.create(user=maintainer.user, repository=a_repository(), role=Role.DEVELOPER)
    for client, hidden in ((admin, own), (maintainer, shared)):
        assert client.delete(f"{API}{hidden.pk}/").status_code == 404
        for deed in ("change", "test", "remove"):
            page = send(client, f"{PAGE}{hidden.pk}/{deed}/", PAGE, needs="failure")
            assert "There is no notification channel" in words(page)
    assert (Channel.objects.count(), Delivery.objects.count()) == (2, 0)


def test_email_is_turned_on_chosen_tested_and_turned_off(settings):
    client = client_of(Role.DEVELOPER)
    assert "This server sends no e-mail" in words(client.get(PAGE))
    settings.EMAIL_ENABLED = True
    assert "no e-mail address" in words(send(client, f"{PAGE}email/", PAGE))
    client.user.email = "developer@example.com"
    client.user.save()
    send(client, f"{PAGE}email/", PAGE)
    its = f"{PAGE}{Channel.objects.get().pk}"
    assert "Choose at least one" in words(send(client, f"{its}/change/", PAGE))
    send(client, f"{its}/change/", PAGE, needs="question", only_own_tasks="on")
    assert Channel.objects.values_list("needs", "only_own_tasks").get() == (["question"], True)
    for _ in range(2):
        assert "Waiting for a worker" in words(send(client, f"{its}/test/", PAGE))
    assert Delivery.objects.count() == 1
    assert "Turn on e-mail" in words(send(client, f"{its}/remove/", PAGE))


def test_the_api_does_what_the_page_does():
    client = client_of(Role.MAINTAINER)

    def call(method, path, **body):
        return getattr(client, method)(path, body, content_type="application/json")

    assert call("post", API).status_code == 400
    added = call("post", API, url=URL, repository=a_repository().pk).json()
    assert Channel.objects.get(user=None).unseal() == (URL, added["signing_secret"])
    its = f"{API}{added['id']}/"
    assert call("patch", its, needs=["failure"]).json()["needs"] == ["failure"]
    assert call("post", f"{its}test/").status_code == 202
    assert client.get(its).json()["last_delivery"]["state"] == "pending"
    assert (client.delete(its).status_code, Channel.objects.count()) == (204, 0)


def test_webhooks_are_limited_and_their_lists_make_a_fixed_number_of_queries():
    client = client_of(Role.ADMIN)

    def queries_with(more):
        for _ in range(more):
            send_test(client.user, add_webhook(client.user, URL)[0].pk)
        with CaptureQueriesContext(connection) as made:
            for path in (PAGE, API, "/admin/agents/delivery/"):
                assert client.get(path).status_code == 200
        return len(made)

    assert queries_with(1) == queries_with(MOST_WEBHOOKS - 1)
    assert "remove one first" in words(add(client))

from io import StringIO

import pytest
from django.contrib.auth.models import User
from django.core.management import call_command
from django.test import Client

from agents.accounts.actions.passwords import make_reset_link
from agents.accounts.actions.users import add_user, change_access
from agents.models import Role
from tests.agents.accounts.ways_in import api_of, audited, call, is_signed_in, link_in, sign_in
from tests.agents.web.pages import signed_in, words
from tests.support.server import PASSWORD

NEW = "another long password"


def change(client, current=PASSWORD, new=NEW):
    return client.post("/account/password/", {"current_password": current, "new_password": new})


def test_changing_the_password_keeps_this_browser_and_signs_out_the_others(developer):
    here, elsewhere = signed_in(developer), signed_in(developer)

    change(here)

    assert (is_signed_in(here), is_signed_in(elsewhere)) == (True, False)
    assert sign_in("developer", NEW).status_code == 302
    assert ("developer", "Changed a password") in audited()


def test_a_change_needs_the_current_password_and_a_good_new_one(developer):
    client = signed_in(developer)
    assert "too common" in words(change(client, new="password"))
    assert "not your current password" in words(change(client, current="wrong"))
    assert [change(client, current="wrong").status_code for _ in range(5)][-1] == 429
    assert sign_in("developer").status_code == 302


def test_a_mailed_link_ignores_the_host_header_and_works_once(developer, outbox, client):
    elsewhere = signed_in(developer)
    client.post("/reset/", {"email": "Developer@Example.com"}, HTTP_HOST="localhost:1")
    [mail] = outbox
    assert mail.to == ["developer@example.com"]
    link = link_in(mail.body)

    assert "too short" in words(client.post(link, {"new_password": "short"}))
    client.post(link, {"new_password": NEW})

    assert (is_signed_in(client), is_signed_in(elsewhere)) == (True, False)
    assert Client().post(link, {"new_password": "yet another password"}).status_code == 404
    assert sign_in("developer", NEW).status_code == 302


def test_the_page_does_not_tell_who_has_an_account(developer, outbox, client):
    add_user("single", Role.VIEWER, None, email="single@example.com")

    def answer(name):
        return words(client.post("/reset/", {"email": f"{name}@example.com"})).replace(name, "")

    assert answer("developer") == answer("nobody") == answer("single")
    assert len(outbox) == 1


def test_an_inbox_cannot_be_flooded(developer, outbox, client):
    for number in range(7):
        last = client.post("/reset/", {"email": developer.email}, REMOTE_ADDR=f"192.0.2.{number}")
    assert (last.status_code, len(outbox)) == (429, 5)


def test_a_user_who_is_added_with_no_password_gets_one_by_the_command_that_is_named(admin, client):
    added, printed = StringIO(), StringIO()
    call_command("user", "add", "newcomer", stdout=added)
    _, *arguments = added.getvalue().split("'")[1].split()
    call_command(*arguments, stdout=printed)

    assert "For the account newcomer" in words(client.get(link_in(printed.getvalue())))


def test_without_e_mail_an_admin_makes_the_link_in_a_page_the_api_or_a_shell(
    admin, developer, client
):
    assert "ask an admin for a reset link" in words(client.get("/reset/"))
    printed = StringIO()
    call_command("user", "reset", "developer", stdout=printed)
    page = signed_in(admin).post(f"/people/{developer.pk}/reset-link/")
    reply = call(api_of(admin), "post", f"users/{developer.pk}/reset-link/")

    for text in (printed.getvalue(), page.text, reply.json()["link"]):
        assert "For the account developer" in words(client.get(link_in(text)))
    assert ("admin", "Made a password reset link") in audited()


def test_a_maintainer_makes_no_reset_link(admin):
    maintainer = add_user("maintainer", Role.MAINTAINER, None)
    assert signed_in(maintainer).post(f"/people/{admin.pk}/reset-link/").status_code == 404
    assert call(api_of(maintainer), "post", f"users/{admin.pk}/reset-link/").status_code == 404


def test_a_link_is_for_one_active_user_and_a_limited_time(admin, developer, client, settings):
    link = link_in(make_reset_link(developer, by=admin))
    assert client.get(link.replace(f"/{developer.pk}-", f"/{admin.pk}-")).status_code == 404
    settings.PASSWORD_RESET_TIMEOUT = -1
    assert client.get(link).status_code == 404
    settings.PASSWORD_RESET_TIMEOUT = 60
    assert client.get(link).status_code == 200
    change_access(admin, developer.pk, is_active=False)
    assert client.get(link).status_code == 404


@pytest.mark.parametrize("code", ["x", "1", "1-", "1-%00-é", "²-a-b", "9" * 30 + "-a-b"])
def test_a_mangled_link_gets_a_sentence(admin, client, code):
    assert "ask for another" in words(client.get(f"/reset/{code}/"))


def test_the_name_changes_freely_but_the_address_takes_the_password(developer):
    client = signed_in(developer)
    client.post("/account/", {"first_name": "Dev", "email": developer.email})
    assert "takes your current password" in words(
        client.post("/account/", {"email": "a@b.example"})
    )
    assert call(api_of(developer), "patch", "account/", email="a@b.example").status_code == 400
    assert call(api_of(developer), "patch", "account/", last_name="<x>").status_code == 400
    assert User.objects.values_list("first_name", "email").get() == ("Dev", developer.email)

    reply = call(api_of(developer), "patch", "account/", email="a@b.example", password=PASSWORD)
    assert (reply.json()["email"], reply.json()["role"]) == ("a@b.example", "developer")


@pytest.mark.parametrize("by_token", [True, False])
def test_the_api_changes_a_password_and_its_caller_stays_in(developer, by_token):
    api = api_of(developer) if by_token else signed_in(developer)
    reply = call(api, "post", "account/password/", current_password=PASSWORD, new_password=NEW)
    assert (reply.status_code, api.get("/api/v1/account/").status_code) == (204, 200)
    assert sign_in("developer", NEW).status_code == 302

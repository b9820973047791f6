import pytest
from django.db.models import F
from django.test import Client

from agents.accounts.actions.throttling import (
    PER_ADDRESS,
    PER_CLIENT_AND_NAME,
    PER_NAME,
    WINDOW,
    Caller,
    count_attempt,
    sign_in_limits,
)
from agents.accounts.models import Attempt
from tests.agents.accounts.ways_in import is_signed_in, sign_in, whole_database
from tests.agents.web.pages import words


def guess(name, times, **request):
    return [sign_in(name, "a wrong guess", **request).status_code for _ in range(times)]


@pytest.mark.parametrize("path", ["/login/", "/admin/login/"])
def test_after_five_wrong_passwords_even_the_right_one_must_wait(admin, path):
    assert guess("admin", 3) + guess(" ADMIN", 2, path="/admin/login/") == [200] * 5

    refused = sign_in("admin", path=path)

    assert refused.status_code == 429
    assert "try again in 15 minutes" in words(refused)


def test_the_wait_ends_by_itself_however_often_someone_tries_meanwhile(admin):
    guess("admin", PER_CLIENT_AND_NAME)
    Attempt.objects.update(time=F("time") - WINDOW / 2)
    assert set(guess("admin", 6)) == {429}
    Attempt.objects.update(time=F("time") - WINDOW / 2)

    assert sign_in("admin").status_code == 302


def test_a_stranger_locks_out_only_their_own_address(admin):
    guess("admin", 6, REMOTE_ADDR="192.0.2.1")
    assert sign_in("admin", REMOTE_ADDR="192.0.2.2").status_code == 302


def test_guesses_from_many_addresses_stop_but_spare_a_browser_that_the_user_has_used(
    admin, developer
):
    own, colleagues = Client(), Client()
    sign_in("admin", client=own)
    own.post("/logout/")
    sign_in("developer", client=colleagues)
    for number in range(PER_NAME):
        guess("admin", 1, REMOTE_ADDR=f"192.0.2.{number}")

    assert sign_in("admin", REMOTE_ADDR="198.51.100.1").status_code == 429
    assert sign_in("admin", client=colleagues).status_code == 429
    assert sign_in("admin", client=own).status_code == 302


def test_one_ipv6_network_cannot_try_every_name(admin):
    for number in range(PER_ADDRESS):
        count_attempt(sign_in_limits(Caller(f"2001:db8::{number}"), f"name{number}"))
    assert sign_in("admin", REMOTE_ADDR="2001:db8::ffff").status_code == 429


def test_a_client_cannot_choose_its_address_with_a_header(admin):
    for number in range(PER_CLIENT_AND_NAME):
        guess("admin", 1, HTTP_X_FORWARDED_FOR=f"192.0.2.{number}")
    assert sign_in("admin", HTTP_X_FORWARDED_FOR="192.0.2.99").status_code == 429


def test_signing_in_clears_ones_own_mistakes(admin):
    for _ in range(2):
        guess("admin", PER_CLIENT_AND_NAME - 1)
        assert sign_in("admin").status_code == 302


def test_a_password_typed_as_the_name_is_not_stored(admin):
    guess("typed-in-the-wrong-field", 1)
    assert "typed-in-the-wrong-field" not in whole_database()


def test_a_deactivated_user_stays_out(developer, client):
    developer.is_active = False
    developer.save()
    assert "do not match" in words(sign_in("developer", client=client))
    assert not is_signed_in(client)


@pytest.mark.parametrize(
    ("wanted", "reached"),
    [("/account/", "/account/"), ("//other.example/", "/"), ("https://other.example/", "/")],
)
def test_signing_in_leads_only_to_our_own_pages(admin, wanted, reached):
    assert sign_in("admin", path=f"/login/?next={wanted}")["Location"] == reached


def test_signing_in_needs_the_form_of_our_own_page(admin):
    assert sign_in("admin", client=Client(enforce_csrf_checks=True)).status_code == 403


def test_a_developer_is_told_why_the_admin_is_closed(developer, client):
    client.force_login(developer)
    assert "The admin is for maintainers" in words(client.get("/admin/", follow=True))

import httpx
import pytest
from django.contrib.auth import get_user
from django.contrib.auth.models import User
from django.test import Client

from agents.accounts.actions.users import add_user, change_access
from agents.models import Role
from agents.queries.access import role_in
from tests.agents.accounts.ways_in import api_of, call, is_signed_in, link_in
from tests.agents.web.pages import signed_in, words
from tests.support.identity_provider import IdentityProvider, new_key

VERIFIED = {"email": "Developer@example.com", "email_verified": True}


@pytest.fixture
def provider(admin, settings):
    with IdentityProvider() as running:
        for name, value in running.environment().items():
            setattr(settings, name, value)
        yield running


def way_back(client, **form):
    leaving = client.post("/sso/", form)["Refresh"].partition("url=")[2]
    return link_in(httpx.get(leaving, verify=False, trust_env=False).headers["Location"])


def sign_on(client, **form):
    return client.get(way_back(client, **form))


def who_signs_on():
    client = Client()
    sign_on(client)
    return get_user(client).username


def test_a_newcomer_gets_an_account_with_no_role_and_keeps_it(provider, client):
    provider.claims |= VERIFIED | {"given_name": "New", "family_name": "Comer"}

    assert sign_on(client, next="/account/")["Location"] == "/account/"

    user = get_user(client)
    assert (user.get_full_name(), user.email) == ("New Comer", VERIFIED["email"])
    assert (role_in(user, None), user.has_usable_password()) == (Role.NONE, False)
    provider.claims |= {"preferred_username": "renamed", "email": "moved@example.com"}
    assert who_signs_on() == "newcomer"


def test_a_newcomer_gets_the_configured_role(provider, settings):
    settings.OIDC_DEFAULT_ROLE = "viewer"
    assert role_in(User.objects.get(username=who_signs_on()), None) == Role.VIEWER


@pytest.mark.parametrize(
    "claims",
    [
        *({"nonce": "another"}, {"nonce": None}, {"iss": "https://other.example"}),
        *({"aud": "another"}, {"aud": "another", "azp": "daedalus"}, {"exp": 1}, {"sub": ""}),
    ],
    ids=str,
)
def test_a_token_that_is_not_for_this_sign_in_is_refused(provider, client, claims):
    provider.claims |= claims
    assert sign_on(client).status_code == 400
    assert (is_signed_in(client), User.objects.count()) == (False, 1)


@pytest.mark.parametrize("key", [new_key(), None], ids=["another key", "unsigned"])
def test_a_token_that_the_provider_did_not_sign_is_refused(provider, client, key):
    provider.signing_key = key
    assert sign_on(client).status_code == 400
    assert not is_signed_in(client)


def test_the_way_back_works_once_and_only_in_the_browser_that_set_out(provider, client):
    back = way_back(client)
    assert Client().get(back).status_code == 400
    assert [client.get(back).status_code for _ in range(2)] == [302, 400]


@pytest.mark.parametrize("verified", [False, None, "false"])
def test_neither_a_name_nor_an_unverified_address_takes_an_account_over(provider, verified):
    add_user("developer", Role.DEVELOPER, None, email="developer@example.com")
    provider.claims |= VERIFIED | {"email_verified": verified, "preferred_username": "Developer"}

    assert who_signs_on() == "Developer-2"
    assert User.objects.get(username="Developer-2").email == ""


def test_a_verified_address_opens_the_account_that_an_admin_prepared_for_one_subject(provider):
    add_user("prepared", Role.DEVELOPER, None, email="developer@example.com")
    provider.userinfo = VERIFIED
    assert who_signs_on() == "prepared"
    provider.claims["sub"] = "2"
    assert sign_on(Client()).status_code == 409


def test_an_account_with_a_password_is_connected_only_from_inside(provider, admin, developer):
    provider.claims |= VERIFIED
    assert "sign in with its password" in words(sign_on(Client()))

    sign_on(signed_in(developer), connect="1")

    assert who_signs_on() == "developer"
    assert sign_on(signed_in(admin), connect="1").status_code == 409
    call(api_of(admin), "post", f"users/{developer.pk}/disconnect-sso/")
    assert who_signs_on() == ""


def test_a_deactivated_user_stays_out(provider, admin, client):
    change_access(admin, User.objects.get(username=who_signs_on()).pk, is_active=False)
    assert sign_on(client).status_code == 403
    assert (is_signed_in(client), User.objects.count()) == (False, 2)


def test_nobody_signs_on_before_the_first_admin_exists(provider, admin, client):
    admin.delete()
    assert "no admin yet" in words(sign_on(client))


def test_a_wrong_issuer_or_secret_gets_a_sentence(provider, client, settings):
    settings.OIDC_CLIENT_SECRET = "wrong"
    assert "did not succeed" in words(sign_on(client))
    settings.OIDC_ISSUER += "/elsewhere"
    assert "check OIDC_ISSUER" in words(client.post("/sso/"))


def test_when_it_is_off_it_is_neither_offered_nor_there(admin, client):
    assert "Continue with" not in words(client.get("/login/"))
    assert client.post("/sso/").status_code == client.get("/sso/callback/").status_code == 404

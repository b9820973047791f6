import socket

import pytest

from agents.faults import Fault
from agents.management.commands import doctor
from tests.support.identity_provider import IdentityProvider

pytestmark = pytest.mark.django_db


def check(name):
    return next(found for each, found in doctor._checks() if each == name)()


def test_it_warns_of_a_public_address_without_tls(settings):
    settings.DAEDALUS_URL = "http://daedalus.example"
    with pytest.raises(Fault, match="in clear"):
        check("address")


def test_it_finds_that_the_mail_server_is_down(settings):
    settings.EMAIL_ENABLED = True
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    with socket.socket() as not_listening, pytest.raises(Fault, match="check EMAIL_URL"):
        not_listening.bind(("127.0.0.1", 0))
        settings.EMAIL_HOST, settings.EMAIL_PORT = not_listening.getsockname()
        check("e-mail")


def test_it_tries_the_provider_and_names_the_redirect_address(settings):
    with IdentityProvider() as provider:
        settings.OIDC_ISSUER = provider.url
        assert check("single sign-on").endswith("https://daedalus.example/sso/callback/")
        settings.OIDC_ISSUER += "/elsewhere"
        with pytest.raises(Fault, match="check OIDC_ISSUER"):
            check("single sign-on")

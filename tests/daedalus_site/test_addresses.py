import json
import os
import subprocess
import sys
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from agents.text.masking import Secrets, secrets_in
from daedalus_site import addresses
from daedalus_site.addresses import MailServer
from daedalus_site.env import BadSetting
from daedalus_site.proxies import client_address

_BEHIND_A_PROXY = """
import json, sys, django
django.setup()
from django.core.management import call_command
from django.test import Client
call_command("migrate", verbosity=0)
call_command("check", deploy=True, fail_level="WARNING", stdout=sys.stderr)
plain = Client(headers={"Host": "127.0.0.1:8420"})
proxied = Client(True, headers={"Host": "daedalus.example", "X-Forwarded-Proto": "https"})
page = proxied.get("/login/")
form = {"csrfmiddlewaretoken": page.cookies["daedalus_csrf"].value}
def posted(origin):
    return proxied.post("/login/", form, headers={"Origin": origin}).status_code
print(json.dumps({
    "healthz": plain.get("/healthz").status_code,
    "plain": plain.get("/login/")["Location"],
    "secure cookie": page.cookies["daedalus_csrf"]["secure"],
    "policy": sorted(page["Content-Security-Policy"].split("; ")),
    "forms": [posted("https://daedalus.example"), posted("http://daedalus.example")],
    "other host": proxied.get("/login/", headers={"Host": "other.example"}).status_code,
    "loads Authlib": "authlib" in sys.modules,
}))
"""


def test_an_https_address_is_all_that_a_deployment_behind_a_proxy_needs(tmp_path):
    environment = {
        "DJANGO_SETTINGS_MODULE": "daedalus_site.settings",
        "DAEDALUS_HOME": str(tmp_path),
        "DAEDALUS_URL": "https://daedalus.example/",
        "PATH": os.environ["PATH"],
    }
    command = [sys.executable, "-c", _BEHIND_A_PROXY]
    done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)

    assert "no issues (0 silenced)" in done.stderr, done.stderr
    assert json.loads(done.stdout) == {
        "healthz": 200,
        "plain": "https://daedalus.example/login/",
        "secure cookie": True,
        "policy": [
            *("base-uri 'none'", "default-src 'self'", "form-action 'self'"),
            *("frame-ancestors 'none'", "img-src 'self' data:", "object-src 'none'"),
        ],
        "forms": [200, 403],
        "other host": 400,
        "loads Authlib": False,
    }


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (" HTTPS://Daedalus.Example:443/ ", "https://daedalus.example"),
        ("http://[::1]:8420", "http://[::1]:8420"),
        ("", ""),
    ],
)
def test_the_public_address_is_read_as_a_browser_writes_it(written, read):
    assert addresses.public_url({"DAEDALUS_URL": written}) == read


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("smtp://relay", MailServer("smtp", "relay", 25)),
        ("SMTPS://a%40b.c:pass@mail/", MailServer("smtps", "mail", 465, "a@b.c", "pass")),
        ("smtp+tls://a%40b:p%2Fw@mail:2525", MailServer("smtp+tls", "mail", 2525, "a@b", "p/w")),
    ],
)
def test_a_mail_server_is_read_from_its_url(written, read):
    assert addresses.mail_server({"EMAIL_URL": written}) == read


def read_all(values):
    addresses.mail_sender(values, addresses.public_url(values))
    addresses.mail_server(values)
    addresses.trusted_proxies(values)
    addresses.oidc_issuer(values)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DAEDALUS_URL", "daedalus.example"),
        ("DAEDALUS_URL", "https://example.com/daedalus"),
        ("DAEDALUS_URL", "https://example.com:port"),
        ("EMAIL_URL", "smtp://user:hunter/2@mail"),
        ("EMAIL_URL", "imap://user:hunter2@mail"),
        ("EMAIL_URL", "smtp://user@example.com:hunter2@mail"),
        ("EMAIL_FROM", "Daedalus"),
        ("DAEDALUS_TRUSTED_PROXIES", "proxy"),
        ("OIDC_ISSUER", "http://id.example"),
        ("OIDC_ISSUER", "https://id.example"),
    ],
)
def test_a_bad_address_is_named_without_its_password(name, value):
    with pytest.raises(BadSetting, match=name) as raised:
        read_all({name: value})
    assert "hunter" not in str(raised.value)


@hypothesis_settings(derandomize=True, deadline=None, max_examples=100)
@given(
    st.sampled_from(["DAEDALUS_URL", "EMAIL_URL", "EMAIL_FROM", "DAEDALUS_TRUSTED_PROXIES"]),
    st.sampled_from(["", "https://", "smtp://"]),
    st.text("a1:/@[]%.# é\n"),
)
def test_any_text_is_read_or_refused_with_a_sentence(name, start, rest):
    with suppress(BadSetting):
        read_all({name: start + rest})
        assert not addresses.public_url({name: start + rest}).endswith("/")


@pytest.mark.parametrize("user", ["mailer", "mailer%40example.com"])
def test_the_secrets_of_mail_and_single_sign_on_are_masked(user):
    values = {
        "EMAIL_URL": f"smtps://{user}:the-mail-password@mail.example",
        "OIDC_CLIENT_SECRET": "the-client-secret",
    }
    masked = Secrets(secrets_in(values)).masked("the-mail-password the-client-secret")
    assert masked == "[secret] [secret]"


@pytest.mark.parametrize(
    ("trusted", "peer", "forwarded", "client"),
    [
        ("", "127.0.0.1", "198.51.100.9, 192.0.2.1", "192.0.2.1"),
        ("", "::ffff:127.0.0.1", "[2001:db8::1]:4000", "2001:db8::1"),
        ("", "127.0.0.1", "unknown", "127.0.0.1"),
        ("", "192.0.2.1", "198.51.100.9", "192.0.2.1"),
        ("10.0.0.0/8", "10.0.0.1", "198.51.100.9, 192.0.2.1:4000, 10.0.0.2", "192.0.2.1"),
    ],
)
def test_only_trusted_proxies_say_who_the_client_is(settings, trusted, peer, forwarded, client):
    values = {"DAEDALUS_URL": "https://daedalus.example", "DAEDALUS_TRUSTED_PROXIES": trusted}
    settings.TRUSTED_PROXIES = addresses.trusted_proxies(values)
    assert client_address(peer, forwarded) == client

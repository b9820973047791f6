"""Tokens and webhook secrets that an admin enters in the browser."""

import pytest

from agents.adapters.workspace.forge_hosts import FORGES
from agents.features.forges.checks import check_forge
from agents.features.forges.queries.hosts import configured_hosts
from agents.known_secrets import without_secrets
from agents.models import AuditRecord, Installation
from agents.queries.targets import target_for
from tests.agents.web.pages import send, signed_in, words

PAGE = "/settings/forges/"
ELSEWHERE = "https://forge.invalid"


@pytest.fixture
def save(forge):
    """Sends the forge's form with what the environment held, and empties the environment."""
    typed = dict(forge.settings)
    typed["address"] = typed.pop(FORGES[forge.kind].address_setting)
    forge.environment_was, forge.client = dict(forge.settings), signed_in(forge.admin)
    forge.token_name = f"{forge.kind.upper()}_TOKEN"
    forge.secret_name = f"{forge.kind.upper()}_WEBHOOK_SECRET"
    forge.settings.clear()
    return lambda **own: send(forge.client, PAGE, kind=forge.kind, **typed | own)


def test_saved_secrets_work_at_once_and_are_never_shown(forge, save):
    delivery = forge.labelled()
    assert forge.deliver(delivery).status_code == 401

    page = save()

    assert forge.deliver(delivery).status_code == 202
    assert target_for(forge.repository).origin.forge.token == forge.token
    checked = send(forge.client, f"{PAGE}check/", kind=forge.kind)
    for said in (check_forge(forge.kind), words(checked)):
        assert "Linked accounts: 1" in said and f"{forge.token_name} is saved in Settings" in said
    stored = str([*Installation.objects.values(), *AuditRecord.objects.values()])
    for secret in (forge.token, forge.environment_was[forge.secret_name]):
        assert secret not in page.text + checked.text + stored
        assert without_secrets(f"a {secret} b") == "a [secret] b"

    for name in (forge.token_name, forge.secret_name):
        send(forge.client, f"{PAGE}forget/", name=name)
    assert forge.deliver(delivery).status_code == 401
    assert not configured_hosts()[forge.kind].token


def test_a_token_stays_with_the_address_for_which_it_was_given(forge, save):
    address, empty = (
        FORGES[forge.kind].address_setting,
        {forge.token_name: "", forge.secret_name: ""},
    )
    forge.settings.update(forge.environment_was)
    own = configured_hosts()[forge.kind]

    page = save(address=ELSEWHERE, **empty)
    assert configured_hosts()[forge.kind].token == ""
    assert "is set in the environment for another address" in words(page)

    save()
    forge.settings.update({address: ELSEWHERE, forge.token_name: "the-token-for-elsewhere"})
    assert configured_hosts()[forge.kind] == own
    assert "is for another address: enter one" in words(save(address=ELSEWHERE, **empty))
    assert configured_hosts()[forge.kind] == own

    send(forge.client, "/settings/forget/", name=address)
    assert configured_hosts()[forge.kind].token == "the-token-for-elsewhere"


def test_a_mistake_saves_nothing_and_repeats_no_secret(forge, save):
    for mistake, why in (
        ({forge.token_name: "two-lines\nhost=forge.invalid"}, "with no spaces"),
        ({forge.secret_name: "short"}, "12 or more"),
        ({"address": "ssh://forge.invalid"}, "not a plain web address"),
    ):
        page = save(**mistake)
        assert why in words(page) and "Enter its secrets again" in words(page)
        assert forge.token not in page.text and not Installation.load().providers

import html
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.features.notifications.webhooks import inert, why_not_an_address, why_not_reach


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text("ab @#.:/<>!|&[]();"))
def test_outside_text_reads_the_same_and_holds_no_mention_or_link(text):
    sent = inert(text)
    assert html.unescape(sent).replace("\N{ZERO WIDTH SPACE}", "") == text
    assert not re.search(r"[<>]|[@#.]\w|://|\]\(", sent)


@pytest.mark.parametrize(
    "url",
    ["", "example.com/x", "ftp://example.com", "https://", "https://a b", "https://u:p@example.com",
     "https://example.com:99999/", "https://[/", "https://example.com/\n", "https://a/" * 201],
)  # fmt: skip
def test_what_is_no_address_is_refused(url):
    assert why_not_an_address(url, may_be_private=True)


@pytest.mark.parametrize("ip", ["127.0.0.1", "::1", "::ffff:127.0.0.1", "64:ff9b::7f00:1"])
def test_every_spelling_of_a_private_address_is_for_admins(ip):
    assert "only an admin" in why_not_reach(ip, may_be_private=False)
    assert why_not_reach(ip, may_be_private=True) == ""


def test_others_may_add_only_encrypted_addresses():
    assert why_not_an_address("https://example.com/a?b=c", may_be_private=False) == ""
    assert "use https" in why_not_an_address("http://example.com/", may_be_private=False)


def test_nobody_may_reach_a_link_local_address():
    assert "link-local" in why_not_reach("fe80::1", may_be_private=True)

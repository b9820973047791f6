"""The address rule alone: nothing here opens a connection."""

from ipaddress import ip_address

import pytest

from agents.adapters.gateway import addresses
from agents.adapters.gateway.addresses import AllowedHosts, why_not_public
from daedalus_site.addresses import setup_allowed_hosts
from daedalus_site.env import BadSetting

KINDS = {
    "loopback": "127.0.0.1 127.9.9.9 0.0.0.0 ::1 :: ::ffff:127.0.0.1 64:ff9b::7f00:1 2002:7f00:1::",
    "metadata": "169.254.169.254 168.63.129.16 192.0.0.192 fe80::1 ::ffff:169.254.169.254",
    "private": "10.0.0.1 172.16.0.1 192.168.1.1 100.100.100.200 198.18.0.1 224.0.0.1 0.1.2.3 "
    "255.255.255.255 fd00:ec2::254 fec0::1 ff0e::1 ::10.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 2001::1",
}


@pytest.mark.parametrize("kind", KINDS)
def test_what_is_not_public_is_named_however_it_is_written(kind):
    for text in KINDS[kind].split():
        assert kind in why_not_public(ip_address(text)), text


def test_a_public_address_passes_unless_it_is_the_hosts_own(monkeypatch):
    for text in ("151.101.0.223", "172.32.0.1", "2a04:4e42::223", "64:ff9b::9765:df"):
        assert why_not_public(ip_address(text)) is None
    monkeypatch.setattr(addresses, "_own_addresses", lambda: {ip_address("151.101.0.223")})
    assert why_not_public(ip_address("151.101.0.223")) == "an address of the host itself"


@pytest.mark.parametrize(
    ("entry", "admitted"),
    [
        *((entry, True) for entry in ("Git.Corp.example", "git.corp.example:443", "10.2.0.0/16")),
        *((entry, True) for entry in ("*.corp.example", "10.2.3.4", "10.2.3.4:443")),
        *((entry, False) for entry in ("corp.example", "git.corp.example:80", "10.3.0.0/16")),
        *((entry, False) for entry in ("*.orp.example", "10.2.3.4:80", "[::1]:443", "fd00::/8")),
    ],
)
def test_an_admin_lists_names_addresses_and_networks(entry, admitted):
    allowed = AllowedHosts.parse([entry])
    assert allowed.admits("git.corp.example", 443, ip_address("10.2.3.4")) == admitted


@pytest.mark.parametrize("entry", ["*", "https://me:planted@git.example", "10.0.0.0/99", "a:b"])
def test_a_bad_entry_is_named_with_the_right_form(entry):
    with pytest.raises(BadSetting, match=r"SETUP_ALLOWED_HOSTS cannot use .*such as") as problem:
        setup_allowed_hosts({"SETUP_ALLOWED_HOSTS": f"git.example, {entry}"})
    assert "planted" not in str(problem.value)

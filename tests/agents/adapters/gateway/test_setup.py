"""Set-up's gateway, asked by an HTTP client. Every server here is the test's own, on loopback."""

import contextlib
import socket
import ssl
from ipaddress import ip_address

import httpx
import pytest

from agents.adapters.gateway import setup
from agents.adapters.gateway.indexes import Indexes
from agents.adapters.gateway.purpose import Refused
from agents.adapters.gateway.routes import Route, basic
from agents.adapters.gateway.server import serving
from agents.adapters.gateway.setup import Network, SetupPurpose
from tests.support.package_index import SECRET, WHEEL, package_index

LOGIN = basic("me", SECRET)
NO_TRUST = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


@contextlib.contextmanager
def proxy(purpose):
    with socket.create_server(("127.0.0.1", 0)) as listener, serving(purpose, {listener: None}):
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"


@contextlib.contextmanager
def client_of(purpose, trust=NO_TRUST):
    if purpose.certificate:
        trust = ssl.create_default_context(cadata=purpose.certificate.authority)
    with proxy(purpose) as url, httpx.Client(proxy=url, verify=trust, trust_env=False) as client:
        yield client


def purpose_for(*addresses, allowed=(), trust=NO_TRUST):
    indexes = Indexes()
    shown = [indexes.add(address) for address in addresses]
    return SetupPurpose(indexes.all, allowed, Network(trust)), *shown


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "127.1", "2130706433"])
def test_loopback_is_refused_under_each_of_its_names(host):
    (purpose,) = purpose_for()
    with package_index() as server, client_of(purpose) as client:
        assert client.get(f"http://{host}:{server.server_port}/").status_code == 403
        with pytest.raises(httpx.ProxyError, match="403"):
            client.get(f"https://{host}:{server.server_port}/")
    assert server.requests == []
    assert list(purpose.traffic.refused.values()) == ["the host's loopback"]


def test_one_private_address_among_a_names_addresses_refuses_it(monkeypatch):
    found = [ip_address("151.101.0.223"), ip_address("10.0.0.1")]
    monkeypatch.setattr(setup, "resolve", lambda host, port: found)
    (purpose,) = purpose_for()
    with pytest.raises(Refused, match=r"both\.example:443, which is a private address"):
        purpose.route(httpx.URL("https://both.example"))
    assert purpose.route(httpx.URL("https://pypi.org")).addresses == found


def test_the_address_that_was_checked_is_the_one_connected_to(monkeypatch):
    monkeypatch.setattr(setup, "resolve", lambda host, port: [ip_address("127.0.0.1")])
    (purpose,) = purpose_for(allowed=["only-once.invalid"])
    with package_index() as server, client_of(purpose) as client:
        page = client.get(f"http://only-once.invalid:{server.server_port}/simple/inhouse/")
    assert WHEEL in page.text


def test_a_login_goes_only_with_reads_of_the_indexs_own_origin_and_path():
    with package_index(LOGIN, "/pypi") as index, package_index() as other:
        address = f"http://me:{SECRET}@{index.host}/pypi/simple"
        purpose, shown = purpose_for(address, allowed=[other.host])
        with client_of(purpose) as client:
            assert client.get(f"{shown}/inhouse/").is_success
            assert client.get(f"{index.url}/files/{WHEEL}").content == index.wheel
            index.requests.clear()
            for path in ("/admin", "/pypi/simpler", "/pypi/account", f"/other/{WHEEL}"):
                client.get(f"http://{index.host}{path}")
            client.get(f"{shown}/%2e%2e/account")
            client.put(f"{shown}/inhouse/")
            client.get(f"{other.url}/pypi/simple/", headers={"Host": index.host})
    assert [login for _, login in index.requests + other.requests] == [None] * 7


def test_a_login_that_the_index_repeats_is_masked():
    with package_index(LOGIN, f"/{SECRET}") as index:
        purpose, shown = purpose_for(f"http://me:{SECRET}@{index.host}/{SECRET}/npm")
        with client_of(purpose) as client:
            missing = client.get(f"{shown}/absent")
            tarball = client.get(f"{shown}/inhouse").json()["versions"]["1.0.0"]["dist"]["tarball"]
            assert client.get(tarball).content == index.tarballs["inhouse"]
    assert SECRET not in shown + tarball
    assert missing.text == "nothing at /daedalus-hidden-0/npm/absent for Basic daedalus-hidden"


def test_a_wrong_login_and_an_unknown_certificate_are_explained(tmp_path):
    with package_index(LOGIN, certificate=tmp_path / "authority.pem") as index:
        trust = ssl.create_default_context(cafile=tmp_path / "authority.pem")
        for known, reason in ((NO_TRUST, "CERTIFICATE_VERIFY"), (trust, "refused the login")):
            assert index.requests == []
            purpose, shown = purpose_for(f"https://me:wrong@{index.host}/simple", trust=known)
            with client_of(purpose) as client:
                assert client.get(f"{shown}/inhouse/").is_error
            assert reason in purpose.traffic.advice()[0]


@pytest.mark.parametrize("has_tls", [False, True])
def test_the_operators_proxy_is_used(tmp_path, monkeypatch, has_tls):
    certificate = tmp_path / "authority.pem" if has_tls else None
    with package_index(certificate=certificate) as server:
        trust = ssl.create_default_context(cafile=certificate) if has_tls else NO_TRUST
        (company,), (purpose,) = purpose_for(allowed=[server.host]), purpose_for()
        with proxy(company) as url:
            monkeypatch.setattr(purpose, "route", lambda _: Route([], trust, httpx.URL(url)))
            with client_of(purpose, trust) as client:
                assert WHEEL in client.get(f"{server.url}/simple/inhouse/").text
    assert list(company.traffic.contacted) == [server.host]


def test_no_proxy_and_the_address_rule_hold_with_a_proxy(monkeypatch):
    known = {"inner.example": [ip_address("10.0.0.1")]}
    monkeypatch.setattr(setup, "resolve", lambda host, port: known.get(host, []))
    company = httpx.URL("http://proxy.example:3128")
    purpose = SetupPurpose([], [], Network(NO_TRUST, (), {"https": company}, ".direct.example"))
    assert purpose.route(httpx.URL("https://far.example")).proxy == company
    assert purpose.route(httpx.URL("https://a.direct.example")).proxy is None
    with pytest.raises(Refused):
        purpose.route(httpx.URL("https://inner.example"))


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("https://a.example/repository/maven-public/", None),
        ("https://a.example/api/v4/projects/12/packages/pypi/simple", None),
        ("https://a.example/named/by/the-lock/simple", None),
        ("https://a.example", None),
        ("https://a.example/s3cr3t/simple/", "https://a.example/daedalus-hidden-0/simple/"),
        ("https://me:p%40ss@a.example/simple?token=x", "https://a.example/simple"),
        ("https://me:pa/ss@a.example/simple", ""),
    ],
)
def test_set_up_is_shown_an_address_without_what_may_be_secret(address, shown):
    indexes = Indexes(known='registry = "https://a.example/named/by/the-lock/simple"')
    assert indexes.add(address) == (address if shown is None else shown)

"""Reading a page. Every server here is the test's own, on loopback, and no name is looked up."""

import gzip
import socket
import ssl
from ipaddress import ip_address

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.adapters.gateway.page_hosts import parse_page_hosts
from agents.adapters.gateway.server import serving
from agents.adapters.gateway.setup import Network, SetupPurpose
from agents.features.fetching import reader
from agents.features.fetching.page import MOST_BYTES, PageProblem
from agents.refusals import Refusal
from tests.agents.features.fetching.servers import documentation, page, redirect
from tests.support.package_index import WHEEL, package_index

NO_TRUST = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
DIRECT = Network(NO_TRUST)


@pytest.fixture(autouse=True)
def looked_up(monkeypatch):
    """The names that were looked up. Each is this host's loopback."""
    names = []
    monkeypatch.setattr(
        reader, "resolve", lambda host, _: names.append(host) or [ip_address("127.0.0.1")]
    )
    return names


def read(url, hosts, network=DIRECT):
    return reader.read_page(url, parse_page_hosts(hosts), network)


def text_of(docs, served):
    docs.pages["/"] = served
    return read(docs.url, docs.host).text


def test_html_keeps_its_headings_links_and_code_and_loses_its_scripts(docs):
    html = (
        "<style>p {color: red}</style><script>track()</script><h1>Guide</h1>"
        '<p>See <a href="../api.html">snake_case &amp; *args</a><img src="data:,x" alt="logo">'
        "<pre>if a &lt; b:\n    run()</pre>"
    )
    assert text_of(docs, page(html)) == (
        "# Guide\n\nSee [snake_case & *args](../api.html)\n\n```\nif a < b:\n    run()\n```"
    )


def test_a_long_list_whose_items_are_left_open_is_read(docs):
    assert text_of(docs, page("<ul>" + "<li>one" * 600)).splitlines() == ["* one"] * 600


@pytest.mark.parametrize(
    "served",
    [
        page("Привет <b>".encode("cp1251"), "text/plain; charset=windows-1251"),
        page('<meta charset="koi8-r">Привет &lt;b>'.encode("koi8-r"), "text/html"),
        page("Привет <b>".encode("utf-16"), "application/octet-stream"),
        page("Привет <b>".encode("utf-8-sig"), "text/markdown; charset=no-such-thing"),
        page(gzip.compress("Привет <b>".encode()), "text/plain", Content_Encoding="gzip"),
    ],
)
def test_a_page_reads_the_same_however_it_is_encoded(docs, served):
    assert text_of(docs, served) == "Привет <b>"


@pytest.mark.parametrize(
    ("served", "why"),
    [
        (page("Gone", status=404), "answered 404 Not Found"),
        (page("%PDF-1.7", "application/pdf"), r"no text \(application/pdf\)"),
        (page(b"PK\3\4\0\0", "application/zip"), "no text"),
        (page(gzip.compress(b"a" * (MOST_BYTES + 1)), Content_Encoding="gzip"), "over 5 MB"),
        (page("not gzip", Content_Encoding="gzip"), "could not be read"),
        (redirect("/"), "redirects more than 5 times"),
        (redirect("file:///nonexistent"), "Only an http"),
        (redirect("http://docs.example:port/"), "no usable URL"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_what_is_no_page_is_explained(docs, served, why):
    with pytest.raises(PageProblem, match=why):
        text_of(docs, served)


@pytest.mark.parametrize(
    "host", ["other.example", "docs.example.other.example", "mydocs.example", "wiki.example"]
)
def test_a_name_that_is_not_listed_is_not_even_looked_up(docs, looked_up, host):
    with pytest.raises(PageProblem, match="not among this repository's hosts"):
        read(f"http://{host}:{docs.server_port}/", f"docs.example *.wiki.example {docs.host}")
    assert looked_up == docs.asked == []


def test_a_listed_name_is_read_at_a_private_address_only_if_that_is_listed_too(docs):
    docs.pages["/"] = page("Inside")
    url = f"http://Team.Wiki.example:{docs.server_port}/"
    with pytest.raises(PageProblem, match=r"loopback.*An admin can add 127\.0\.0\.1"):
        read(url, "*.wiki.example")
    assert docs.asked == []
    assert read(url, f"*.wiki.example {docs.host}").text == "Inside"


def test_each_redirect_is_checked(docs):
    with documentation() as other:
        other.pages["/new"] = page("Moved here")
        docs.pages |= {"/a/old": redirect("older"), "/a/older": redirect(f"{other.url}/new")}
        docs.pages["/named"] = redirect(f"http://docs.example:{other.server_port}/new")
        with pytest.raises(PageProblem, match=f"redirects. {other.host} is not among"):
            read(f"{docs.url}/a/old", docs.host)
        with pytest.raises(PageProblem, match=r"redirects\. docs\.example is the host's loopback"):
            read(f"{docs.url}/named", f"{docs.host} docs.example")
        assert other.asked == []
        found = read(f"{docs.url}/a/old", f"{docs.host} {other.host}")
    assert found == (f"{other.url}/new", "Moved here")


def test_a_login_is_not_sent(docs):
    with pytest.raises(PageProblem, match="no login"):
        read(f"http://me:word@{docs.host}/", docs.host)
    assert docs.asked == []


def test_a_certificate_is_checked_also_through_the_operators_proxy(tmp_path, monkeypatch):
    with (
        package_index(certificate=tmp_path / "authority.pem") as server,
        socket.create_server(("127.0.0.1", 0)) as listener,
    ):
        url, company = f"{server.url}/simple/inhouse/", SetupPurpose([], [server.host], DIRECT)
        with pytest.raises(PageProblem, match="CERTIFICATE_VERIFY"):
            read(url, server.host)
        trust = ssl.create_default_context(cafile=tmp_path / "authority.pem")
        proxy = httpx.URL(f"http://127.0.0.1:{listener.getsockname()[1]}")
        monkeypatch.setattr(reader, "resolve", lambda *_: [])  # Only the proxy knows the host.
        with serving(company, {listener: None}):
            assert WHEEL in read(url, server.host, Network(trust, (), {"https": proxy})).text
    assert list(company.traffic.contacted) == [server.host]


def test_a_list_as_people_paste_it_reads_like_a_clean_one():
    pasted = "\ufeffDocs.Example. , *.wiki.example\xa0# ours\r\n\r\n"
    assert parse_page_hosts(pasted) == parse_page_hosts("docs.example\n*.wiki.example")


@pytest.mark.parametrize("entry", ["https://docs.example", "docs.example/3/", "*", "a*.example"])
def test_an_entry_that_is_no_host_is_named(entry):
    with pytest.raises(Refusal) as refusal:
        parse_page_hosts(f"docs.example\n{entry}")
    assert str(refusal.value).startswith(f"{entry} is no host: write one like")


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.text("ab.*:/[]01# ,\n", max_size=20))
def test_any_list_is_read_or_refused_and_admits_no_host_that_it_does_not_name(text):
    try:
        hosts = parse_page_hosts(text)
    except Refusal:
        return
    assert not hosts.has_name("docs.example", 443)

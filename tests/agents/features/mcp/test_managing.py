"""Adding and trying remote servers, in the admin and by the API."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from agents.features.mcp.models import McpServer
from agents.known_secrets import without_secrets
from agents.models import AuditRecord, Installation
from tests.support.mcp_server import TEXT, TOKEN
from tests.support.rows import a_repository
from tests.support.waiting import free_port

pytestmark = pytest.mark.slow

SERVERS = "/api/v1/mcp-servers/"


def send(client, method, path, **fields):
    return getattr(client, method)(f"{SERVERS}{path}", fields, "application/json")


def test_the_api_keeps_a_token_that_it_masks_and_never_returns(admin_client, tracker):
    fields = {"name": "tracker", "url": tracker.url, "repositories": [a_repository().pk]}
    added = send(admin_client, "post", "", token=TOKEN, **fields)
    path = f"{added.json()['id']}/"

    tried = send(admin_client, "post", f"{path}test/").json()

    assert (added.status_code, tried["has_token"], tried["problem"]) == (201, True, "")
    assert tried["tools"] == [
        {"name": "create", "description": "Opens an issue.", "read_only": False},
        {"name": "search", "description": "", "read_only": True},
    ]
    stored = [list(model.objects.values()) for model in (McpServer, Installation, AuditRecord)]
    assert TOKEN not in f"{added.text}{tried}{stored}"
    assert without_secrets(TOKEN) == "[secret]"

    elsewhere = f"http://127.0.0.1:{free_port()}/mcp"
    assert "enter it anew" in send(admin_client, "patch", path, url=elsewhere).text
    assert not send(admin_client, "patch", path, url=elsewhere, token="").json()["has_token"]
    assert "cannot be reached" in send(admin_client, "post", f"{path}test/").json()["problem"]

    send(admin_client, "patch", path, token=TOKEN)
    assert send(admin_client, "delete", path).status_code == 204
    assert Installation.load().providers == {}


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"name": "a__b"}, "no name for a server"),
        ({"url": "ftp://wiki.invalid/"}, "no server's URL"),
        ({"url": "https://me:pass@wiki.invalid/"}, "name no user"),
        ({"url": f"https://wiki.invalid/?api_key={TOKEN}"}, "holds a secret"),
        ({"header": "X-Key: a\r\nHost: b"}, "no header"),
        ({"token": f"Bearer {TOKEN}"}, "one word"),
        ({"token": "short"}, "too short to be masked"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_stored(admin_client, fields, said):
    reply = send(
        admin_client, "post", "", **{"name": "wiki", "url": "https://wiki.invalid/"} | fields
    )

    assert (reply.status_code, McpServer.objects.count()) == (400, 0)
    assert said in reply.json()["detail"]


def test_a_token_goes_into_its_header_or_its_url():
    keyed = McpServer(url="https://wiki.invalid/", header="X-API-Key:")
    placed = McpServer(url="https://wiki.invalid/{token}/mcp")

    assert keyed.endpoint("a/b") == ("https://wiki.invalid/", {"X-API-Key": "a/b"})
    assert placed.endpoint("a/b") == ("https://wiki.invalid/a%2Fb/mcp", {})


def test_saving_in_the_admin_lists_the_tools_to_mark_safe(admin_client, tracker):
    tracker.tools = [{"name": "<i>x", "description": f"<script> {TOKEN}", "inputSchema": TEXT}]
    form = {"name": "tracker", "url": tracker.url, "header": "Authorization: Bearer"}
    form["repositories"] = [a_repository().pk]

    page = admin_client.post(reverse("admin:agents_mcpserver_add"), form, follow=True)
    assert "HTTP 401: check its token" in page.text
    url = page.request["PATH_INFO"]
    page = admin_client.post(url, form | {"token": TOKEN}, follow=True).text
    assert "Saved and connected" in page and "<b>&lt;i&gt;x</b> &lt;script&gt; [secret]" in page
    assert TOKEN not in page
    admin_client.post(url, form | {"safe_tools": ["<i>x"]})

    server = McpServer.objects.get()
    assert (server.safe_tools, server.token(), server.repositories.count()) == (["<i>x"], TOKEN, 1)


def test_a_list_of_servers_reads_their_tokens_once(admin_client, tracker):
    for name, token in {"one": TOKEN, "two": "", "three": TOKEN}.items():
        send(admin_client, "post", "", name=name, url=tracker.url, token=token)

    with CaptureQueriesContext(connection) as queries:
        listed = admin_client.get(SERVERS).json()["results"]

    assert {each["name"] for each in listed if each["has_token"]} == {"one", "three"}
    assert sum("sealed_providers" in query["sql"] for query in queries) < len(listed)

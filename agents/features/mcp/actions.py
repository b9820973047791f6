"""Adding, changing, trying and removing remote servers. All of it is for admins."""

import re
from collections.abc import Mapping
from contextlib import closing
from typing import Any
from urllib.parse import urlsplit

from django.contrib.auth.models import User
from django.utils import timezone

from agents.actions.installation import set_provider_settings
from agents.adapters.context.recipe.parsing import why_no_server_name
from agents.engine.history.audit import record_audit
from agents.engine.locks import locked_database
from agents.features.mcp import remote
from agents.features.mcp.client.guard import ServerFault
from agents.features.mcp.models import TOKEN_IN_URL, McpServer
from agents.features.mcp.queries import get_server
from agents.queries.access import require_admin
from agents.refusals import Refusal
from agents.text.cleaning import headline
from agents.text.masking import secrets_in

_TRY_SECONDS = 20
_TEXTS = ("name", "url", "header")
_URL = re.compile(r"https?://[\w.:\[\]-]+(?:[/?][!-~]*)?", re.ASCII)
_HEADER = re.compile(r"[A-Za-z][\w-]*:(?: [!-~]+)?", re.ASCII)
_TOKEN = re.compile(r"[!-~]{1,8000}")


def mistakes_in(server: McpServer, changes: Mapping[str, Any]) -> dict[str, str]:
    """What is wrong with these changes to a stored or a new server, by field."""
    name, url, header = (changes.get(each, getattr(server, each)) for each in _TEXTS)
    token, mistakes = changes.get("token"), {}
    if why := why_no_server_name(name):
        mistakes["name"] = why
    elif McpServer.objects.filter(name=name).exclude(pk=server.pk).exists():
        mistakes["name"] = "An MCP server has this name already: choose another."
    if not (origin := _origin(url)):
        mistakes["url"] = "That is no server's URL: begin it with https://, and name no user."
    elif secrets_in({"URL": url.replace(TOKEN_IN_URL, "")}):
        mistakes["url"] = f"The URL holds a secret: write {TOKEN_IN_URL} there, and give the token."
    elif token is None and origin != _origin(server.url) and server.token():
        mistakes["token"] = (
            "The token is sent only to the host that it was given for: enter it anew."
        )
    if not _HEADER.fullmatch(header):
        mistakes["header"] = "That is no header: write it like Authorization: Bearer or X-API-Key:."
    if token and not _TOKEN.fullmatch(token):
        mistakes["token"] = "A token is one word: put a scheme such as Bearer in the header."
    elif token and not secrets_in({"TOKEN": token}):
        mistakes["token"] = "The token is too short to be masked: use 12 characters or more."
    return mistakes


def _origin(url: str) -> tuple[str, str | None, int | None] | None:
    try:
        parts = urlsplit(url)
        is_usable = _URL.fullmatch(url) and parts.hostname
        return (parts.scheme, parts.hostname, parts.port) if is_usable else None
    except ValueError:
        return None


@locked_database()
def save_server(user: User, server_id: int | None, changes: Mapping[str, Any]) -> McpServer:
    """Add a server, or change one. A `token` of "" removes it."""
    require_admin(user)
    server = get_server(user, server_id) if server_id else McpServer()
    if mistakes := mistakes_in(server, changes):
        raise Refusal(" ".join(mistakes.values()))
    if changes.get("url", server.url) != server.url:
        server.tools, server.problem, server.tried = [], "", None
    for name in _TEXTS:
        setattr(server, name, changes.get(name, getattr(server, name)))
    server.safe_tools = sorted(set(changes.get("safe_tools", server.safe_tools)))
    server.save()
    if "repositories" in changes:
        server.repositories.set(changes["repositories"])
    if "token" in changes:
        set_provider_settings(user, {server.token_name: changes["token"]})
    detail = (
        f"Host: {server.host}\nRepositories: {', '.join(map(str, server.repositories.all()))}\n"
        f"Safe tools: {', '.join(server.safe_tools)}"
    )
    action = "Changed an MCP server" if server_id else "Added an MCP server"
    record_audit(user, action, server.name, detail=detail)
    return server


@locked_database()
def remove_server(user: User, server_id: int) -> None:
    server = get_server(user, server_id)
    record_audit(user, "Removed an MCP server", server.name)
    set_provider_settings(user, {server.token_name: ""})
    server.delete()


def try_server(user: User, server_id: int) -> McpServer:
    """List the server's tools, and store them or the problem. Call it outside any transaction."""
    server = get_server(user, server_id)
    found: dict[str, Any] = {"problem": "", "tried": timezone.now()}
    try:
        with closing(remote.connect(server, _TRY_SECONDS)) as connection:
            found["tools"] = [
                {
                    "name": tool["name"],
                    "description": headline(tool["description"], 200),
                    "read_only": tool["read_only"],
                }
                for tool in connection.tools(_TRY_SECONDS)
            ]
    except ServerFault as fault:
        found["problem"] = f"The MCP server {server.name} {fault}"
    with locked_database():
        McpServer.objects.filter(pk=server.pk, url=server.url).update(**found)
    return get_server(user, server_id)

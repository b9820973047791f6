from django.contrib.auth.models import User
from django.db.models import QuerySet

from agents.features.mcp.models import McpServer
from agents.queries.access import require_admin
from agents.refusals import NotFound


def servers_for(user: User) -> QuerySet[McpServer]:
    require_admin(user)
    return McpServer.objects.prefetch_related("repositories")


def get_server(user: User, server_id: int) -> McpServer:
    if server := servers_for(user).filter(pk=server_id).first():
        return server
    raise NotFound(f"There is no MCP server {server_id}.")

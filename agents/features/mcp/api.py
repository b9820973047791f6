"""/api/v1/mcp-servers/."""

from collections.abc import Mapping

from django.db.models import QuerySet
from django.utils.functional import cached_property
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.routers import SimpleRouter
from rest_framework.viewsets import ReadOnlyModelViewSet

from agents.api.requests import ID_PATTERN, LARGEST_ID, caller, parsed
from agents.features.mcp import actions
from agents.features.mcp.models import McpServer
from agents.features.mcp.queries import servers_for
from agents.models import Installation
from agents.queries.access import get_repository, require_admin


class McpToolSerializer(serializers.Serializer):
    name = serializers.CharField()
    description = serializers.CharField()

    def get_fields(self) -> dict[str, serializers.Field]:
        hint = serializers.BooleanField(help_text="By the server's own word.")
        return super().get_fields() | {"read_only": hint}  # A serializer has this name itself.


class McpServerSerializer(serializers.ModelSerializer):
    safe_tools = serializers.ListField(child=serializers.CharField())
    tools = McpToolSerializer(many=True, help_text="As of the last try that worked.")
    has_token = serializers.SerializerMethodField()

    class Meta:
        model = McpServer
        fields = [
            *("id", "name", "url", "header", "has_token", "repositories", "safe_tools"),
            *("tools", "problem", "tried"),
        ]

    def get_has_token(self, server: McpServer) -> bool:
        return bool(self._stored_keys.get(server.token_name))

    @cached_property
    def _stored_keys(self) -> Mapping[str, str]:
        """Unsealed once for a whole list of servers."""
        return Installation.load().providers


class McpServerRequest(serializers.Serializer):
    name = serializers.CharField(max_length=30)
    url = serializers.CharField(max_length=1000)
    header = serializers.CharField(max_length=100, required=False)
    token = serializers.CharField(required=False, allow_blank=True, help_text="Empty removes it.")
    repositories = serializers.ListField(
        child=serializers.IntegerField(min_value=1, max_value=LARGEST_ID),
        required=False,
        max_length=1000,
    )
    safe_tools = serializers.ListField(
        child=serializers.CharField(max_length=200),
        required=False,
        max_length=500,
        help_text="The server's own names of the tools that are called without asking.",
    )


class McpServers(ReadOnlyModelViewSet):
    """Remote MCP servers, whose tools the coders of their repositories get. For admins."""

    queryset = McpServer.objects.none()
    serializer_class = McpServerSerializer
    lookup_value_regex = ID_PATTERN

    def get_queryset(self) -> QuerySet[McpServer]:
        if getattr(self, "swagger_fake_view", False):
            return super().get_queryset()
        return servers_for(caller(self.request))

    @extend_schema(request=McpServerRequest, responses={201: McpServerSerializer})
    def create(self, request: Request) -> Response:
        return Response(McpServerSerializer(_save(request, None)).data, status=201)

    @extend_schema(request=McpServerRequest, responses=McpServerSerializer)
    def partial_update(self, request: Request, pk: str) -> Response:
        return Response(McpServerSerializer(_save(request, self.get_object().pk)).data)

    def destroy(self, request: Request, pk: str) -> Response:
        actions.remove_server(caller(request), int(pk))
        return Response(status=204)

    @extend_schema(request=None, responses=McpServerSerializer)
    @action(detail=True, methods=["post"])
    def test(self, request: Request, pk: str) -> Response:
        """Connects to the server. The reply has its `tools`, or the `problem`."""
        return Response(McpServerSerializer(actions.try_server(caller(request), int(pk))).data)


def _save(request: Request, server_id: int | None) -> McpServer:
    user = caller(request)
    require_admin(user)
    changes = parsed(McpServerRequest, request.data, partial=bool(server_id))
    if "repositories" in changes:
        changes["repositories"] = [get_repository(user, each) for each in changes["repositories"]]
    return actions.save_server(user, server_id, changes)


_router = SimpleRouter()
_router.register("mcp-servers", McpServers, basename="mcp-server")
urlpatterns = _router.urls

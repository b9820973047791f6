"""Links between Telegram accounts and users."""

from django.db.models import QuerySet
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.mixins import ListModelMixin
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.routers import SimpleRouter
from rest_framework.views import APIView
from rest_framework.viewsets import GenericViewSet

from agents.accounts.models import ApiToken
from agents.api.requests import ID_PATTERN, caller, parsed
from agents.features.telegram import actions
from agents.features.telegram.models import TelegramLink
from agents.features.telegram.queries import links_for
from agents.refusals import Forbidden


class TelegramLinkRequest(serializers.Serializer):
    only_own_tasks = serializers.BooleanField()


class TelegramLinkSerializer(serializers.ModelSerializer):
    user = serializers.CharField(source="user.username")

    class Meta:
        model = TelegramLink
        fields = ["id", "user", "telegram_id", "name", "only_own_tasks", "blocked", "created"]


class TelegramCodeSerializer(serializers.Serializer):
    code = serializers.CharField(help_text="Shown this once. Send it to the bot.")
    expires = serializers.DateTimeField()
    url = serializers.URLField(allow_null=True, help_text="Opens the bot with the code.")


class Code(APIView):
    @extend_schema(
        summary="Make a one-time code that links a Telegram account to the caller",
        request=None,
        responses={201: TelegramCodeSerializer},
    )
    def post(self, request: Request) -> Response:
        if isinstance(request.auth, ApiToken) and request.auth.expires:
            raise Forbidden("A link would outlast this token: get the code on your account's page.")
        code = actions.issue_link_code(caller(request))
        return Response(TelegramCodeSerializer(code).data, status=201)


class Links(ListModelMixin, GenericViewSet):
    """The caller's link to a Telegram account. An admin sees and removes everyone's."""

    queryset = TelegramLink.objects.none()
    serializer_class = TelegramLinkSerializer
    lookup_value_regex = ID_PATTERN

    def get_queryset(self) -> QuerySet[TelegramLink]:
        return links_for(caller(self.request))

    @extend_schema(request=TelegramLinkRequest)
    def update(self, request: Request, pk: str) -> Response:
        """Chooses which tasks the bot reports."""
        fields = parsed(TelegramLinkRequest, request.data)
        link = actions.set_only_own_tasks(caller(request), int(pk), **fields)
        return Response(TelegramLinkSerializer(link).data)

    def destroy(self, request: Request, pk: str) -> Response:
        """Unlinks the Telegram account."""
        actions.unlink_account(caller(request), int(pk))
        return Response(status=204)


_router = SimpleRouter()
_router.register("telegram/links", Links, basename="telegram-link")

urlpatterns = [path("telegram/code/", Code.as_view(), name="telegram-code"), *_router.urls]

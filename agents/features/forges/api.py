"""The API for pull requests, webhooks, their deliveries and linked forge accounts."""

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.urls import path, re_path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, inline_serializer
from rest_framework import serializers
from rest_framework.mixins import ListModelMixin
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.routers import SimpleRouter
from rest_framework.views import APIView
from rest_framework.viewsets import GenericViewSet

from agents.api.requests import ID_PATTERN, caller, parsed
from agents.features.forges.actions.accounts import find_account, link_account, unlink_account
from agents.features.forges.actions.pull_requests import open_pull_request
from agents.features.forges.actions.webhooks import receive_delivery
from agents.features.forges.clients.base import Account
from agents.features.forges.clients.registry import NAMES
from agents.features.forges.models import ForgeAccount, ForgeDelivery
from agents.features.forges.queries.hosts import deliveries_for, forge_accounts_for
from agents.features.forges.queries.pull_requests import pull_request_status
from agents.queries.access import get_task, require_admin

_RECEIVED = inline_serializer("Received", {"detail": serializers.CharField()})


class ForgeAccountRequest(serializers.Serializer):
    forge = serializers.ChoiceField(list(NAMES))
    user = serializers.SlugRelatedField("username", queryset=User.objects.all())
    login = serializers.CharField(max_length=200, default="")
    account_id = serializers.IntegerField(
        min_value=1, max_value=2**63 - 1, required=False, help_text="Else `login` is looked up."
    )


class ForgeAccountSerializer(serializers.ModelSerializer):
    user = serializers.CharField(source="user.username")

    class Meta:
        model = ForgeAccount
        fields = ["id", "forge", "account_id", "login", "user", "created"]


class ForgeDeliverySerializer(serializers.ModelSerializer):
    outcome = serializers.CharField(help_text=", ".join(ForgeDelivery.Outcome.values))

    class Meta:
        model = ForgeDelivery
        fields = [
            *("id", "forge", "delivery_id", "event", "project_url", "sender_id", "sender_login"),
            *("outcome", "reason", "task", "repeats", "created"),
        ]


class PullRequestState(serializers.Serializer):
    state = serializers.CharField(help_text="pending, opened, failed, closed or merged")
    number = serializers.IntegerField(allow_null=True)
    url = serializers.CharField(allow_null=True)
    problem = serializers.CharField(allow_null=True)


class TaskPullRequest(APIView):
    @extend_schema(request=None, responses={202: PullRequestState})
    def post(self, request: Request, pk: str) -> Response:
        """Have a ready task's pull request opened. The task's status then gives its `url`."""
        user = caller(request)
        open_pull_request(user, int(pk))
        return Response(pull_request_status(get_task(user, int(pk))), status=202)


class Webhook(APIView):
    authentication_classes = ()  # The signature authenticates the forge.
    permission_classes = ()
    throttle_classes = ()  # A forge sends in bursts, and does not send again what was refused.
    kind = ""

    @extend_schema(
        summary="Take a signed delivery of the forge's webhook",
        request=OpenApiTypes.OBJECT,
        responses={202: _RECEIVED},
    )
    def post(self, request: Request) -> Response:
        detail = receive_delivery(self.kind, request.headers, request.body)
        return Response({"detail": detail}, status=202)


class Accounts(ListModelMixin, GenericViewSet):
    """Forge accounts that are linked to users. Webhooks from others are ignored. For admins."""

    queryset = ForgeAccount.objects.none()
    serializer_class = ForgeAccountSerializer
    lookup_value_regex = ID_PATTERN

    def get_queryset(self) -> QuerySet[ForgeAccount]:
        return forge_accounts_for(caller(self.request))

    @extend_schema(request=ForgeAccountRequest, responses={201: ForgeAccountSerializer})
    def create(self, request: Request) -> Response:
        """Links an account to a user."""
        admin = caller(request)
        require_admin(admin)  # Before the fields' errors can tell who exists.
        fields = parsed(ForgeAccountRequest, request.data)
        if "account_id" in fields:
            account = Account(fields["account_id"], fields["login"])
        else:
            account = find_account(admin, fields["forge"], fields["login"])
        link = link_account(admin, fields["forge"], account, fields["user"])
        return Response(ForgeAccountSerializer(link).data, status=201)

    def destroy(self, request: Request, pk: str) -> Response:
        """Unlinks the account."""
        unlink_account(caller(request), int(pk))
        return Response(status=204)


class Deliveries(ListModelMixin, GenericViewSet):
    """The outcome of each correctly signed delivery, newest first. For admins."""

    queryset = ForgeDelivery.objects.none()
    serializer_class = ForgeDeliverySerializer

    def get_queryset(self) -> QuerySet[ForgeDelivery]:
        return deliveries_for(caller(self.request))


_router = SimpleRouter()
_router.register("forges/accounts", Accounts, basename="forge-account")
_router.register("forges/deliveries", Deliveries, basename="forge-delivery")

urlpatterns = [
    *(path(f"webhooks/{k}/", Webhook.as_view(kind=k), name=f"webhook-{k}") for k in NAMES),
    re_path(
        rf"^tasks/(?P<pk>{ID_PATTERN})/pull-request/$",
        TaskPullRequest.as_view(),
        name="task-pull-request",
    ),
    *_router.urls,
]

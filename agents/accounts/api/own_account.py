"""The caller's own account, and their tokens."""

from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.mixins import ListModelMixin
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.routers import SimpleRouter
from rest_framework.views import APIView
from rest_framework.viewsets import GenericViewSet

from agents.accounts.actions import passwords, tokens
from agents.accounts.api.people import Invitations, Users, UserSerializer
from agents.accounts.models import ApiToken
from agents.accounts.queries import tokens_for, users_with_roles
from agents.api.requests import ID_PATTERN, caller, parsed


class ProfileRequest(serializers.Serializer):
    first_name = serializers.CharField(required=False, allow_blank=True, max_length=150)
    last_name = serializers.CharField(required=False, allow_blank=True, max_length=150)
    email = serializers.EmailField(required=False, allow_blank=True, max_length=254)
    password = serializers.CharField(
        required=False, trim_whitespace=False, help_text="The current one, to change `email`."
    )


class PasswordRequest(serializers.Serializer):
    current_password = serializers.CharField(trim_whitespace=False)
    new_password = serializers.CharField(trim_whitespace=False)


class TokenRequest(serializers.Serializer):
    name = serializers.CharField(max_length=tokens.LONGEST_NAME)
    expires_days = serializers.IntegerField(
        required=False, allow_null=True, min_value=1, max_value=tokens.MOST_DAYS
    )
    read_only = serializers.BooleanField(required=False)  # type: ignore[assignment]
    metrics_only = serializers.BooleanField(
        required=False, help_text="For an admin's scraper: it opens nothing but /metrics."
    )


class TokenSerializer(serializers.ModelSerializer):
    user = serializers.CharField(source="user.username")
    state = serializers.CharField(help_text="active, expired or revoked.")

    class Meta:
        model = ApiToken
        fields = [
            *("id", "user", "name", "ending", "read_only", "metrics_only", "state"),
            *("created", "expires", "last_used"),
        ]


class NewTokenSerializer(TokenSerializer):
    token = serializers.SerializerMethodField(help_text="Shown this once.")

    class Meta(TokenSerializer.Meta):
        fields = [*TokenSerializer.Meta.fields, "token"]

    def get_token(self, token: ApiToken) -> str:
        return self.context["secret"]


class Account(APIView):
    @extend_schema(summary="The caller's account", responses=UserSerializer)
    def get(self, request: Request) -> Response:
        return _account(caller(request))

    @extend_schema(
        summary="Change name or e-mail", request=ProfileRequest, responses=UserSerializer
    )
    def patch(self, request: Request) -> Response:
        fields = parsed(ProfileRequest, request.data)
        passwords.change_profile(caller(request), fields, fields.get("password", ""))
        return _account(caller(request))


class Password(APIView):
    @extend_schema(summary="Change the password", request=PasswordRequest, responses={204: None})
    def post(self, request: Request) -> Response:
        typed = parsed(PasswordRequest, request.data)
        passwords.change_password(caller(request), typed["current_password"], typed["new_password"])
        if request.auth is None:
            update_session_auth_hash(request, caller(request))
        return Response(status=204)


class Tokens(ListModelMixin, GenericViewSet):
    """The caller's API tokens. An admin sees and revokes everyone's."""

    queryset = ApiToken.objects.none()
    serializer_class = TokenSerializer
    lookup_value_regex = ID_PATTERN

    def get_queryset(self) -> QuerySet[ApiToken]:
        return tokens_for(caller(self.request))

    @extend_schema(request=TokenRequest, responses={201: NewTokenSerializer})
    def create(self, request: Request) -> Response:
        """Makes a token. One that is made with another token expires no later than that one."""
        user, fields = caller(request), parsed(TokenRequest, request.data)
        not_after = request.auth.expires if isinstance(request.auth, ApiToken) else None
        token, secret = tokens.issue_token(user, by=user, not_after=not_after, **fields)
        return Response(NewTokenSerializer(token, context={"secret": secret}).data, status=201)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def revoke(self, request: Request, pk: str) -> Response:
        """Ends the token, and closes the sockets that use it."""
        return Response(TokenSerializer(tokens.revoke_token(caller(request), int(pk))).data)


def _account(user: User) -> Response:
    return Response(UserSerializer(users_with_roles().get(pk=user.pk)).data)


_router = SimpleRouter()
_router.register("tokens", Tokens, basename="token")
_router.register("invitations", Invitations, basename="invitation")
_router.register("users", Users, basename="user")

urlpatterns = [
    path("account/", Account.as_view(), name="account"),
    path("account/password/", Password.as_view(), name="account-password"),
    *_router.urls,
]

"""/api/v1/invitations/ and /api/v1/users/."""

from typing import Any

from django.contrib.auth.models import User
from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.mixins import ListModelMixin
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.viewsets import GenericViewSet, ReadOnlyModelViewSet

from agents.accounts.actions import invitations
from agents.accounts.actions.passwords import make_reset_link
from agents.accounts.actions.single_sign_on import disconnect_account
from agents.accounts.actions.users import change_access
from agents.accounts.models import Invitation
from agents.accounts.queries import get_user, invitations_for, site_wide_role, users_for
from agents.api.requests import ID_PATTERN, caller, parsed
from agents.models import Role


class RoleField(serializers.ChoiceField):
    def __init__(self, *, required: bool = True) -> None:
        super().__init__([role.name.lower() for role in Role], required=required)

    def to_internal_value(self, data: Any) -> Any:
        return Role[super().to_internal_value(data).upper()]

    def to_representation(self, value: Any) -> str:
        return Role(value).name.lower()


class InvitationRequest(serializers.Serializer):
    role = RoleField()
    repository = serializers.IntegerField(
        required=False, allow_null=True, source="repository_id", help_text="Null is site-wide."
    )
    email = serializers.EmailField(required=False, allow_blank=True, max_length=254)
    expires_days = serializers.IntegerField(
        required=False, min_value=1, max_value=invitations.MOST_DAYS
    )


class InvitationSerializer(serializers.ModelSerializer):
    role = RoleField()
    invited_by = serializers.CharField(source="invited_by.username")
    state = serializers.CharField(help_text="active, accepted, expired, revoked or suspended.")

    class Meta:
        model = Invitation
        fields = ["id", "role", "repository", "email", "invited_by", "state", "created", "expires"]


class InvitedSerializer(serializers.Serializer):
    invitation = InvitationSerializer()
    link = serializers.CharField(help_text="Shown this once.")
    emailed = serializers.BooleanField()


class AccessRequest(serializers.Serializer):
    role = RoleField(required=False)
    is_active = serializers.BooleanField(required=False, allow_null=True)


class UserSerializer(serializers.ModelSerializer):
    role = serializers.SerializerMethodField(help_text="The site-wide one.")

    class Meta:
        model = User
        fields = [
            *("id", "username", "first_name", "last_name", "email"),
            *("role", "is_active", "last_login"),
        ]

    def get_role(self, user: User) -> str:
        return site_wide_role(user).name.lower()


class ResetLinkSerializer(serializers.Serializer):
    link = serializers.CharField()


class Invitations(ListModelMixin, GenericViewSet):
    """The invitations to repositories that the caller maintains. An admin sees all."""

    queryset = Invitation.objects.none()
    serializer_class = InvitationSerializer
    lookup_value_regex = ID_PATTERN

    def get_queryset(self) -> QuerySet[Invitation]:
        return invitations_for(caller(self.request))

    @extend_schema(request=InvitationRequest, responses={201: InvitedSerializer})
    def create(self, request: Request) -> Response:
        """Makes a link that works once. With `email` it is also sent, where mail is set up."""
        invited = invitations.invite(caller(request), **parsed(InvitationRequest, request.data))
        return Response(InvitedSerializer(invited).data, status=201)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def revoke(self, request: Request, pk: str) -> Response:
        """Ends a link that has not been used."""
        invitation = invitations.revoke_invitation(caller(request), int(pk))
        return Response(InvitationSerializer(invitation).data)


class Users(ReadOnlyModelViewSet):
    """Every account, for admins. Others see none."""

    queryset = User.objects.none()
    serializer_class = UserSerializer
    lookup_value_regex = ID_PATTERN

    def get_queryset(self) -> QuerySet[User]:
        return users_for(caller(self.request))

    @extend_schema(request=AccessRequest)
    def partial_update(self, request: Request, pk: str) -> Response:
        """Sets the site-wide role, or deactivates the user, which stops their running tasks."""
        user = change_access(caller(request), int(pk), **parsed(AccessRequest, request.data))
        return Response(UserSerializer(user).data)

    @extend_schema(request=None, responses=ResetLinkSerializer)
    @action(detail=True, methods=["post"], url_path="reset-link")
    def reset_link(self, request: Request, pk: str) -> Response:
        """Makes a link that sets the user's password, once, within a day."""
        admin = caller(request)
        return Response({"link": make_reset_link(get_user(admin, int(pk)), by=admin)})

    @extend_schema(request=None, responses={204: None})
    @action(detail=True, methods=["post"], url_path="disconnect-sso")
    def disconnect_sso(self, request: Request, pk: str) -> Response:
        """Forgets who the user is at the single sign-on provider."""
        disconnect_account(caller(request), int(pk))
        return Response(status=204)

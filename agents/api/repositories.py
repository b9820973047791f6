"""/api/v1/repositories/ and memberships/."""

from typing import Any

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from agents.accounts.actions.memberships import remove_role, require_role_giver, set_role
from agents.actions.registry import sync_registry
from agents.actions.repositories import add_repository, change_repository, remove_repository
from agents.actions.validation import LONGEST_TEXT
from agents.api.listing import IdFilter, Resource
from agents.api.requests import (
    ROLE_NAMES,
    MembershipRequest,
    RoleRequest,
    caller,
    parsed,
)
from agents.flow.config import CODER_ROLES, MODEL_ROLES, PURPOSES
from agents.flow.second_person import TRIGGERS
from agents.models import Membership, Repository, Role
from agents.queries.access import get_repository, memberships_for, repositories_for
from agents.refusals import Refusal

_COMMANDS = [f"{purpose}_command" for purpose in PURPOSES]


class RepositorySerializer(serializers.ModelSerializer):
    second_person_triggers = serializers.ListField(
        child=serializers.ChoiceField(list(TRIGGERS)), required=False, max_length=100
    )

    class Meta:
        model = Repository
        fields = [
            *("id", "name", "path", "url", "default_branch", "description"),
            *("push", "open_pull_requests", "approve_plans", "approve_setup", "accept_memories"),
            *("route", "work_ahead", "review_pull_requests"),
            *("second_person_always", "second_person_triggers", "second_person_paths"),
            *_COMMANDS,
            "hunk_check_seconds",
            *("sandbox_image", "package_mirrors", "sandbox_variables"),
            *("model", *(f"{role}_model" for role in MODEL_ROLES)),
            *(f"{role}_agent" for role in CODER_ROLES),
            "fetch_hosts",
        ]
        # The action checks uniqueness, after permissions, so that no name or path is revealed.
        validators: list[Any] = []
        extra_kwargs = {
            "name": {"required": False, "validators": []},
            "path": {"required": False},
            "url": {"required": False},
            **{
                name: {"max_length": LONGEST_TEXT}
                for name in ("description", "fetch_hosts", *_COMMANDS)
            },
        }


class RepositoryFilters(filters.FilterSet):
    name = filters.CharFilter(lookup_expr="iexact")


class Repositories(Resource):
    """The repositories that you may see, with their settings and policy."""

    queryset = Repository.objects.none()
    serializer_class = RepositorySerializer
    filterset_class = RepositoryFilters
    search_fields = ["name", "path", "url"]
    ordering_fields = ["id", "name"]

    def get_queryset(self) -> QuerySet[Repository]:
        sync_registry()
        return repositories_for(caller(self.request))

    def create(self, request: Request) -> Response:
        """An admin adds a repository by its `url`, or by its `path` on the server."""
        fields = parsed(RepositorySerializer, request.data)
        path, url = fields.pop("path", ""), fields.pop("url", "")
        if bool(path) == bool(url):
            raise Refusal("Give either the repository's url, or its path on the server.")
        repository = add_repository(caller(request), path or url, fields)
        return Response(RepositorySerializer(repository).data, status=201)

    def partial_update(self, request: Request, pk: str) -> Response:
        """A maintainer changes settings and policy, and an admin also mirrors, `path` or `url`."""
        repository = self.get_object()
        fields = parsed(RepositorySerializer, request.data, partial=True)
        changed = change_repository(caller(request), repository, fields)
        return Response(RepositorySerializer(changed).data)

    def destroy(self, request: Request, pk: str) -> Response:
        """An admin removes one that has no task. Its folder is not touched."""
        remove_repository(caller(request), self.get_object())
        return Response(status=204)


class MembershipSerializer(serializers.ModelSerializer):
    user = serializers.CharField(source="user.username")
    role = serializers.SerializerMethodField()

    class Meta:
        model = Membership
        fields = ["id", "user", "repository", "role"]

    def get_role(self, membership: Membership) -> str:
        return Role(membership.role).name.lower()


class MembershipFilters(filters.FilterSet):
    repository = IdFilter("repository_id")
    user = filters.CharFilter("user__username")
    site_wide = filters.BooleanFilter("repository", "isnull")


class Memberships(Resource):
    """Your own roles, and those that you may change. A null `repository` is a site-wide one."""

    queryset = Membership.objects.none()
    serializer_class = MembershipSerializer
    filterset_class = MembershipFilters

    def get_queryset(self) -> QuerySet[Membership]:
        return memberships_for(caller(self.request)).order_by("pk")

    @extend_schema(request=MembershipRequest)
    def create(self, request: Request) -> Response:
        """Give a role, in place of any that the user has there. A site-wide one needs an admin."""
        user, fields = caller(request), parsed(MembershipRequest, request.data)
        repository = get_repository(user, fields["repository"]) if "repository" in fields else None
        require_role_giver(user, repository)  # First, so that no user name is revealed.
        member = User.objects.filter(username=fields["user"]).first()
        if member is None:
            raise Refusal(f"There is no user named {fields['user']}: check the name.")
        membership = set_role(user, member, repository, ROLE_NAMES[fields["role"]])
        return Response(MembershipSerializer(membership).data, status=201)

    @extend_schema(request=RoleRequest)
    def partial_update(self, request: Request, pk: str) -> Response:
        """Change a role."""
        old, role = self.get_object(), ROLE_NAMES[parsed(RoleRequest, request.data)["role"]]
        membership = set_role(caller(request), old.user, old.repository, role)
        return Response(MembershipSerializer(membership).data)

    def destroy(self, request: Request, pk: str) -> Response:
        """Take a role away. The user's site-wide role then applies in that repository."""
        remove_role(caller(request), self.get_object())
        return Response(status=204)

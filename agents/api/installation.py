"""/api/v1/settings/ and model-profiles/, which are for admins."""

import math
import re
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from agents.actions import installation
from agents.actions.installation import remove_model_profile, save_model_profile
from agents.api.listing import Resource
from agents.api.requests import LARGEST_ID, caller, parsed, refuse_unknown_fields
from agents.flow.config import CODER_ROLES, MODEL_ROLES
from agents.models import Installation
from agents.models.model_profiles import ModelProfile
from agents.queries import models_in_use, setup
from agents.queries.access import get_repository, require_admin
from agents.queries.configuration import role_agents, role_models
from agents.web.setup_form import SetupForm, further_fields

_MODEL_FIELDS = ["model", *(f"{role}_model" for role in MODEL_ROLES)]
# Only known names are accepted: in the environment, others could set a command or a path.
_PROVIDER_SETTING = re.compile(r"[A-Z0-9_]{1,60}_(API_KEY|BASE_URL|API_BASE)")
_MOST_PROVIDER_SETTINGS = 100


class SettingsSerializer(serializers.ModelSerializer):
    default_repository = serializers.IntegerField(
        source="default_repository_id",
        required=False,
        allow_null=True,
        min_value=0,
        max_value=LARGEST_ID,
    )
    providers = serializers.DictField(
        child=serializers.CharField(allow_blank=True, max_length=4000),
        required=False,
        write_only=True,
        help_text='Keys and other settings by name, such as OPENAI_API_KEY. "" removes one.',
    )
    saved_providers = serializers.SerializerMethodField()
    allow_local_sandbox = serializers.BooleanField(
        required=False, help_text="Where no sandbox works, commands run as plain processes."
    )
    models_in_force = serializers.DictField(child=serializers.CharField(), read_only=True)
    agents_in_force = serializers.DictField(child=serializers.CharField(), read_only=True)
    sandbox = serializers.CharField(
        read_only=True, help_text="Empty if commands cannot run. `remote` if other hosts run them."
    )
    lacking = serializers.CharField(read_only=True, help_text="What would stop a task, if any.")

    class Meta:
        model = Installation
        fields = [
            *_MODEL_FIELDS,
            *(f"{role}_agent" for role in CODER_ROLES),
            *("default_repository", "providers", "saved_providers", "allow_local_sandbox"),
            *("models_in_force", "agents_in_force", "sandbox", "lacking"),
        ]

    def get_saved_providers(self, values: dict[str, Any]) -> list[str]:
        return sorted(Installation.load().providers)

    def validate_providers(self, values: dict[str, str]) -> dict[str, str]:
        # No message repeats a name, which may be a key that was pasted in the wrong place.
        further = further_fields()
        is_known = (name in further or _PROVIDER_SETTING.fullmatch(name) for name in values)
        if len(values) > _MOST_PROVIDER_SETTINGS or not all(is_known):
            raise ValidationError(
                f"Send {_MOST_PROVIDER_SETTINGS} at most, named like OPENAI_API_KEY, "
                "OPENAI_BASE_URL or GROQ_API_BASE, or like a field of the settings page."
            )
        for name, value in values.items():
            if name in further:
                further[name].clean(value)
            elif not name.endswith("_KEY"):
                SetupForm.base_fields["base_url"].clean(value)
        return values


class Settings(APIView):
    serializer_class = SettingsSerializer

    def get(self, request: Request) -> Response:
        """The installation's settings. Keys are never sent back, only their names."""
        user = caller(request)
        require_admin(user)
        sandbox = setup.sandbox_state()
        values = models_in_use.chosen_models() | {
            "default_repository_id": Installation.load().default_repository_id,
            "allow_local_sandbox": sandbox.allowed_by is not None,
            "models_in_force": role_models(),
            **models_in_use.chosen_agents(),
            "agents_in_force": role_agents(),
            "sandbox": sandbox.backend,
            "lacking": setup.what_is_lacking(user),
        }
        return Response(SettingsSerializer(values).data)

    def patch(self, request: Request) -> Response:
        """Change the settings that are sent: all of them or, if one is refused, none."""
        user = caller(request)
        require_admin(user)
        fields = parsed(SettingsSerializer, request.data, partial=True)
        with installation.keeping_coders_usable():
            if fields.keys() & _MODEL_FIELDS:
                chosen = models_in_use.chosen_models() | fields
                by_role = {role: chosen[f"{role}_model"] for role in MODEL_ROLES}
                installation.set_models(user, chosen["model"], by_role)
            installation.set_agents(user, fields)
            if "providers" in fields:
                installation.set_provider_settings(user, fields["providers"])
            if "default_repository" in request.data:  # Null too, which clears it.
                chosen_id = fields.get("default_repository_id")
                repository = None if chosen_id is None else get_repository(user, chosen_id)
                installation.set_default_repository(user, repository)
            if "allow_local_sandbox" in fields:
                installation.allow_local_sandbox(user, allowed=fields["allow_local_sandbox"])
        return self.get(request)


class ModelProfileSerializer(serializers.ModelSerializer):
    class Meta:
        model = ModelProfile
        fields = [
            *("id", "name", "tool_calls", "reasoning_effort", "sees_images"),
            *("context_tokens", "prompt_price", "completion_price"),
        ]
        extra_kwargs = {
            "context_tokens": {"max_value": LARGEST_ID},
            "prompt_price": {"max_value": 10**6},
            "completion_price": {"max_value": 10**6},
        }

    def validate(self, fields: dict[str, Any]) -> dict[str, Any]:
        if any(isinstance(value, float) and math.isnan(value) for value in fields.values()):
            raise ValidationError("A price is a number of dollars, such as 0.15.")
        return fields


class ModelProfiles(Resource):
    """What an admin has said about a model: how it calls tools, its context and its prices."""

    queryset = ModelProfile.objects.none()
    serializer_class = ModelProfileSerializer
    search_fields = ["name"]
    ordering_fields = ["id", "name"]

    def check_permissions(self, request: Request) -> None:
        super().check_permissions(request)
        require_admin(caller(request))

    def get_queryset(self) -> QuerySet[ModelProfile]:
        return ModelProfile.objects.all()

    def create(self, request: Request) -> Response:
        return self._save(request, ModelProfile(), status=201)

    def partial_update(self, request: Request, pk: str) -> Response:
        return self._save(request, self.get_object(), status=200)

    def destroy(self, request: Request, pk: str) -> Response:
        remove_model_profile(caller(request), self.get_object())
        return Response(status=204)

    def _save(self, request: Request, profile: ModelProfile, status: int) -> Response:
        sent = ModelProfileSerializer(profile, data=request.data, partial=bool(profile.pk))
        refuse_unknown_fields(sent, request.data)
        sent.is_valid(raise_exception=True)
        save_model_profile(caller(request), profile, sent.validated_data)
        return Response(ModelProfileSerializer(profile).data, status=status)

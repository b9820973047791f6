"""The shapes of what clients send. What the values must mean is for the actions to say."""

import math
from typing import Any, cast

from django.contrib.auth.models import User
from rest_framework import serializers
from rest_framework.request import Request

from agents.models import Memory
from agents.rules.memories import Kind
from agents.rules.plans import MOST_ITEMS

ID_PATTERN = r"[0-9]{1,9}"
_LARGEST_ID = 2**31 - 1


def caller(request: Request) -> User:
    return cast(User, request.user)


def parsed(shape: type[serializers.Serializer], data: Any) -> dict[str, Any]:
    """The valid fields of `data`. A null counts as left out."""
    serializer = shape(data=data)
    serializer.is_valid(raise_exception=True)
    return {name: value for name, value in serializer.validated_data.items() if value is not None}


def _optional_text() -> serializers.CharField:
    return serializers.CharField(required=False, allow_blank=True, allow_null=True)


def _optional_id() -> serializers.IntegerField:
    return serializers.IntegerField(
        required=False, allow_null=True, min_value=0, max_value=_LARGEST_ID
    )


class TaskRequest(serializers.Serializer):
    task = serializers.CharField(allow_blank=True)
    repo = _optional_text()
    approve_plan = serializers.BooleanField(required=False, allow_null=True)
    max_tokens = serializers.IntegerField(
        required=False, allow_null=True, min_value=1, max_value=10**12
    )
    max_cost_usd = serializers.FloatField(required=False, allow_null=True)

    def validate_max_cost_usd(self, value: float | None) -> float | None:
        if value is not None and not (math.isfinite(value) and value > 0):
            raise serializers.ValidationError("Give an amount above 0, or leave it out.")
        return value


class DecisionRequest(serializers.Serializer):
    # A ChoiceField, as DRF reads a missing boolean in a form as false, which here rejects.
    approved = serializers.ChoiceField(choices=[True, False, "true", "false"])
    approval_id = _optional_id()
    comment = _optional_text()
    rework = serializers.BooleanField(required=False, allow_null=True)

    def validate_approved(self, value: bool | str) -> bool:
        return value in (True, "true")


class TaskQuery(serializers.Serializer):
    task = _optional_id()
    after = _optional_id()


class MessageRequest(serializers.Serializer):
    text = serializers.CharField(allow_blank=True)


class RewindRequest(serializers.Serializer):
    checkpoint = serializers.IntegerField(min_value=0, max_value=_LARGEST_ID)
    note = _optional_text()


class ForkRequest(RewindRequest):
    model = _optional_text()


class CheckpointQuery(serializers.Serializer):
    against = _optional_id()


class RepositoryRequest(serializers.Serializer):
    path = serializers.CharField(allow_blank=True, max_length=1000)


class PlanItem(serializers.Serializer):
    description = serializers.CharField(allow_blank=True)
    acceptance = _optional_text()
    verify = _optional_text()
    status = _optional_text()

    def validate(self, fields: dict[str, Any]) -> dict[str, str]:
        return {name: value or "" for name, value in fields.items()}


class PlanRequest(serializers.Serializer):
    items = serializers.ListField(child=PlanItem())
    comment = _optional_text()

    def to_internal_value(self, data: Any) -> Any:
        # Before each item is checked. Those that are done may come too, hence the slack.
        items = data.get("items") if isinstance(data, dict) else None
        if isinstance(items, list) and len(items) > 10 * MOST_ITEMS:
            raise serializers.ValidationError({"items": [f"Send {MOST_ITEMS} items at most."]})
        return super().to_internal_value(data)


class MemoryEdit(serializers.Serializer):
    kind = _optional_text()
    text = _optional_text()
    mistake = _optional_text()
    enforcement = _optional_text()
    paths = _optional_text()

    def validate(self, fields: dict[str, Any]) -> dict[str, Any]:
        if not fields:
            raise serializers.ValidationError(
                f"Send any of {', '.join(self.fields)}. For the state, use accept/ or reject/."
            )
        return fields


class NewMemory(MemoryEdit):
    repository = serializers.IntegerField(min_value=0, max_value=_LARGEST_ID)


class MemoryQuery(serializers.Serializer):
    repository = _optional_id()
    task = _optional_id()
    state = serializers.ChoiceField(Memory.State.values, required=False)
    kind = serializers.ChoiceField([kind.value for kind in Kind], required=False)

"""Serializers of requests. They check types, and the actions check what the values mean."""

import math
from typing import Any, cast

from django.contrib.auth.models import User
from django.http import QueryDict
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request

from agents.adapters.attachments.files import MOST_FILES
from agents.flow.plan_limits import MOST_ITEMS
from agents.flow.table import ROUTE_CHOICES
from agents.models import Role
from agents.refusals import Refusal
from agents.web.uploads import uploaded_files

ID_PATTERN = r"[0-9]{1,9}"
LARGEST_ID = 2**31 - 1
ROLE_NAMES = {role.name.lower(): role for role in Role if role != Role.ADMIN}


def caller(request: Request) -> User:
    return cast(User, request.user)


def parsed(
    shape: type[serializers.Serializer], data: Any, *, partial: bool = False
) -> dict[str, Any]:
    """The valid fields of `data`. A null counts as left out, and an unknown field is refused."""
    serializer = shape(data=data, partial=partial)
    refuse_unknown_fields(serializer, data)
    serializer.is_valid(raise_exception=True)
    return {name: value for name, value in serializer.validated_data.items() if value is not None}


def parsed_with_files(shape: type[serializers.Serializer], request: Request) -> dict[str, Any]:
    return parsed(shape, request.data) | {"attachments": uploaded_files(request)}


def json_or_multipart(
    plain: type[serializers.Serializer], with_files: type[serializers.Serializer]
) -> dict[str, Any]:
    """For the schema of a request that may carry files."""
    return {"application/json": plain, "multipart/form-data": with_files}


def parsed_query(shape: type[serializers.Serializer], query: QueryDict) -> dict[str, Any]:
    """As `parsed`, but a query string may also hold what others read, such as `format`."""
    known = query.copy()
    for name in query.keys() - shape().fields.keys():
        del known[name]
    return parsed(shape, known)


def refuse_unknown_fields(field: serializers.Field, data: Any) -> None:
    """A misspelt name that was passed over would leave a choice unmade, or a guard switched off."""
    if isinstance(field, serializers.ListField | serializers.ListSerializer):
        for each in data if isinstance(data, list) and field.child else ():
            refuse_unknown_fields(cast(serializers.Field, field.child), each)
    elif isinstance(field, serializers.Serializer) and isinstance(data, dict):
        for name in sorted(data.keys() - {"csrfmiddlewaretoken"}):
            if name not in field.fields:
                known = ", ".join(key for key, each in field.fields.items() if not each.read_only)
                raise Refusal(f"{name[:40]!r} is no field here: send any of {known}.")
            refuse_unknown_fields(field.fields[name], data[name])


def optional_text() -> serializers.CharField:
    return serializers.CharField(required=False, allow_blank=True, allow_null=True)


def _optional_id() -> serializers.IntegerField:
    return serializers.IntegerField(
        required=False, allow_null=True, min_value=0, max_value=LARGEST_ID
    )


class TaskRequest(serializers.Serializer):
    task = serializers.CharField(allow_blank=True, required=False, help_text="Or give `review`.")
    review = optional_text()
    repo = optional_text()
    base = optional_text()
    agent = optional_text()
    route = serializers.ChoiceField(
        ROUTE_CHOICES,
        required=False,
        allow_blank=True,
        allow_null=True,
        help_text="The repository's, if left out. With it, the request is taken as one for code.",
        error_messages={"invalid_choice": "There is no such route: choose full or quick."},
    )
    approve_plan = serializers.BooleanField(required=False, allow_null=True)
    max_tokens = serializers.IntegerField(
        required=False, allow_null=True, min_value=1, max_value=10**12
    )
    max_cost_usd = serializers.FloatField(required=False, allow_null=True)

    def validate_max_cost_usd(self, value: float | None) -> float | None:
        if value is not None and not (math.isfinite(value) and value > 0):
            raise serializers.ValidationError("Give an amount above 0, or leave it out.")
        return value


class _WithFiles(serializers.Serializer):
    attachments = serializers.ListField(
        child=serializers.FileField(allow_empty_file=True),
        required=False,
        help_text=f"Up to {MOST_FILES} images or text files. Repeat the field for each.",
    )


class TaskUpload(TaskRequest, _WithFiles):
    pass


@extend_schema_field(bool)
class _Verdict(serializers.ChoiceField):
    """DRF reads a missing boolean in a form as false, which here would reject."""


class Decision(serializers.Serializer):
    approved = _Verdict([True, False, "true", "false"], help_text="False stops the task.")
    comment = optional_text()
    rework = serializers.BooleanField(
        required=False, allow_null=True, help_text="With `approved: false`, send it back instead."
    )
    message = serializers.CharField(
        required=False, allow_blank=True, allow_null=True, help_text="An edited commit message."
    )
    all_repositories = serializers.BooleanField(
        required=False, allow_null=True, help_text="For an admin who approves a fabrication."
    )

    def validate_approved(self, value: bool | str) -> bool:
        return value in (True, "true")


class FixRequest(serializers.Serializer):
    findings = serializers.ListField(
        child=serializers.IntegerField(min_value=0, max_value=LARGEST_ID), help_text="Their ids."
    )
    note = optional_text()


class ApproveRequest(serializers.Serializer):
    trees = serializers.ListField(
        child=serializers.CharField(), help_text="Those of the lowest changes of `stack`, in order."
    )
    comment = optional_text()


class DecisionRequest(Decision):
    approval_id = _optional_id()


class StatusQuery(serializers.Serializer):
    task = _optional_id()


class TaskQuery(StatusQuery):
    after = _optional_id()


class MessageRequest(serializers.Serializer):
    text = optional_text()
    choice = optional_text()
    question_key = optional_text()


class MessageUpload(MessageRequest, _WithFiles):
    pass


class RewindRequest(serializers.Serializer):
    checkpoint = serializers.IntegerField(min_value=0, max_value=LARGEST_ID)
    note = optional_text()


class ForkRequest(RewindRequest):
    model = optional_text()
    agent = optional_text()


class ResumeRequest(serializers.Serializer):
    model = serializers.CharField(
        required=False, allow_blank=True, help_text="Replaces the task's own. Empty drops that."
    )
    agent = serializers.CharField(required=False, allow_blank=True, help_text="Likewise.")


class CheckpointQuery(serializers.Serializer):
    against = _optional_id()


class VerifyRequest(serializers.Serializer):
    verify = serializers.CharField(allow_blank=True, help_text="A shell command, or empty.")


class RoleRequest(serializers.Serializer):
    role = serializers.ChoiceField(list(ROLE_NAMES))


class MembershipRequest(RoleRequest):
    user = serializers.CharField(max_length=150, help_text="A user's name.")
    repository = serializers.IntegerField(
        allow_null=True, min_value=0, max_value=LARGEST_ID, help_text="Null for a site-wide role."
    )


class PlanItem(serializers.Serializer):
    description = serializers.CharField(allow_blank=True)
    acceptance = optional_text()
    verify = optional_text()
    status = optional_text()
    commit = serializers.CharField(read_only=True)  # So that a status's items can be sent back.

    def validate(self, fields: dict[str, Any]) -> dict[str, str]:
        return {name: value or "" for name, value in fields.items()}


class PlanRequest(serializers.Serializer):
    items = serializers.ListField(child=PlanItem())
    comment = optional_text()

    def to_internal_value(self, data: Any) -> Any:
        # Limit the length before validating items. Done items may be sent too, hence the slack.
        items = data.get("items") if isinstance(data, dict) else None
        if isinstance(items, list) and len(items) > 10 * MOST_ITEMS:
            raise serializers.ValidationError({"items": [f"Send {MOST_ITEMS} items at most."]})
        return super().to_internal_value(data)

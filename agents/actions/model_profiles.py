"""What an admin says about a model."""

from collections.abc import Mapping
from typing import Any

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError

from agents.engine.history.audit import record_audit
from agents.engine.locks import locked_database
from agents.models.model_profiles import ModelProfile
from agents.queries.access import require_admin
from agents.refusals import Refusal


@locked_database()
def save_model_profile(user: User, profile: ModelProfile, fields: Mapping[str, Any]) -> None:
    require_admin(user)
    action = "Changed a model profile" if profile.pk else "Added a model profile"
    for name, value in fields.items():
        setattr(profile, name, value)
    # Whoever has just changed the server must not wait a day for it to be believed.
    profile.refused_tools = profile.refused_length = profile.stated_context_tokens = None
    try:
        profile.full_clean()
    except ValidationError as error:
        raise Refusal(" ".join(error.messages)) from error
    profile.save()
    detail = "\n".join(f"{name}: {value}" for name, value in fields.items())
    record_audit(user, action, profile.name, detail=detail)


@locked_database()
def remove_model_profile(user: User, profile: ModelProfile) -> None:
    require_admin(user)
    record_audit(user, "Deleted a model profile", profile.name)
    profile.delete()

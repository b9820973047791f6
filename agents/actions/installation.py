"""What an admin sets for the whole installation."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.forms import model_to_dict

from agents.actions.coders import checked_agent_fields, refuse_new_problems
from agents.adapters.sandbox.exposure import REMOTE_FIX
from agents.engine.history.audit import record_audit
from agents.engine.locks import locked_database
from agents.models import Installation, Repository
from agents.models.model_profiles import ModelProfile
from agents.queries.access import require_admin
from agents.queries.coders import configured_problems
from agents.queries.configuration import forbids_plain_processes
from agents.refusals import Refusal


def set_models(user: User, model: str, by_role: Mapping[str, str]) -> None:
    """Store the models. `by_role` is keyed by MODEL_ROLES, and "" means the common model."""
    chosen = [model, *(f"{role}: {name}" for role, name in by_role.items() if name.strip())]
    with _changing(user, f"Models: {', '.join(chosen)}") as installation:
        installation.model = model.strip()
        for role, name in by_role.items():
            setattr(installation, f"{role}_model", name.strip())


def set_agents(user: User, fields: Mapping[str, Any]) -> None:
    """Store `coder_1_agent` and `coder_2_agent`, if they are among the fields. "" follows .env."""
    require_admin(user)
    agents = checked_agent_fields(user, fields)
    chosen = ", ".join(f"{field}: {name or 'as in .env'}" for field, name in agents.items())
    with _changing(user, f"Agents: {chosen}") as installation:
        vars(installation).update(agents)


@contextmanager
def keeping_coders_usable() -> Iterator[None]:
    """Undo the changes made within, and raise UnusableCoder, if they leave a coder unusable."""
    with locked_database():
        before = configured_problems()
        yield
        refuse_new_problems(before, configured_problems())


def set_provider_settings(user: User, values: Mapping[str, str]) -> None:
    """Store keys, base URLs and efforts, named as in the environment. "" removes one."""
    with _changing(user, f"Providers: {', '.join(values)}") as installation:
        merged = installation.providers | {name: value.strip() for name, value in values.items()}
        installation.providers = {name: value for name, value in merged.items() if value}


def set_default_repository(user: User, repository: Repository | None) -> None:
    with _changing(user, f"Default repository: {repository or 'none'}") as installation:
        installation.default_repository = repository


def allow_local_sandbox(user: User, *, allowed: bool) -> None:
    """Consent to commands running as plain processes where no sandbox works."""
    with _changing(user, f"Plain processes: {'allowed' if allowed else 'refused'}") as installation:
        if allowed and forbids_plain_processes():
            raise Refusal(
                "Plain processes are refused while Daedalus listens beyond loopback: "
                f"install bubblewrap, {REMOTE_FIX}"
            )
        installation.local_sandbox_allowed_by = user if allowed else None


@contextmanager
def _changing(user: User, what: str) -> Iterator[Installation]:
    require_admin(user)
    with locked_database():
        installation, _ = Installation.objects.get_or_create(pk=1)
        before = _values(installation)
        yield installation
        installation.save()
        if _values(installation) != before:
            record_audit(user, "Changed the settings", what)


def _values(installation: Installation) -> object:
    # Sealing the same keys twice gives different text, so the keys themselves are compared.
    return model_to_dict(installation), installation.providers


@locked_database()
def save_model_profile(user: User, profile: ModelProfile, fields: Mapping[str, Any]) -> None:
    require_admin(user)
    action = "Changed a model profile" if profile.pk else "Added a model profile"
    for name, value in fields.items():
        setattr(profile, name, value)
    # Whoever has just changed the server must not wait a day for it to be believed.
    profile.refused_tools = profile.refused_length = profile.stated_context_tokens = None
    profile.refused_images = None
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

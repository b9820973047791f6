"""What a failed task's page offers: only the fixes that fit the failure, each with a way back."""

from dataclasses import dataclass, field

from django.contrib.auth.models import User
from django.urls import reverse
from django.utils.http import urlencode

from agents.faults import Remedy
from agents.flow.config import CODER_ROLES, MODEL_ROLES
from agents.models import Role, Task
from agents.queries.access import role_in
from agents.queries.coders import offered_agents


@dataclass
class Fixes:
    links: dict[str, str] = field(default_factory=dict)  # Addresses, by their labels.
    whom_to_ask: list[str] = field(default_factory=list)
    # What was chosen for this task alone is out of the reach of any setting.
    own_model: bool = False
    own_agents: dict[str, str] = field(default_factory=dict)


def fixes_for(user: User, task: Task) -> Fixes:
    repository, fixes = task.repository, Fixes()
    on_settings = on_repository = anchor = ""
    match task.remedy:
        case Remedy.MODEL:
            fixes.own_model = bool(task.model)
            on_settings = "the provider's key or address" if task.model else "the model or its key"
            if not task.model and (repository.model or any(map(repository.model_of, MODEL_ROLES))):
                on_repository = "the repository's own model"
        case Remedy.CODER if task.agent:
            fixes.own_model = bool(task.model)
            fixes.own_agents = {task.agent: task.agent} | offered_agents([repository])
        case Remedy.CODER:
            fixes.own_model = bool(task.model)
            if any(map(repository.agent_of, CODER_ROLES)):
                on_repository = "the repository's own coders"
            if not all(map(repository.agent_of, CODER_ROLES)):
                on_settings = "the coders"
        case Remedy.SANDBOX:
            on_settings, anchor = "the sandbox", "#sandbox"
        case Remedy.REPOSITORY:
            on_repository = "the repository's settings"
    way_back = f"?{urlencode({'next': task.get_absolute_url()})}"
    if on_settings and user.is_superuser:
        fixes.links[f"Fix {on_settings}"] = reverse("settings") + way_back + anchor
    elif on_settings:
        fixes.whom_to_ask.append(f"An admin can fix {on_settings} on the settings page.")
    if on_repository and not repository.is_throwaway:
        if user.is_staff and role_in(user, repository) >= Role.MAINTAINER:
            page = reverse("admin:agents_repository_change", args=[repository.pk])
            fixes.links[f"Fix {on_repository}"] = page + way_back
        else:
            fixes.whom_to_ask.append(f"A maintainer can fix {on_repository}.")
    return fixes

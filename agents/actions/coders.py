"""Checking a person's choice of the agent that a coder is."""

from collections.abc import Mapping
from copy import copy
from typing import Any

from django.contrib.auth.models import User

from agents.actions.validation import validated_text
from agents.adapters.outside.programs import PROGRAMS, program_named
from agents.flow.config import CODER_ROLES
from agents.models import Repository, Task
from agents.queries.coders import coder_problems, configured_agents, configured_problems
from agents.queries.configuration import task_agents, task_models
from agents.refusals import Refusal

_LONGEST_AGENT = 1000
_LONGEST_MODEL = 200


class UnusableCoder(Refusal):
    def __init__(self, sentence: str, role: str) -> None:
        super().__init__(sentence)
        self.field = f"{role}_agent"


def checked_agent(user: User, text: str, repository: Repository | None = None) -> str:
    """An agent's name as it is stored. "" leaves the choice to the settings.

    A command has a program of the server shown in the sandbox, so only an admin names a new one.
    """
    name = validated_text(text, what="agent")
    if len(name) > _LONGEST_AGENT or not name.isprintable():
        raise Refusal(f"Write the agent as one line of at most {_LONGEST_AGENT:,} characters.")
    try:
        is_command = program_named(name) is not None and name not in PROGRAMS
    except ValueError as error:
        raise Refusal(str(error)) from None
    if is_command and not user.is_superuser:
        configured = configured_agents([repository] if repository else [])
        if name not in configured:
            others = "".join(f", or choose {each}" for each in configured if each not in PROGRAMS)
            raise Refusal(
                f"Only an admin may name a new command as the agent: ask one to set it on the "
                f"settings page or for this repository{others}."
            )
    return name


def checked_model(text: str) -> str:
    """The name of a task's own model. "" leaves the choice to the settings."""
    name = validated_text(text, what="model")
    if len(name) > _LONGEST_MODEL:
        raise Refusal(f"The model's name is too long: use {_LONGEST_MODEL} characters at most.")
    return name


def require_usable_coders(task: Task) -> None:
    """Refuse a task, which need not be stored yet, whose agents cannot use their models."""
    refuse_new_problems({}, coder_problems(task_agents(task), task_models(task)))


def checked_agent_fields(
    user: User, fields: Mapping[str, Any], repository: Repository | None = None
) -> dict[str, str]:
    """Those of the fields that name an agent, as they are stored."""
    checked = {}
    for role in CODER_ROLES:
        if (name := f"{role}_agent") in fields:
            try:
                checked[name] = checked_agent(user, fields[name], repository)
            except Refusal as refusal:
                raise UnusableCoder(str(refusal), role) from None
    return checked


def checked_coders(user: User, present: Repository, wanted: Mapping[str, Any]) -> dict[str, str]:
    """As `checked_agent_fields`, if the repository's coders can work with all `wanted` fields."""
    checked = checked_agent_fields(user, wanted, present)
    changed = copy(present)
    vars(changed).update({**wanted, **checked})
    refuse_new_problems(configured_problems(present), configured_problems(changed))
    return checked


def refuse_new_problems(before: Mapping[str, str], after: Mapping[str, str]) -> None:
    """A problem that was there before must not keep anyone from changing something else."""
    for role, problem in after.items():
        if problem != before.get(role):
            raise UnusableCoder(problem, role)

"""Which fabrications an agent has at this moment.

The task's history says what was built and found, so a rewind or a fork takes that along. The
database says what may still be used, and is asked each time, so a retirement is immediate.
"""

import json
from typing import Any

from django.utils.functional import cached_property

from agents.features.fabrications.models import WITHDRAWN, FabricationVersion
from agents.features.fabrications.queries import Status, serving_versions, suspended_in
from agents.features.fabrications.tools import FIND_TOOLS, Fabricated
from agents.harness.conversation import Conversation
from agents.harness.roles import Agent
from agents.harness.step_context import StepContext
from agents.harness.tools.tool import Tool
from agents.models import Entry, Repository
from agents.models.plans import items_of
from agents.text.relevance import scores, within_budget

MOST_RELEVANT = 6
MOST_PICKED_UP = 6  # Of those that the agent has built or found, the latest.
MOST_FOUND = 3
_CHARACTERS = 6000  # For the schemas of the relevant ones.


class Toolbox:
    def __init__(self, step: StepContext, agent: Agent, conversation: Conversation) -> None:
        self._step = step
        self._agent = agent
        self._conversation = conversation

    def offered(self) -> list[Tool]:
        """The fabrications for the next request, after `find_tools` if any are left out."""
        usable = self.usable()
        picked_up = [name for name in self._picked_up() if name in usable][-MOST_PICKED_UP:]
        names = dict.fromkeys([*self._relevant(usable), *picked_up])
        finding = [FIND_TOOLS] if len(names) < len(usable) else []
        return [*finding, *(usable[name] for name in names)]

    def find(self, query: str) -> list[Fabricated]:
        usable = self.usable()
        named = [name for name in query.lower().replace(",", " ").split() if name in usable]
        return [usable[n] for n in dict.fromkeys(named + _ranked(query, usable))][:MOST_FOUND]

    def built(self) -> dict[str, Fabricated]:
        """The tools that this task's coders have built and that may still be used."""
        made = self._built_by_name()
        ids = [each["version"] for each in made.values() if "version" in each]
        versions = FabricationVersion.objects.filter(pk__in=ids).exclude(status__in=WITHDRAWN)
        tools = {name: Fabricated(**each["tool"]) for name, each in made.items() if "tool" in each}
        if ids:
            versions = versions.exclude(pk__in=suspended_in(self._repository))
            tools |= {each.name: as_tool(each) for each in versions if not _is_outdated(each)}
        return tools

    @property
    def _repository(self) -> Repository | None:
        repository = self._step.task.repository
        return repository.copy_of if repository.policy.borrows_tools else repository

    def usable(self) -> dict[str, Fabricated]:
        serving = serving_versions(self._repository)
        tools = {name: as_tool(each) for name, each in serving.items()} | self.built()
        return {name: tool for name, tool in tools.items() if name not in self._agent.tools}

    def _relevant(self, usable: dict[str, Fabricated]) -> list[str]:
        """The approved tools that suit the assignment best. They stay the same in each request."""
        own = self._built_by_name()
        approved = {name: tool for name, tool in usable.items() if name not in own}
        ranked = _ranked(self._assignment, approved)
        if len(approved) <= MOST_RELEVANT:
            ranked += sorted(approved.keys() - set(ranked))
        sizes = {name: len(json.dumps(approved[name].schema())) for name in ranked}
        return sorted(within_budget([ranked], sizes, _CHARACTERS)[:MOST_RELEVANT])

    def _picked_up(self) -> list[str]:
        names = [each["name"] for each in self._built_earlier]
        for entry in self._conversation.entries:
            names += entry.details.get("found", ())
            names += [entry.details["forged"]["name"]] if "forged" in entry.details else []
        return list(dict.fromkeys(reversed(names)))[::-1]

    def _built_by_name(self) -> dict[str, dict[str, Any]]:
        now = (entry.details.get("forged") for entry in self._conversation.of_this_step)
        return {each["name"]: each for each in (*self._built_earlier, *now) if each}

    @cached_property
    def _built_earlier(self) -> list[dict[str, Any]]:
        results = [link.id for link in self._step.path if link.kind == Entry.Kind.RESULT]
        entries = Entry.objects.filter(pk__in=results, details__forged__isnull=False)
        return [details["forged"] for details in entries.values_list("details", flat=True)]

    @cached_property
    def _assignment(self) -> str:
        cursor = self._step.cursor
        items = (item for item in items_of(cursor.plan) if item.index == cursor.item)
        return " ".join([self._step.task.text, *(f"{i.description} {i.acceptance}" for i in items)])


def as_tool(version: FabricationVersion) -> Fabricated:
    return Fabricated(
        version.name,
        version.description,
        {},
        schema_given=version.parameters,
        version_id=version.pk,
    )


def _is_outdated(version: FabricationVersion) -> bool:
    """Whether a later approved version has replaced it, also for the task that built it."""
    return version.status == Status.SUPERSEDED and version.approval.decided_at is not None


def _ranked(query: str, tools: dict[str, Fabricated]) -> list[str]:
    """The names of the tools that share words with the query, best first."""
    found = scores(query, {name: f"{name} {tool.description}" for name, tool in tools.items()})
    return sorted((name for name in found if found[name]), key=lambda name: (-found[name], name))

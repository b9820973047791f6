"""Narrowing a queue by repository, trigger and age."""

from datetime import timedelta
from typing import Any

from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils import timezone

from agents.flow.second_person import TRIGGERS
from agents.queries.access import repositories_for
from agents.queries.status import with_trigger
from agents.web.refused import person

_AGES = {"hour": timedelta(hours=1), "day": timedelta(days=1), "week": timedelta(weeks=1)}


class _Choice(admin.SimpleListFilter):
    def narrowed(self, waiting: QuerySet[Any], choice: str) -> QuerySet[Any]:
        raise NotImplementedError

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        if not (choice := self.value()):
            return queryset
        if choice not in dict(self.lookup_choices):
            raise IncorrectLookupParameters
        return self.narrowed(queryset, choice)


class ByRepository(_Choice):
    title = parameter_name = "repository"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(str(each.pk), each.name) for each in repositories_for(person(request))]

    def narrowed(self, waiting: QuerySet[Any], choice: str) -> QuerySet[Any]:
        return waiting.filter(in_repository=choice)


class ByTrigger(_Choice):
    title = parameter_name = "trigger"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return list(TRIGGERS.items())

    def narrowed(self, waiting: QuerySet[Any], choice: str) -> QuerySet[Any]:
        return with_trigger(waiting, choice)


class ByAge(_Choice):
    title = parameter_name = "age"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [
            ("new", "Under an hour"),
            ("hour", "Over an hour"),
            ("day", "Over a day"),
            ("week", "Over a week"),
        ]

    def narrowed(self, waiting: QuerySet[Any], choice: str) -> QuerySet[Any]:
        if choice == "new":
            return waiting.filter(since__gt=timezone.now() - _AGES["hour"])
        return waiting.filter(since__lte=timezone.now() - _AGES[choice])

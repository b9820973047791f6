"""What every paged resource shares: filters, search and ordering."""

from datetime import UTC, datetime
from typing import Any

from django import forms
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db.models import F, OrderBy, QuerySet
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema_field
from rest_framework.filters import OrderingFilter, SearchFilter
from rest_framework.request import Request
from rest_framework.views import APIView
from rest_framework.viewsets import ReadOnlyModelViewSet

from agents.api.requests import ID_PATTERN, LARGEST_ID
from agents.queries.access import name_task_of
from agents.refusals import Refusal

_LONGEST_SEARCH = 200


@extend_schema_field(int)
class IdFilter(filters.NumberFilter):
    """A row that the caller may not see filters like one that does not exist."""

    field_class = forms.IntegerField

    def __init__(self, field_name: str, lookup: str = "exact", method: str | None = None) -> None:
        super().__init__(field_name, lookup, method=method, min_value=0, max_value=LARGEST_ID)


class TimeFilter(filters.IsoDateTimeFilter):
    def __init__(self, field_name: str, lookup: str) -> None:
        # At the calendar's very ends, a time cannot be turned into UTC.
        first, last = datetime(1970, 1, 1, tzinfo=UTC), datetime(9999, 1, 1, tzinfo=UTC)
        bounds = [MinValueValidator(first), MaxValueValidator(last)]
        super().__init__(field_name, lookup, validators=bounds)


class CreatedFilters(filters.FilterSet):
    created_after = TimeFilter("created", "gte")
    created_before = TimeFilter("created", "lt")


class _Search(SearchFilter):
    def get_search_terms(self, request: Request) -> list[str]:
        if len(request.query_params.get(self.search_param, "")) > _LONGEST_SEARCH:
            raise Refusal(f"The search is too long: use {_LONGEST_SEARCH} characters at most.")
        return super().get_search_terms(request)

    def get_schema_operation_parameters(self, view: APIView) -> list[Any]:
        is_searched = hasattr(view, "search_fields")
        return super().get_schema_operation_parameters(view) if is_searched else []


def _null_lowest(term: str) -> OrderBy:
    """Sort NULL lowest. By default, SQLite and PostgreSQL put it at opposite ends."""
    field = F(term.lstrip("-"))
    return field.desc(nulls_last=True) if term.startswith("-") else field.asc(nulls_first=True)


class _Ordering(OrderingFilter):
    def get_ordering(self, request: Request, queryset: QuerySet, view: APIView) -> list[Any] | None:
        if not (asked := request.query_params.get(self.ordering_param)):
            return None
        terms = list(dict.fromkeys(term.strip() for term in asked.split(",")))
        if self.remove_invalid_fields(queryset, terms, view, request) != terms:
            raise Refusal(f"That is no ordering. {self._choices(view)}")
        nullable = {field.name for field in queryset.model._meta.fields if field.null}
        order = [_null_lowest(term) if term.lstrip("-") in nullable else term for term in terms]
        return [*order, "-pk"]  # Break ties, so that rows keep their places between pages.

    def get_schema_operation_parameters(self, view: APIView) -> list[Any]:
        [parameter] = super().get_schema_operation_parameters(view)
        return [{**parameter, "description": self._choices(view)}]

    def _choices(self, view: Any) -> str:
        return f"Order by any of {', '.join(view.ordering_fields)}; a - before it reverses."


class Resource(ReadOnlyModelViewSet):
    lookup_value_regex = ID_PATTERN
    filter_backends = [filters.DjangoFilterBackend, _Search, _Ordering]
    ordering_fields = ["id"]

    def get_object(self) -> Any:
        found = super().get_object()
        name_task_of(found)
        return found

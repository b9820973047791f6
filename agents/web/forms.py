from collections.abc import Iterable
from typing import Any

from django import forms
from django.http import QueryDict
from django.utils.functional import cached_property

from agents.models import Repository
from agents.queries.overview import STATES


class CheckpointChoice(forms.Form):
    at = forms.IntegerField(required=False, min_value=1)
    against = forms.IntegerField(required=False, min_value=1)


class RepositoryFilter(forms.Form):
    """Filters from a page's query string. An invalid value is reported and ignored."""

    def __init__(self, asked: QueryDict, repositories: Iterable[Repository]) -> None:
        super().__init__(asked)
        names = [(each.name, each.name) for each in repositories]
        self.has_several_repositories = len(names) > 1
        self.fields["repo"] = forms.ChoiceField(
            label="Repository", required=False, choices=[("", "All repositories"), *names]
        )

    @cached_property
    def chosen(self) -> dict[str, Any]:
        self.is_valid()
        return {name: value for name, value in self.cleaned_data.items() if value}


class TaskFilter(RepositoryFilter):
    search = forms.CharField(required=False, max_length=200)
    state = forms.ChoiceField(
        required=False,
        choices=[("", "Any state"), *((name, label) for name, (label, _) in STATES.items())],
    )
    mine = forms.BooleanField(required=False)


class UsageFilter(RepositoryFilter):
    days = forms.TypedChoiceField(
        label="Period",
        required=False,
        coerce=int,
        choices=[("", "All time"), (1, "Last 24 hours"), (7, "Last 7 days"), (30, "Last 30 days")],
    )
    mine = forms.BooleanField(required=False)


class AuditFilter(RepositoryFilter):
    search = forms.CharField(required=False, max_length=200)


class TimelinePage(forms.Form):
    before = forms.IntegerField(required=False, min_value=1)

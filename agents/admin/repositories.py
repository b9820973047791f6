from collections.abc import Callable
from typing import Any

from django import forms
from django.contrib import admin
from django.db import models
from django.db.models import QuerySet
from django.http import HttpRequest

from agents.actions.repositories import checked_path
from agents.admin.records import Audited, ReadOnly
from agents.admin.users import admit_maintainers
from agents.models import Membership, Repository, Role
from agents.queries.access import repositories_for, role_in
from agents.refusals import Refusal
from agents.rules.config import MODEL_ROLES, PURPOSES
from agents.rules.variables import check_image, parse_mirrors, parse_variables
from agents.web.refused import person


def _maintains(request: HttpRequest, repository: Repository | None) -> bool:
    return role_in(person(request), repository) >= Role.MAINTAINER


class RepositoryForm(forms.ModelForm):
    def clean_path(self) -> str:
        path = self.cleaned_data["path"]
        if "path" not in self.changed_data:
            return path
        try:
            return str(checked_path(path))
        except Refusal as refusal:
            raise forms.ValidationError(str(refusal)) from refusal

    def clean_sandbox_image(self) -> str:
        return self._readable("sandbox_image", check_image)

    def clean_package_mirrors(self) -> str:
        return self._readable("package_mirrors", parse_mirrors)

    def clean_sandbox_variables(self) -> str:
        return self._readable("sandbox_variables", parse_variables)

    def _readable(self, field: str, read: Callable[[str], object]) -> str:
        try:
            read(self.cleaned_data[field])
        except Refusal as refusal:
            raise forms.ValidationError(str(refusal)) from refusal
        return self.cleaned_data[field]


class MembershipInline(admin.TabularInline):
    model = Membership
    fields = ["user", "role"]
    extra = 0
    verbose_name_plural = "Roles here, which replace a user's site-wide role"

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return _maintains(request, obj)

    has_add_permission = has_change_permission = has_delete_permission = has_view_permission


@admin.register(Repository)
class RepositoryAdmin(ReadOnly, Audited):
    form = RepositoryForm
    list_display = ["name", "path", "push", "approve_plans", "model"]
    search_fields = ["name", "path"]
    inlines = [MembershipInline]
    formfield_overrides = {models.TextField: {"widget": forms.Textarea({"rows": 2, "cols": 70})}}
    fieldsets = [
        (None, {"fields": ["name", "path", "push", "model"]}),
        ("Approvals", {"fields": ["approve_plans", "approve_setup", "accept_memories"]}),
        ("Commands", {"fields": [f"{purpose}_command" for purpose in PURPOSES]}),
        ("Sandbox", {"fields": ["sandbox_image", "package_mirrors", "sandbox_variables"]}),
        (
            "A model for each role",
            {"classes": ["collapse"], "fields": [f"{role}_model" for role in MODEL_ROLES]},
        ),
    ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Repository]:
        return repositories_for(person(request))

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        # Whoever names a path can have agents read it, so that is for admins.
        return [] if person(request).is_superuser else ["path"]

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return person(request).is_superuser

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return _maintains(request, obj)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return person(request).is_superuser and obj is not None and not obj.tasks.exists()

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        if any(formset.has_changed() for formset in formsets):
            admit_maintainers(form.instance.memberships.all())

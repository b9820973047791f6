from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.auth.models import User
from django.db import models
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agents.accounts.actions.memberships import remove_role, set_role
from agents.accounts.queries import people
from agents.actions.coders import UnusableCoder, checked_coders
from agents.actions.registry import row_at, sync_registry
from agents.actions.repositories import (
    add_repository,
    change_repository,
    checked_location,
    checked_setting,
    listed_fields,
    remove_repository,
    require_may_list,
)
from agents.adapters.outside.programs import BUILT_IN, PROGRAMS
from agents.admin.records import ReadOnly
from agents.flow.config import CODER_ROLES, MODEL_ROLES, PURPOSES
from agents.flow.second_person import TRIGGERS
from agents.models import Membership, Repository, Role
from agents.queries.access import maintainers_of, memberships_for, repositories_for, role_in
from agents.queries.allow_list import allow_list
from agents.refusals import Refusal
from agents.web.merging import MergingModelForm
from agents.web.refused import back_from_fix, person


def _maintains(request: HttpRequest, repository: Repository | None) -> bool:
    return role_in(person(request), repository) >= Role.MAINTAINER


class RepositoryForm(MergingModelForm):
    user: User  # Who sends it. RepositoryAdmin sets it.
    second_person_triggers = forms.MultipleChoiceField(
        label="On these triggers",
        choices=list(TRIGGERS.items()),
        required=False,
        widget=forms.CheckboxSelectMultiple,
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if "route" in self.fields:  # A page that was opened before an upgrade sends none.
            self.fields["route"].required = False

    def clean_route(self) -> str:
        return self.cleaned_data["route"] or self.instance.route

    def clean_name(self) -> str:
        name = self.cleaned_data["name"]
        others = Repository.objects.exclude(pk=self.instance.pk)
        if "name" in self.changed_data and others.filter(name__iexact=name).exists():
            raise forms.ValidationError("A repository with this name already exists.")
        return name

    def clean(self) -> None:
        super().clean()
        for name in set(self.changed_data) - set(self.errors):
            try:
                self.cleaned_data[name] = checked_setting(name, self.cleaned_data[name])
            except Refusal as refusal:
                self.add_error(name, str(refusal))
        self._check_reach()
        is_placed = not self.instance.pk or {"path", "url"} & set(self.changed_data)
        if is_placed and not {"path", "url"} & set(self.errors):
            self._check_location()

    def _check_reach(self) -> None:
        """Make the checks that depend on the sender here too, where typed text is kept."""
        wanted = {name: self.cleaned_data[name] for name in set(self.changed_data) - {*self.errors}}
        try:
            checked_coders(self.user, self.instance, wanted)
        except UnusableCoder as refusal:
            self.add_error(refusal.field, str(refusal))
        try:
            require_may_list(self.user, self.instance, wanted.get("fetch_hosts", ""))
        except Refusal as refusal:
            self.add_error("fetch_hosts", str(refusal))

    def _check_location(self) -> None:
        path, url = self.cleaned_data["path"], self.cleaned_data["url"]
        try:
            if path and url:
                raise Refusal("A repository has a path or a URL: leave one of them empty.")
            if row_at(checked_location(path or url)) not in (None, self.instance):
                raise Refusal("A repository with this path or URL already exists.")
        except Refusal as refusal:
            self.add_error("url" if url else "path", str(refusal))


class MembershipRows(forms.BaseInlineFormSet):
    def add_fields(self, form: forms.ModelForm, index: int | None) -> None:
        super().add_fields(form, index)
        for field in form.fields.values():  # Tabular inlines give their fields no label.
            if not field.widget.is_hidden:
                field.widget.attrs["aria-label"] = field.label

    def clean(self) -> None:
        shown = [form.instance.pk for form in self.initial_forms]
        unseen = self.get_queryset().exclude(pk__in=filter(None, shown))
        given = [form.cleaned_data.get("user") for form in self.forms]
        if None in shown or unseen.filter(user__in=given).exists():
            raise forms.ValidationError(
                "Someone else added or removed one of these roles while the form was open, "
                "so nothing was saved. Open the page anew."
            )
        super().clean()


class MembershipInline(admin.TabularInline):
    model = Membership
    form = MergingModelForm
    formset = MembershipRows
    fields = ["user", "role"]
    extra = 0
    verbose_name_plural = "Roles here, which replace a user's site-wide role"

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return _maintains(request, obj)

    has_add_permission = has_change_permission = has_delete_permission = has_view_permission

    def get_queryset(self, request: HttpRequest) -> QuerySet[Membership]:
        # Django's own asks for the permission without a repository, so by the site-wide role.
        return memberships_for(person(request)).order_by("user__username")

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.name == "user":
            kwargs["queryset"] = people().order_by("username")
        return super().formfield_for_foreignkey(db_field, request, **kwargs)


@admin.register(Repository)
class RepositoryAdmin(ReadOnly, admin.ModelAdmin):
    form = RepositoryForm
    list_display = [
        "name",
        "location",
        "allowed",
        "push",
        "approve_plans",
        "second_person",
        "model",
    ]
    search_fields = ["name", "path", "url", "description"]
    inlines = [MembershipInline]
    formfield_overrides = {models.TextField: {"widget": forms.Textarea({"rows": 2, "cols": 70})}}
    fieldsets = [
        (None, {"fields": ["name", "url", "path", "default_branch", "description", "model"]}),
        ("Publishing", {"fields": ["push", "open_pull_requests", "review_pull_requests"]}),
        (
            "Approvals",
            {
                "fields": [
                    "route",
                    "approve_plans",
                    "approve_setup",
                    "work_ahead",
                    "accept_memories",
                ]
            },
        ),
        (
            "Require a second person",
            {
                "description": "A maintainer or admin who did not submit, steer or fork the task "
                "must then approve its commits and set-ups. Requesting changes is steering.",
                "fields": [f"second_person_{when}" for when in ("always", "triggers", "paths")],
            },
        ),
        ("Commands", {"fields": [*(f"{p}_command" for p in PURPOSES), "hunk_check_seconds"]}),
        ("Sandbox", {"fields": ["sandbox_image", "package_mirrors", "sandbox_variables"]}),
        (
            "Coders",
            {
                "description": f"An agent is {', '.join([BUILT_IN, *PROGRAMS])}, or an "
                "acp:COMMAND that an admin has named. Empty follows the settings page.",
                "fields": [*(f"{role}_agent" for role in CODER_ROLES), "fetch_hosts"],
            },
        ),
        (
            "A model for each role",
            {"classes": ["collapse"], "fields": [f"{role}_model" for role in MODEL_ROLES]},
        ),
    ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Repository]:
        sync_registry()
        return repositories_for(person(request))

    def get_form(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        form: Any = super().get_form(request, *args, **kwargs)  # A new class for each request.
        form.user = person(request)
        return form

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        listed = listed_fields(obj) if obj else ()
        for_admins = () if person(request).is_superuser else ("path", "url", "package_mirrors")
        return list(dict.fromkeys([*listed, *for_admins]))

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return person(request).is_superuser

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        if obj is None:
            return repositories_for(person(request), Role.MAINTAINER).exists()
        return _maintains(request, obj)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        is_unused = obj is not None and not (obj.tasks.exists() or listed_fields(obj))
        return person(request).is_superuser and is_unused

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        # Dependent rows are deleted with the repository, even those that no page may delete.
        listed, counts, _, protected = super().get_deleted_objects(objs, request)
        return listed, counts, set(), protected

    def save_model(self, request: HttpRequest, obj: Repository, form: Any, change: bool) -> None:
        chosen = {name: form.cleaned_data[name] for name in form.changed_data}
        if change:
            change_repository(person(request), obj, chosen)
        else:
            address = chosen.pop("path", "") or chosen.pop("url")
            obj.pk = add_repository(person(request), address, chosen).pk

    def save_formset(self, request: HttpRequest, form: Any, formset: Any, change: bool) -> None:
        user, repository = person(request), form.instance
        given = formset.save(commit=False)
        moved = [each for each, fields in formset.changed_objects if "user" in fields]
        withdrawn = Membership.objects.filter(
            pk__in=[each.pk for each in formset.deleted_objects + moved]
        )
        roles: dict[User, Role | None] = {each.user: None for each in withdrawn}
        roles |= {each.user: Role(each.role) for each in given}
        # A maintainer may be handing over, so their own role changes last.
        for member in sorted(roles, key=lambda member: member == user):
            if (role := roles[member]) is None:
                remove_role(user, member.memberships.get(repository=repository))
            else:
                set_role(user, member, repository, role)

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        policy, maintainers = form.instance.second_person, maintainers_of(form.instance.pk)
        if (policy.always or policy.triggers or policy.paths) and len(maintainers) == 1:
            messages.warning(
                request,
                f"Only {maintainers[0]} maintains {form.instance}, so nobody can be the second "
                "person for their own work: give someone else the maintainer role.",
            )

    def response_change(self, request: HttpRequest, obj: Repository) -> HttpResponse:
        if not _maintains(request, obj):  # They gave up the role, and perhaps the admin with it.
            messages.success(request, f"Saved. You no longer maintain {obj}.")
            return redirect("home")
        way_back = back_from_fix(request) if "_save" in request.POST else None
        return way_back or super().response_change(request, obj)

    def delete_model(self, request: HttpRequest, obj: Repository) -> None:
        remove_repository(person(request), obj)

    @admin.display
    def allowed(self, repository: Repository) -> str:
        allowed = allow_list()
        if allowed.entry_for(repository):
            return "By repos.yaml"
        if allowed.vouches_for(repository):
            return "Always" if repository.is_added else "As TARGET_REPO_PATH"
        return "While any is" if allowed.is_open else "No"

    @admin.display
    def second_person(self, repository: Repository) -> str:
        policy = repository.second_person
        if policy.always:
            return "Always"
        return "For some changes" if policy.triggers or policy.paths else "No"

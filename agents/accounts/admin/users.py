from collections.abc import Iterable
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.forms import AdminUserCreationForm, UserChangeForm
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html, format_html_join

from agents.accounts.actions.single_sign_on import disconnect_account
from agents.accounts.actions.sockets import recheck_sockets
from agents.accounts.actions.users import (
    apply_roles,
    require_an_admin_left,
    require_free_name,
    stop_work_of,
)
from agents.accounts.queries import repository_roles, site_wide_role, users_with_roles
from agents.admin.records import HiddenIsMissing
from agents.engine.history.audit import record_audit
from agents.flow.table import WAITING
from agents.models import Role, Task
from agents.models.budgets import dollars
from agents.models.usage import DailyBudget
from agents.queries.usage import calls_today
from agents.refusals import Refusal
from agents.web.merging import MergingModelForm, locked_if_sent
from agents.web.refused import person

_BUDGET_FIELDS = ("max_tokens", "max_cost_usd")


def _role_field() -> forms.TypedChoiceField:
    return forms.TypedChoiceField(
        label="Site-wide role",
        choices=Role.choices[:-1],
        coerce=int,
        initial=Role.DEVELOPER,
        help_text="Applies in every repository whose own page gives this user no role. Viewers "
        "read, developers run their own tasks, and maintainers decide on anyone's. A superuser "
        "is an admin everywhere, whatever this says.",
    )


def _audited(form: forms.Form, name: str) -> object:
    if "password" in name:
        return "(hidden)"
    value = form.cleaned_data.get(name)
    return Role(form.cleaned_data[name]).label.lower() if name == "role" else value


def _links(work: Iterable[Any]) -> str:
    links = ((w.get_absolute_url(), f"#{w.pk}" if isinstance(w, Task) else w) for w in work)
    return format_html_join(", ", '<a href="{}">{}</a>', links) or "none"


class NewUserForm(AdminUserCreationForm):
    role = _role_field()


class UserForm(MergingModelForm, UserChangeForm):
    role = _role_field()
    max_tokens = forms.IntegerField(
        label="Tokens",
        required=False,
        min_value=0,
        max_value=10**15,
        help_text="Empty leaves USER_DAILY_MAX_TOKENS in force.",
    )
    max_cost_usd = forms.FloatField(
        label="US dollars",
        required=False,
        min_value=0,
        help_text="Empty leaves USER_DAILY_MAX_COST_USD in force.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["role"] = self.instance.membership_role
        self.fields["is_active"].help_text = (
            "Clearing this ends their sessions, tokens and invitations, and stops their running "
            "tasks and evaluations, which a maintainer can resume."
        )
        budgets = DailyBudget.objects.filter(user=self.instance).values(*_BUDGET_FIELDS)
        self.initial.update(budgets.first() or {})

    def clean(self) -> dict[str, Any] | None:
        flags = {name: self.cleaned_data[name] for name in ("is_superuser", "is_active")}
        try:
            require_free_name(self.cleaned_data.get("username", ""), besides=self.instance)
            require_an_admin_left(
                User(pk=self.instance.pk, username=self.instance.username, **flags)
            )
        except Refusal as refusal:
            raise forms.ValidationError(str(refusal)) from refusal
        return super().clean()


admin.site.unregister(User)


@admin.register(User)
class UserAdmin(HiddenIsMissing, auth_admin.UserAdmin):
    form = UserForm
    add_form = NewUserForm
    actions = ["disconnect_single_sign_on"]
    list_display = [
        "username",
        "email",
        "role_name",
        "roles_in_repositories",
        "is_active",
        "last_login",
    ]
    list_filter = ["is_superuser", "is_active"]
    readonly_fields = ["last_login", "date_joined", "spent_today", "roles_in_repositories"]
    fieldsets = [
        (None, {"fields": ["username", "password"]}),
        ("As the author of commits", {"fields": ["first_name", "last_name", "email"]}),
        ("Access", {"fields": ["role", "roles_in_repositories", "is_active", "is_superuser"]}),
        ("Daily budget", {"fields": [*_BUDGET_FIELDS, "spent_today"]}),
        ("Dates", {"fields": ["last_login", "date_joined"]}),
    ]
    add_fieldsets = [
        (None, {"fields": ["username", "role", "usable_password", "password1", "password2"]})
    ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        return users_with_roles().prefetch_related(repository_roles())

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        # Admins cannot delete themselves, so one is always left.
        return request.user.is_superuser and obj != request.user

    def user_change_password(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        with locked_if_sent(request):  # Django saves the whole user, as it was read.
            return super().user_change_password(request, *args, **kwargs)

    def construct_change_message(
        self, request: HttpRequest, form: Any, formsets: Any, add: bool = False
    ) -> Any:
        user = getattr(form, "instance", None) or form.user  # The password form has no instance.
        detail = "\n".join(f"{name}: {_audited(form, name)}" for name in form.changed_data)
        if detail:
            action = "Added a user" if add else "Changed a user"
            record_audit(person(request), action, user.username, detail=detail)
        return super().construct_change_message(request, form, formsets, add)

    def log_deletions(self, request: HttpRequest, queryset: Any) -> Any:
        for user in queryset:
            record_audit(person(request), "Deleted a user", user.username)
        return super().log_deletions(request, queryset)

    def log_change(self, request: HttpRequest, obj: Any, message: Any) -> Any:
        recheck_sockets()  # The password form bypasses `save_model`.
        return super().log_change(request, obj, message)

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        memberships = form.instance.memberships
        memberships.update_or_create(repository=None, defaults={"role": form.cleaned_data["role"]})
        apply_roles()
        if change:
            limits = {name: form.cleaned_data[name] for name in _BUDGET_FIELDS}
            DailyBudget.objects.update_or_create(user=form.instance, defaults=limits)
        if "is_active" in form.changed_data and not form.instance.is_active:
            self._stop_work(request, form.instance)

    def _stop_work(self, request: HttpRequest, user: User) -> None:
        stopped = stop_work_of(person(request), user)
        waiting = user.tasks.filter(phase__in=WAITING)
        if stopped or waiting:
            told = "Work of {} that was stopped: {}. Left waiting for a maintainer: {}."
            messages.warning(request, format_html(told, user, _links(stopped), _links(waiting)))

    @admin.action(description="Disconnect the selected users from single sign-on")
    def disconnect_single_sign_on(self, request: HttpRequest, users: QuerySet[User]) -> None:
        for user in users:
            disconnect_account(person(request), user.pk)
        self.message_user(request, "The users are disconnected from single sign-on.")

    @admin.display(description="spent since midnight UTC")
    def spent_today(self, user: User) -> str:
        totals = calls_today(user.pk).totals()
        return f"{totals.total_tokens:,} tokens, cost {dollars(totals.cost_usd)}"

    @admin.display(description="site-wide role", ordering="membership_role")
    def role_name(self, user: User) -> str:
        return site_wide_role(user).label

    @admin.display(description="roles in repositories")
    def roles_in_repositories(self, user: User) -> str:
        page = "admin:agents_repository_change"
        roles = (
            (each.get_role_display(), reverse(page, args=[each.repository_id]), each.repository)
            for each in vars(user)["repository_roles"]
        )
        return format_html_join(", ", '{} in <a href="{}#memberships-group">{}</a>', roles) or "-"

from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.forms import AdminUserCreationForm, UserChangeForm
from django.contrib.auth.models import User
from django.db.models import OuterRef, QuerySet, Subquery
from django.http import HttpRequest

from agents.admin.records import Audited
from agents.models import Membership, Role
from agents.models.usage import DailyBudget
from agents.queries.usage import calls_today
from agents.rules.budgets import dollars

_BUDGET_FIELDS = ("max_tokens", "max_cost_usd")


def admit_maintainers(memberships: QuerySet[Membership]) -> None:
    """The review queue is in the admin, so being made a maintainer opens it."""
    maintainers = memberships.filter(role__gte=Role.MAINTAINER).values("user")
    User.objects.filter(pk__in=maintainers).update(is_staff=True)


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


class NewUserForm(AdminUserCreationForm):
    role = _role_field()


class UserForm(UserChangeForm):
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
        self.initial["role"] = self.instance.site_wide_role or Role.NONE
        budgets = DailyBudget.objects.filter(user=self.instance).values(*_BUDGET_FIELDS)
        self.initial.update(budgets.first() or {})


admin.site.unregister(User)


@admin.register(User)
class UserAdmin(Audited, auth_admin.UserAdmin):
    form = UserForm
    add_form = NewUserForm
    list_display = ["username", "email", "role_name", "is_active", "last_login"]
    list_filter = ["is_superuser", "is_active"]
    readonly_fields = ["last_login", "date_joined", "spent_today"]
    fieldsets = [
        (None, {"fields": ["username", "password"]}),
        ("As the author of commits", {"fields": ["first_name", "last_name", "email"]}),
        ("Access", {"fields": ["role", "is_active", "is_staff", "is_superuser"]}),
        ("Daily budget", {"fields": [*_BUDGET_FIELDS, "spent_today"]}),
        ("Dates", {"fields": ["last_login", "date_joined"]}),
    ]
    add_fieldsets = [
        (None, {"fields": ["username", "role", "usable_password", "password1", "password2"]})
    ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        role = Membership.objects.filter(user=OuterRef("pk"), repository=None).values("role")
        return super().get_queryset(request).annotate(site_wide_role=Subquery(role))

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        memberships = form.instance.memberships
        memberships.update_or_create(repository=None, defaults={"role": form.cleaned_data["role"]})
        if "role" in form.changed_data:
            admit_maintainers(memberships.all())
        if change:
            limits = {name: form.cleaned_data[name] for name in _BUDGET_FIELDS}
            DailyBudget.objects.update_or_create(user=form.instance, defaults=limits)

    @admin.display(description="spent since midnight UTC")
    def spent_today(self, user: User) -> str:
        totals = calls_today(user.pk).totals()
        return f"{totals.total_tokens:,} tokens, cost {dollars(totals.cost_usd)}"

    @admin.display(description="site-wide role", ordering="site_wide_role")
    def role_name(self, user: Any) -> str:
        return Role(Role.ADMIN if user.is_superuser else user.site_wide_role or Role.NONE).label

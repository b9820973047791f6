from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django import forms
from django.contrib.auth.models import User
from django.http import QueryDict

from agents.accounts.actions import invitations, tokens
from agents.models import Role
from agents.queries.access import repositories_for
from agents.refusals import Refusal
from agents.web.merging import MergingForm

_NAME = {"autocomplete": "username", "autocapitalize": "none", "spellcheck": "false"}


class ActionForm(forms.Form):
    status = 200

    @contextmanager
    def showing_refusals(self) -> Iterator[None]:
        """Turn a Refusal raised in the block into an error of the form."""
        try:
            yield
        except Refusal as refusal:
            self.add_error(None, str(refusal))
            self.status = 200 if type(refusal) is Refusal else refusal.status


def _username() -> forms.CharField:
    return forms.CharField(max_length=150, widget=forms.TextInput({**_NAME, "autofocus": True}))


def _password(label: str, **options: Any) -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": "current-password"})
    return forms.CharField(label=label, strip=False, widget=widget, **options)


def _new_password(label: str) -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": "new-password"})
    return forms.CharField(
        label=label, strip=False, widget=widget, help_text="At least 8 characters."
    )


def _email(label: str, **options: Any) -> forms.EmailField:
    return forms.EmailField(label=label, max_length=254, **options)


class SignInForm(ActionForm):
    username = _username()
    password = _password("Password")


class NewAccountForm(ActionForm):
    username = _username()
    email = _email(
        "E-mail (optional)",
        required=False,
        help_text="Names you as the author of the commits that your tasks make.",
    )
    password = _new_password("Password")


class ForgottenPasswordForm(ActionForm):
    email = _email("E-mail", widget=forms.EmailInput({"autofocus": True}))


class ResetPasswordForm(ActionForm):
    new_password = _new_password("New password")


class ChangePasswordForm(ActionForm):
    current_password = _password("Current password")
    new_password = _new_password("New password")


class ProfileForm(MergingForm, ActionForm):
    first_name = forms.CharField(max_length=150, required=False)
    last_name = forms.CharField(max_length=150, required=False)
    email = _email("E-mail", required=False)
    password = _password("Password, if you change the e-mail", required=False)

    def __init__(self, user: User, data: QueryDict | None) -> None:
        names = ("first_name", "last_name", "email")
        super().__init__(data, initial={name: getattr(user, name) for name in names})
        if not user.has_usable_password():
            del self.fields["password"]
            self.fields["email"].disabled = True
            self.fields["email"].help_text = "An admin can change it."


class TokenForm(ActionForm):
    name = forms.CharField(
        max_length=tokens.LONGEST_NAME,
        widget=forms.TextInput({"placeholder": "What it is for", "autocomplete": "off"}),
    )
    expires_days = forms.TypedChoiceField(
        label="Expires",
        choices=[*((days, f"In {days} days") for days in (7, 30, 90, 365)), ("", "Never")],
        coerce=int,
        empty_value=None,
        initial=90,
        required=False,
    )
    access = forms.ChoiceField()

    def __init__(self, user: User, *args: Any) -> None:
        super().__init__(*args)
        choices = {"write": "Read and write", "read": "Read-only"}
        if user.is_superuser:
            choices["metrics"] = "Metrics only"
        fields: dict[str, Any] = self.fields
        fields["access"].choices = choices


class InvitationForm(ActionForm):
    repository: forms.ModelChoiceField = forms.ModelChoiceField(None, required=False)
    role = forms.TypedChoiceField(coerce=lambda value: Role(int(value)), initial=Role.DEVELOPER)
    email = _email("E-mail (optional)", required=False)
    expires_days = forms.TypedChoiceField(
        label="Expires",
        choices=[(1, "In a day"), (7, "In 7 days"), (invitations.MOST_DAYS, "In 30 days")],
        coerce=int,
        initial=invitations.DEFAULT_DAYS,
    )

    def __init__(self, user: User, *args: Any) -> None:
        super().__init__(*args)
        fields: dict[str, Any] = self.fields
        fields["repository"].empty_label = "All repositories" if user.is_superuser else None
        fields["repository"].queryset = repositories_for(user, Role.MAINTAINER)
        fields["role"].choices = Role.choices[1:] if user.is_superuser else Role.choices[1:-1]

"""A user's own name, password and tokens."""

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from agents.accounts.actions import passwords, tokens
from agents.accounts.views.forms import ChangePasswordForm, ProfileForm, TokenForm
from agents.queries.access import role_in
from agents.web.refused import form_target, go_back, page, person

_ENDED_TOKENS_SHOWN = 5


@page
def profile(request: HttpRequest) -> HttpResponse:
    user = User.objects.get(pk=person(request).pk)  # A refused change must not alter request.user.
    form = ProfileForm(user, request.POST or None)
    if form.is_valid():
        with form.showing_refusals():
            passwords.change_profile(user, form.cleaned_data, form.cleaned_data.get("password", ""))
            messages.success(request, "Saved.")
            return redirect("account")
    context = {
        "form": form,
        "role": role_in(user, None).label,
        "memberships": user.memberships.exclude(repository=None).select_related("repository"),
        "provider": settings.OIDC_ISSUER and settings.OIDC_NAME,
        "is_connected": user.provider_accounts.exists(),
    }
    return render(request, "accounts/profile.html", context, status=form.status)


@page
def change_password(request: HttpRequest) -> HttpResponse:
    user, form = person(request), ChangePasswordForm(request.POST or None)
    if form.is_valid():
        typed = form.cleaned_data
        with form.showing_refusals():
            passwords.change_password(user, typed["current_password"], typed["new_password"])
            update_session_auth_hash(request, user)
            messages.success(
                request, "Your password is changed, and other browsers are signed out."
            )
            return redirect("account")
    return render(request, "accounts/password.html", {"form": form}, status=form.status)


@page
def tokens_page(request: HttpRequest) -> HttpResponse:
    user = person(request)
    form, secret = TokenForm(user, request.POST or None), ""
    if form.is_valid():
        typed = form.cleaned_data
        with form.showing_refusals():
            # Render without a redirect, which would have to store the token in the session.
            _, secret = tokens.issue_token(
                user,
                typed["name"],
                by=user,
                expires_days=typed["expires_days"],
                read_only=typed["access"] == "read",
                metrics_only=typed["access"] == "metrics",
            )
            form = TokenForm(user)
    own = list(user.api_tokens.all())
    active = [token for token in own if token.state == "active"]
    ended = [token for token in own if token.state != "active"][:_ENDED_TOKENS_SHOWN]
    context = {"form": form, "secret": secret, "tokens": active + ended}
    return render(request, "accounts/tokens.html", context, status=form.status)


@form_target
def revoke_token(request: HttpRequest, token_id: int) -> HttpResponse:
    token = tokens.revoke_token(person(request), token_id)
    messages.success(request, f"Revoked {token.name}.")
    return go_back(request)

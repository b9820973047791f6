"""The pages for signing in and out, joining, and resetting a password."""

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import logout
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from agents.accounts.actions import invitations, passwords
from agents.accounts.actions.sockets import recheck_sockets
from agents.accounts.actions.users import create_first_admin, first_admin_code_is_valid
from agents.accounts.queries import open_invitation, people
from agents.accounts.views.forms import (
    ActionForm,
    ForgottenPasswordForm,
    NewAccountForm,
    ResetPasswordForm,
    SignInForm,
)
from agents.accounts.views.sessions import begin_session, caller_of, next_page
from agents.web.refused import form_target, page, person


@login_not_required
@page
def sign_in(request: HttpRequest) -> HttpResponse:
    form = SignInForm(request.POST or None)
    if form.is_valid():
        typed = form.cleaned_data
        with form.showing_refusals():
            user = passwords.check_sign_in(caller_of(request), typed["username"], typed["password"])
            return begin_session(request, user, next_page(request))
    context = {
        "form": form,
        "next": next_page(request),
        "has_users": people().exists(),
        "provider": settings.OIDC_ISSUER and settings.OIDC_NAME,
        "wants_admin": next_page(request).startswith(reverse("admin:index")),
    }
    return render(request, "accounts/login.html", context, status=form.status)


@form_target
def sign_out(request: HttpRequest) -> HttpResponse:
    logout(request)
    recheck_sockets()
    return redirect("login")


@login_not_required
@page
def first_admin(request: HttpRequest, code: str) -> HttpResponse:
    if not first_admin_code_is_valid(code):
        context = {"has_users": people().exists()}
        return render(request, "accounts/link_used.html", context, status=404)
    form = NewAccountForm(request.POST or None)
    if form.is_valid():
        typed = form.cleaned_data
        with form.showing_refusals():
            admin = create_first_admin(
                code, typed["username"], typed["password"], email=typed["email"]
            )
            return begin_session(request, admin, reverse("settings"))
    return render(request, "accounts/first_admin.html", {"form": form})


@login_not_required
@page
def join(request: HttpRequest, code: str) -> HttpResponse:
    invitation = open_invitation(code)
    form: ActionForm
    if request.user.is_authenticated:
        form = ActionForm(request.POST if request.method == "POST" else None)
        if form.is_valid():
            with form.showing_refusals():
                invitations.accept_invitation(person(request), code)
                but = "" if invitation.repository else " A repository's own role replaces it there."
                messages.success(request, f"You are now {invitation}.{but}")
                return redirect("home")
    else:
        form = NewAccountForm(request.POST or None, initial={"email": invitation.email})
        if form.is_valid():
            typed = form.cleaned_data
            with form.showing_refusals():
                user = invitations.join(
                    code, typed["username"], typed["password"], email=typed["email"]
                )
                return begin_session(request, user, reverse("home"))
    context = {"form": form, "invitation": invitation}
    return render(request, "accounts/join.html", context, status=form.status)


@login_not_required
@page
def forgotten_password(request: HttpRequest) -> HttpResponse:
    form = ForgottenPasswordForm(request.POST or None)
    context = {"form": form, "sends_mail": settings.EMAIL_ENABLED, "asked": False}
    if settings.EMAIL_ENABLED and form.is_valid():
        with form.showing_refusals():
            passwords.request_reset(caller_of(request), form.cleaned_data["email"])
            context["asked"] = True
    return render(request, "accounts/forgotten.html", context, status=form.status)


@login_not_required
@page
def reset_password(request: HttpRequest, code: str) -> HttpResponse:
    user = passwords.user_to_reset(code)
    form = ResetPasswordForm(request.POST or None)
    if form.is_valid():
        with form.showing_refusals():
            user = passwords.reset_password(code, form.cleaned_data["new_password"])
            response = begin_session(request, user, reverse("home"))
            messages.success(
                request, "Your password is changed, and other browsers are signed out."
            )
            return response
    context = {"form": form, "owner": user}
    return render(request, "accounts/reset.html", context, status=form.status)

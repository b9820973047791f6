"""The People page: invitations and password reset links."""

from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from agents.accounts.actions import invitations, passwords
from agents.accounts.queries import (
    get_user,
    invitations_for,
    repository_roles,
    site_wide_role,
    users_for,
)
from agents.accounts.views.forms import InvitationForm
from agents.models import Role
from agents.queries.access import repositories_for
from agents.refusals import NotFound
from agents.web.refused import page, person


@page
def people(request: HttpRequest) -> HttpResponse:
    user = _maintainer(request)
    form, invited = InvitationForm(user, request.POST or None), None
    if form.is_valid():
        typed = form.cleaned_data
        with form.showing_refusals():
            invited = invitations.invite(
                user,
                typed["role"],
                repository_id=typed["repository"] and typed["repository"].pk,
                email=typed["email"],
                expires_days=typed["expires_days"],
            )
            form = InvitationForm(user)
    return _show(request, form, invited=invited)


@page
def revoke_invitation(request: HttpRequest, invitation_id: int) -> HttpResponse:
    if request.method == "POST":
        invitations.revoke_invitation(person(request), invitation_id)
        messages.success(request, "The invitation is revoked.")
    return redirect("people")


@page
def reset_link(request: HttpRequest, user_id: int) -> HttpResponse:
    admin = person(request)
    owner = get_user(admin, user_id)
    if request.method != "POST":
        return redirect("people")
    link = passwords.make_reset_link(owner, by=admin)
    return _show(request, InvitationForm(admin), owner=owner, reset_link=link)


def _maintainer(request: HttpRequest) -> User:
    if not person(request).is_staff:
        raise NotFound("This page is for maintainers: ask one to invite people.")
    return person(request)


def _show(request: HttpRequest, form: InvitationForm, **news: Any) -> HttpResponse:
    user = person(request)
    unused = invitations_for(user).in_force().filter(accepted=None)
    users = users_for(user).prefetch_related(repository_roles())
    context = {
        "form": form,
        "sends_mail": settings.EMAIL_ENABLED,
        "invitations": [each for each in unused if each.state == "active"],
        "suspended": [each for each in unused if each.state == "suspended"],
        "maintained": repositories_for(user, Role.MAINTAINER),
        "people": [(each, site_wide_role(each)) for each in users],
        **news,
    }
    return render(request, "accounts/people.html", context, status=form.status)

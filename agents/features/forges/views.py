from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.debug import sensitive_post_parameters

from agents.adapters.workspace.forge_hosts import FORGES
from agents.faults import Fault
from agents.features.forges.actions.credentials import forget_secret, save_forge
from agents.features.forges.actions.pull_requests import open_pull_request
from agents.features.forges.checks import check_forge
from agents.features.forges.forms import ForgeForm
from agents.features.forges.queries.credentials import secrets_of
from agents.known_secrets import without_secrets
from agents.queries.access import require_admin
from agents.refusals import Refusal
from agents.web.refused import form_target, page, person


@form_target
def open_for_task(request: HttpRequest, task_id: int) -> HttpResponse:
    open_pull_request(person(request), task_id)
    return redirect("task", task_id)


@sensitive_post_parameters()
@page
def settings_page(request: HttpRequest) -> HttpResponse:
    require_admin(user := person(request))
    forms = [ForgeForm(kind, request.POST) for kind in FORGES]
    for form in filter(ForgeForm.is_valid, forms):
        try:
            save_forge(user, form.kind, form.cleaned_data["address"], form.typed_secrets())
        except Refusal as refusal:
            form.add_error("address", str(refusal))
        else:
            then = (
                "Check the connection next."
                if secrets_of(form.kind)[0].is_in_force
                else "Add a token next."
            )
            messages.success(request, f"{form.forge.name} is saved, and in force now. {then}")
            return redirect("forge_settings")
    site = settings.DAEDALUS_URL or request.build_absolute_uri("/").removesuffix("/")
    return render(request, "forges/settings.html", {"forms": forms, "site": site})


@form_target
def forget(request: HttpRequest) -> HttpResponse:
    forget_secret(person(request), name := request.POST.get("name", ""))
    messages.success(request, f"The saved {name} is removed.")
    return redirect("forge_settings")


@form_target
def check(request: HttpRequest) -> HttpResponse:
    require_admin(person(request))
    if (kind := request.POST.get("kind", "")) not in FORGES:
        raise Refusal("That is no forge: choose one on the page.")
    try:
        level, found = messages.SUCCESS, f"{check_forge(kind)}."
    except Fault as fault:
        level, found = messages.ERROR, str(fault)
    name = FORGES[kind].name
    said = found if found.startswith(name) else f"{name}: {found}"
    messages.add_message(request, level, without_secrets(said))
    return redirect("forge_settings")

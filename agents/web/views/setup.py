"""The page that sets up an installation, and later changes its settings."""

from typing import Any

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.urls import reverse

from agents.actions import installation
from agents.actions.choosing import default_repository, usable_repositories
from agents.actions.coders import UnusableCoder
from agents.actions.repositories import add_repository
from agents.adapters.providers.settings import PROVIDERS, Provider
from agents.queries import models_in_use, setup
from agents.queries.access import require_admin
from agents.queries.allow_list import allow_list
from agents.queries.coders import program_states
from agents.queries.configuration import current_environment, role_models
from agents.refusals import Refusal
from agents.web.refused import back_from_fix, form_target, page, person
from agents.web.setup_form import SetupForm


@page
def settings_page(request: HttpRequest) -> HttpResponse:
    user = person(request)
    require_admin(user)
    chosen = models_in_use.chosen_models()
    provider = models_in_use.provider_meant(chosen["model"]).id
    form = SetupForm(
        request.POST or None,
        initial=chosen
        | models_in_use.chosen_agents()
        | models_in_use.saved_efforts()
        | {"provider": provider if provider in PROVIDERS else ""},
        in_force=role_models(),
        others=models_in_use.providers_of_single_roles(),
    )
    if form.is_valid() and _save(user, form):
        for notice in models_in_use.retirement_notices(*role_models().values()):
            messages.warning(request, notice)
        if lacking := setup.what_is_lacking(user):
            messages.warning(request, f"Saved. {lacking}")
            return redirect(request.get_full_path())
        if response := back_from_fix(request):
            return response
        messages.success(request, "Saved. Describe a task to start.")
        return redirect("home")
    allowed = allow_list()
    repositories = usable_repositories(user, allowed)
    programs = program_states(repositories)
    context = {
        "form": form,
        "key_was_dropped": bool(form.errors and form.secret_was_typed)
        and list(form.errors) != ["repository"],
        **_hints(form["model"].value() or "", form.meant),
        "default_repository": default_repository(user),
        "repositories": repositories,
        "programs": programs,
        "chosen_program": any(each.is_chosen for each in programs),
        "allow_list": allowed,
        "sandbox": setup.sandbox_state(),
        "sandbox_setting": settings.SANDBOX,
    }
    return render(request, "setup/settings.html", context)


def _save(user: User, form: SetupForm) -> bool:
    # Save the models first, so that a bad repository path does not lose a key that was typed.
    try:
        _save_models(user, form)
    except UnusableCoder as refusal:
        form.add_error(refusal.field, str(refusal))
        return False
    if path := form.cleaned_data["repository"]:
        try:
            _add_repository(user, path, as_default=form.cleaned_data["make_default"])
        except Refusal as refusal:
            form.add_error("repository", str(refusal))
    return not form.errors


@installation.keeping_coders_usable()
def _save_models(user: User, form: SetupForm) -> None:
    model, provider = form.cleaned_data["model"], form.meant
    installation.set_provider_settings(user, form.provider_settings())
    # An empty name follows the default, unless that is now another provider's.
    if (meant := models_in_use.model_for(model, provider)) != models_in_use.common_model(model):
        model = meant
    installation.set_models(user, model, form.models_by_role())
    installation.set_agents(user, form.cleaned_data)


def _add_repository(user: User, address: str, *, as_default: bool) -> None:
    """Add a repository. It becomes the default if it is the first, or if the user asks."""
    before, is_first = default_repository(user), not usable_repositories(user, allow_list())
    added = add_repository(user, address)
    if as_default or is_first:
        installation.set_default_repository(user, added)
    elif default_repository(user) != before:  # The default was implicit: the only repository.
        installation.set_default_repository(user, before)


@page
def provider_hints(request: HttpRequest) -> HttpResponse:
    require_admin(person(request))
    model = request.GET.get("model", "")[:200]
    provider = models_in_use.provider_meant(model, request.GET.get("provider", ""))
    return render(request, "setup/hints.html", _hints(model, provider))


def _hints(model: str, provider: Provider) -> dict[str, Any]:
    saved_common = models_in_use.common_model(models_in_use.chosen_models()["model"])
    others = [name for name in role_models().values() if name != saved_common]
    others.append(current_environment().get("FALLBACK_MODEL", "").strip())
    return {
        "provider": models_in_use.state_of(provider),
        "fallback_model": models_in_use.model_for("", provider),
        "offers": models_in_use.current_offers(provider),
        "retirements": models_in_use.retirement_notices(
            models_in_use.model_for(model, provider), *others
        ),
    }


@form_target
def forget(request: HttpRequest) -> HttpResponse:
    # An address comes with its key, which would otherwise be sent to the provider's usual address.
    names = request.POST.get("name", "").split()
    installation.set_provider_settings(person(request), dict.fromkeys(names, ""))
    messages.success(
        request, f"The saved {' and '.join(names)} {pluralize(names, 'is,are')} removed."
    )
    return redirect(_settings_page_of(request))


@form_target
def sandbox_consent(request: HttpRequest) -> HttpResponse:
    installation.allow_local_sandbox(person(request), allowed=request.POST.get("allowed") == "yes")
    return back_from_fix(request) or redirect("settings")


def _settings_page_of(request: HttpRequest) -> str:
    """The settings page, which keeps its way back to a task."""
    return f"{reverse('settings')}?{request.GET.urlencode()}".removesuffix("?")

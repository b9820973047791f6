"""The page on which users manage their own and their repositories' notifications."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render

from agents.features.notifications import actions
from agents.features.notifications.models import Channel, Need
from agents.features.notifications.queries import channels_for, get_channel
from agents.models import Role
from agents.queries.access import get_repository, repositories_for
from agents.refusals import Refusal
from agents.web.merging import MergingForm
from agents.web.refused import form_target, page, person

_INSTALLATION = "all"


class ChannelForm(MergingForm):
    needs = forms.MultipleChoiceField(label="What is sent", choices=Need.choices, required=False)
    only_own_tasks = forms.BooleanField(required=False)

    def __init__(self, channel: Channel, data: QueryDict | None = None) -> None:
        super().__init__(data, initial=vars(channel), auto_id=False)


@page
def notifications_page(request: HttpRequest) -> HttpResponse:
    """Show the channels, or add a webhook: a redirect would put its secret in the session."""
    outcome: dict[str, Any] = {}
    if request.method == "POST":
        try:
            outcome["added"], outcome["signing_secret"] = _add_webhook(request)
        except Refusal as refusal:
            outcome = {"problem": refusal, "typed": request.POST}
    user = person(request)
    channels = list(channels_for(user))
    for channel in channels:
        vars(channel)["form"] = ChannelForm(channel)
    context = {
        "back": request.path,
        "email": next((each for each in channels if each.kind == Channel.Kind.EMAIL), None),
        "why_no_email": actions.why_no_email(user),
        "webhooks": [each for each in channels if each.kind == Channel.Kind.WEBHOOK],
        "repositories": repositories_for(user, Role.MAINTAINER).filter(is_sample=False),
        "all_needs": Need.choices,
        "new_needs": request.POST.getlist("needs") if "typed" in outcome else Need.values,
    }
    status = outcome["problem"].status if "problem" in outcome else 200
    return render(request, "notifications/notifications.html", context | outcome, status=status)


def _add_webhook(request: HttpRequest) -> tuple[Channel, str]:
    user, owner = person(request), request.POST.get("owner", "")
    is_repository = owner.isdecimal() and len(owner) < 10
    if not (is_repository or owner in ("", _INSTALLATION)):
        raise Refusal("Choose whom the webhook is for.")
    return actions.add_webhook(
        user,
        request.POST.get("url", ""),
        request.POST.getlist("needs"),
        repository=get_repository(user, int(owner)) if is_repository else None,
        for_installation=owner == _INSTALLATION,
    )


@form_target
def turn_on_email(request: HttpRequest) -> HttpResponse:
    actions.turn_on_email(person(request))
    return redirect("notifications")


@form_target
def change(request: HttpRequest, channel_id: int) -> HttpResponse:
    user = person(request)
    form = ChannelForm(get_channel(user, channel_id), request.POST)
    actions.change_channel(user, channel_id, **form.changes())
    messages.success(request, "Saved.")
    return redirect("notifications")


@form_target
def send_test(request: HttpRequest, channel_id: int) -> HttpResponse:
    actions.send_test(person(request), channel_id)
    return redirect("notifications")


@form_target
def remove(request: HttpRequest, channel_id: int) -> HttpResponse:
    actions.remove_channel(person(request), channel_id)
    messages.success(request, "Nothing more is sent that way.")
    return redirect("notifications")

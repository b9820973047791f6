"""The account page's tab for Telegram."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from agents.faults import Fault
from agents.features.telegram import actions
from agents.features.telegram.models import TelegramBot
from agents.features.telegram.queries import (
    allowed_telegram_ids,
    get_link,
    links_for,
    telegram_is_on,
)
from agents.web.merging import MergingForm
from agents.web.refused import form_target, go_back, page, person


class LinkForm(MergingForm):
    only_own_tasks = forms.BooleanField(required=False)


@page
def telegram_page(request: HttpRequest) -> HttpResponse:
    user = person(request)
    # No redirect: it would have to keep the code in clear, in the session.
    code = actions.issue_link_code(user) if request.method == "POST" else None
    try:
        allowed, problem = allowed_telegram_ids(), ""
    except Fault as fault:
        allowed, problem = frozenset(), str(fault)
    links = list(links_for(user))
    own = next((link for link in links if link.user == user), None)
    context = {
        "is_on": telegram_is_on(),
        "bot": TelegramBot.objects.first(),
        "code": code,
        "minutes": actions.CODE_MINUTES,
        "own": own,
        "form": own and LinkForm(initial=vars(own)),
        "others": [link for link in links if link.user != user],
        "allowed": allowed,
        "problem": problem,
    }
    return render(request, "telegram/account.html", context)


@form_target
def change(request: HttpRequest, link_id: int) -> HttpResponse:
    user = person(request)
    if changes := LinkForm(request.POST, initial=vars(get_link(user, link_id))).changes():
        actions.set_only_own_tasks(user, link_id, **changes)
    messages.success(request, "Saved.")
    return go_back(request)


@form_target
def unlink(request: HttpRequest, link_id: int) -> HttpResponse:
    actions.unlink_account(person(request), link_id)
    messages.success(request, "Unlinked: the bot no longer acts for that Telegram account.")
    return go_back(request)

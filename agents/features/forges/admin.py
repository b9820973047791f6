from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.html import format_html
from django.utils.http import urlencode

from agents.admin.records import ForAdmins
from agents.features.forges.actions.accounts import find_account, link_account, unlink_account
from agents.features.forges.clients.base import Account
from agents.features.forges.clients.registry import NAMES
from agents.features.forges.models import ForgeAccount, ForgeDelivery
from agents.features.forges.queries.hosts import (
    configured_hosts,
    deliveries_for,
    forge_accounts_for,
    linked_user,
)
from agents.refusals import Refusal
from agents.web.merging import MergingModelForm
from agents.web.refused import person


class LinkForm(MergingModelForm):
    forge = forms.ChoiceField(choices=NAMES)
    login = forms.CharField(max_length=200, required=False, help_text="Its name on the forge.")
    account_id = forms.IntegerField(
        min_value=1,
        max_value=2**63 - 1,
        required=False,
        help_text="Leave it empty, and the forge is asked for the id of that login.",
    )
    user = forms.ModelChoiceField(
        User.objects.order_by("username"), help_text="Its labels and reviews count as this user's."
    )

    def clean(self) -> None:
        fields = self.cleaned_data
        if "account_id" in fields and not fields["account_id"]:
            self.add_error("account_id", "No login was found, so give the account's id.")
        if "forge" in fields and "account_id" in fields:
            forge = configured_hosts()[fields["forge"]].web_url
            links = ForgeAccount.objects.filter(forge=forge, account_id=fields["account_id"])
            if link := links.first():
                raise forms.ValidationError(f"{link} is linked to {link.user}: unlink it first.")


@admin.register(ForgeAccount)
class ForgeAccountAdmin(ForAdmins):
    form = LinkForm
    list_display = ["__str__", "user", "created"]
    fields = ["forge", "login", "account_id", "user"]
    search_fields = ["login", "user__username"]
    actions = ["unlink"]

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.is_superuser

    def get_queryset(self, request: HttpRequest) -> QuerySet[ForgeAccount]:
        if not request.user.is_superuser:
            return ForgeAccount.objects.none()
        return forge_accounts_for(person(request))

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        """Look the login up first: that calls the forge, and the form runs in a transaction."""
        sent = request.POST.copy()
        if request.user.is_superuser and sent.get("forge") in NAMES and not sent.get("account_id"):
            try:
                found = find_account(person(request), str(sent["forge"]), sent.get("login", ""))
            except Refusal as refusal:
                messages.error(request, str(refusal))
            else:
                sent["account_id"], sent["login"] = str(found.id), found.login
                request.POST = sent  # type: ignore[assignment]
        return super().add_view(request, *args, **kwargs)

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        account = Account(obj.account_id, obj.login)
        obj.pk = link_account(person(request), obj.forge, account, obj.user).pk
        obj.refresh_from_db()

    @admin.action(description="Unlink the selected accounts")
    def unlink(self, request: HttpRequest, links: QuerySet[ForgeAccount]) -> None:
        for link in links:
            unlink_account(person(request), link.pk)
        self.message_user(request, "The accounts are unlinked.")


@admin.register(ForgeDelivery)
class ForgeDeliveryAdmin(ForAdmins):
    when_empty = "Webhooks appear here once they are set up under Settings → GitHub and GitLab."
    list_display = ["created", "outcome", "result", "sender_login", "event", "project_url"]
    list_filter = ["outcome"]
    fields = [
        *("created", "event", "project_url", "sender_login", "sender_account"),
        *("outcome", "result", "repeats", "delivery_id"),
    ]
    search_fields = ["project_url", "sender_login", "delivery_id"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[ForgeDelivery]:
        if not request.user.is_superuser:
            return ForgeDelivery.objects.none()
        return deliveries_for(person(request))

    def result(self, delivery: ForgeDelivery) -> str:
        if not delivery.task_id:
            return delivery.reason
        page = reverse("task", args=[delivery.task_id])
        return format_html('<a href="{}">Task #{}</a>', page, delivery.task_id)

    def sender_account(self, delivery: ForgeDelivery) -> str:
        kinds = {host.web_url: kind for kind, host in configured_hosts().items()}
        if not delivery.sender_id or delivery.forge not in kinds:
            return "-"
        if user := linked_user(delivery.forge, delivery.sender_id):
            return f"Linked to {user}"
        account = {"login": delivery.sender_login, "account_id": str(delivery.sender_id)}
        query = urlencode({"forge": kinds[delivery.forge], **account})
        form = reverse("admin:agents_forgeaccount_add")
        return format_html('<a href="{}?{}">Link it to a user</a>', form, query)

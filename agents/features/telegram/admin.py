from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from agents.admin.records import ForAdmins
from agents.features.telegram.actions import unlink_account
from agents.features.telegram.models import TelegramLink
from agents.features.telegram.queries import links_for
from agents.web.refused import person


@admin.register(TelegramLink)
class TelegramLinkAdmin(ForAdmins):
    list_title = "Telegram links"
    when_empty = "People link their own accounts under Account → Telegram."
    list_display = ["name", "telegram_id", "user", "blocked", "created"]
    fields = ["name", "telegram_id", "user", "only_own_tasks", "blocked", "created"]
    search_fields = ["name", "user__username", "telegram_id"]
    actions = ["unlink"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[TelegramLink]:
        return links_for(person(request))

    @admin.action(description="Unlink the selected accounts")
    def unlink(self, request: HttpRequest, links: QuerySet[TelegramLink]) -> None:
        for link in links:
            unlink_account(person(request), link.pk)
        self.message_user(request, "The accounts are unlinked.")

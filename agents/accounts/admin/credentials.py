from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from agents.accounts.actions.tokens import revoke_token
from agents.accounts.models import ApiToken
from agents.accounts.queries import tokens_for
from agents.admin.records import ForAdmins
from agents.web.refused import person


@admin.register(ApiToken)
class ApiTokenAdmin(ForAdmins):
    list_title = "API tokens"
    when_empty = "People make their own under Account → API tokens."
    list_display = ["name", "user", "read_only", "metrics_only", "state", "last_used"]
    fields = [
        *("name", "user", "ending", "read_only", "metrics_only", "state"),
        *("created", "expires", "last_used"),
    ]
    list_filter = ["read_only", "user"]
    search_fields = ["name", "user__username", "ending"]
    actions = ["revoke"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[ApiToken]:
        return tokens_for(person(request))

    @admin.action(description="Revoke the selected tokens")
    def revoke(self, request: HttpRequest, tokens: QuerySet[ApiToken]) -> None:
        for token in tokens:
            revoke_token(person(request), token.pk)
        self.message_user(request, "The tokens are revoked, and their sockets closed.")

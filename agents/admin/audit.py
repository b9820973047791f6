from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html

from agents.admin.records import RecordAdmin
from agents.models import AuditRecord
from agents.queries.access import audit_trail_for
from agents.web.refused import person


@admin.register(AuditRecord)
class AuditAdmin(RecordAdmin):
    list_display = ["time", "username", "action", "subject", "repository_name", "task_link"]
    list_display_links = ["subject"]
    list_filter = ["action", "username", "repository_name"]
    search_fields = ["subject", "detail"]
    date_hierarchy = "time"
    fields = ["time", "username", "action", "subject", "details", "repository_name", "task_link"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[AuditRecord]:
        return audit_trail_for(person(request))

    @admin.display(description="task", ordering="task")
    def task_link(self, record: AuditRecord) -> str:
        if record.task_id is None:
            return ""
        return format_html(
            '<a href="{}">#{}</a>', reverse("task", args=[record.task_id]), record.task_id
        )

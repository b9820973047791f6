from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from agents.admin.records import RecordAdmin
from agents.features.notifications.models import Delivery
from agents.features.notifications.queries import channels_for
from agents.web.refused import person


@admin.register(Delivery)
class DeliveryAdmin(RecordAdmin):
    list_title = "Notifications sent"
    when_empty = "People choose where they are told under Account → Notifications."
    list_display = ["__str__", "channel", "state", "attempts", "problem", "created"]
    list_filter = ["state", "channel__kind"]
    fields = ["channel", "wait", "state", "attempts", "problem", "created", "due"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Delivery]:
        deliveries = Delivery.objects.filter(channel__in=channels_for(person(request)))
        return deliveries.select_related("channel__user", "channel__repository", "wait")

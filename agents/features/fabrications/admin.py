"""The queue of tools that wait for a maintainer, or were suspended."""

from typing import Any

from django.contrib import admin
from django.contrib.auth.models import User
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.http import HttpRequest

from agents.admin.queue_filters import ByAge, ByRepository
from agents.admin.queues import QueueAdmin
from agents.features.fabrications.models import FabricationVersion, Suspension
from agents.features.fabrications.queries import (
    Status,
    get_overview,
    versions_awaiting,
    versions_for,
)
from agents.features.fabrications.views.library import review_of_version
from agents.models import Role
from agents.queries.access import repositories_for
from agents.text.cleaning import headline
from agents.web.refused import person
from agents.web.rendering.text import plain
from agents.web.views.approvals import decide_as_posted


@admin.register(FabricationVersion)
class FabricationQueue(QueueAdmin):
    list_display = ["__str__", "purpose", "needs", "repository", "origin", "author", "waiting"]
    list_filter = [ByRepository, ByAge]
    search_fields = ["name", "description"]
    ordering = ["id"]
    fields = ["name"]
    change_form_template = "fabrications/admin_review.html"

    def visible(self, user: User) -> QuerySet[FabricationVersion]:
        at_home = versions_for(user).filter(fabrication__repository__in=repositories_for(user))
        return at_home.annotate(since=F("created"), in_repository=F("fabrication__repository"))

    def listed(self, user: User) -> QuerySet[FabricationVersion]:
        suspensions = Suspension.objects.filter(
            version=OuterRef("pk"), repository__in=repositories_for(user)
        )
        needy = Q(status=Status.PROPOSED) | (Q(status=Status.APPROVED) & Exists(suspensions))
        maintained = repositories_for(user, Role.MAINTAINER)
        return self.visible(user).filter(needy, fabrication__repository__in=maintained)

    def decidable(self, user: User) -> QuerySet[FabricationVersion]:
        return versions_awaiting(user)

    def decide(self, request: HttpRequest, pk: int) -> str:
        return decide_as_posted(request, self.get_object(request, str(pk)).approval_id)

    def page_context(self, request: HttpRequest, record: FabricationVersion) -> dict[str, Any]:
        overview = get_overview(person(request), record.fabrication_id)
        return self.queue_context(request, record.pk) | review_of_version(request, overview, record)

    @admin.display(description="description")
    def purpose(self, version: FabricationVersion) -> str:
        return plain(headline(version.description))

    @admin.display(ordering="status")
    def needs(self, version: FabricationVersion) -> str:
        return "A decision" if version.status == Status.PROPOSED else "Suspended: it keeps failing"

    @admin.display(ordering="fabrication__repository__name")
    def repository(self, version: FabricationVersion) -> str:
        return version.fabrication.repository.name

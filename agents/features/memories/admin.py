from datetime import date
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, path
from django.utils import timezone
from django.utils.html import format_html_join

from agents.admin.records import ReadOnly
from agents.features.memories.actions import (
    EDITABLE,
    add_memory,
    checked_fields,
    decide_memories,
    edit_memory,
)
from agents.features.memories.documents import repository_lessons_markdown
from agents.features.memories.models import Memory
from agents.features.memories.queries import may_curate, memories_for
from agents.models import Role
from agents.queries.access import get_repository, repositories_for
from agents.refusals import Refusal
from agents.web.merging import MergingModelForm
from agents.web.refused import page, person
from agents.web.rendering.text import plain
from agents.web.views.documents import markdown_file


class MemoryForm(MergingModelForm):
    class Meta:
        widgets = {
            name: forms.Textarea({"rows": 3 if name == "text" else 2, "cols": 70})
            for name in EDITABLE
            if name != "kind"
        }

    def clean(self) -> None:
        if self.errors:
            return
        repository = self.cleaned_data.get("repository") or self.instance.repository
        try:
            checked_fields(Memory(pk=self.instance.pk, repository=repository), self.cleaned_data)
        except Refusal as refusal:
            raise forms.ValidationError(str(refusal)) from refusal

    def clean_state(self) -> str:
        state = self.cleaned_data["state"]
        if "state" in self.changed_data and state == Memory.State.PROPOSED:
            raise forms.ValidationError("This has been decided: choose Accepted or Rejected.")
        return state


@page
def _lessons_file(request: HttpRequest, repository_id: int) -> HttpResponse:
    repository = get_repository(person(request), repository_id)
    return markdown_file("lessons.md", repository_lessons_markdown(repository))


@admin.register(Memory)
class MemoryAdmin(ReadOnly, admin.ModelAdmin):
    form = MemoryForm
    list_display = ["label", "kind", "decision", "source", "repository", "learnt"]
    list_filter = ["state", "kind", "source", ("repository", admin.RelatedOnlyFieldListFilter)]
    search_fields = ["text", "mistake", "enforcement", "paths"]
    radio_fields = {"state": admin.HORIZONTAL}
    actions = ["accept", "reject"]
    change_list_template = "memories/admin_list.html"

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(_lessons_file)
        download = path("of/<int:repository_id>/lessons.md", view, name="agents_memory_lessons")
        return [download, *super().get_urls()]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Memory]:
        return memories_for(person(request))

    def changelist_view(
        self, request: HttpRequest, extra_context: dict[str, Any] | None = None
    ) -> HttpResponse:
        repositories = repositories_for(person(request)).filter(
            memories__state=Memory.State.ACCEPTED
        )
        context = {"title": "Memories", "repositories": repositories.distinct()}
        return super().changelist_view(request, context | (extra_context or {}))

    def get_fields(self, request: HttpRequest, obj: Memory | None = None) -> list[Any]:
        if obj is None:
            return ["repository", *EDITABLE]
        return [*EDITABLE, "state", *self.get_readonly_fields(request, obj)]

    def get_readonly_fields(self, request: HttpRequest, obj: Memory | None = None) -> list[str]:
        return ["decision", "repository", "source", "task", "created"] if obj else []

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        maintained = repositories_for(person(request), Role.MAINTAINER)
        return super().formfield_for_foreignkey(db_field, request, queryset=maintained, **kwargs)

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return repositories_for(person(request), Role.MAINTAINER).exists()

    def has_change_permission(self, request: HttpRequest, obj: Memory | None = None) -> bool:
        if obj is None:
            return self.has_add_permission(request)
        return may_curate(person(request), obj.repository)

    def save_model(self, request: HttpRequest, obj: Memory, form: Any, change: bool) -> None:
        user = person(request)
        if not change:
            obj.pk = add_memory(user, obj.repository, form.cleaned_data).pk
            return
        edit_memory(user, obj.pk, form.cleaned_data)
        if "state" in form.changed_data:
            decide_memories(user, [obj.pk], accepted=obj.state == Memory.State.ACCEPTED)

    @admin.action(description="Accept: later tasks get them", permissions=["change"])
    def accept(self, request: HttpRequest, chosen: QuerySet[Memory]) -> None:
        self._decide(request, chosen, accepted=True)

    @admin.action(description="Reject: no task gets them", permissions=["change"])
    def reject(self, request: HttpRequest, chosen: QuerySet[Memory]) -> None:
        self._decide(request, chosen, accepted=False)

    def _decide(self, request: HttpRequest, chosen: QuerySet[Memory], *, accepted: bool) -> None:
        ids = list(chosen.values_list("pk", flat=True))
        try:
            count = len(decide_memories(person(request), ids, accepted=accepted))
        except Refusal as refusal:
            messages.error(request, f"{refusal} Nothing was changed.")
            return
        noun = "memory" if count == 1 else "memories"
        messages.success(request, f"{'Accepted' if accepted else 'Rejected'} {count} {noun}.")

    @admin.display(description="fact or rule", ordering="text")
    def label(self, memory: Memory) -> str:
        """All of a memory that agents would be told, since people accept it from the list."""
        more = {"Mistake": memory.mistake, "Enforcement": memory.enforcement}
        lines = ((name, plain(text)) for name, text in more.items() if text)
        return plain(memory.text) + format_html_join(
            "", '<br><span class="quiet">{}: {}</span>', lines
        )

    @admin.display(ordering="created")
    def learnt(self, memory: Memory) -> date:
        return timezone.localdate(memory.created)

    @admin.display(ordering="state")
    def decision(self, memory: Memory) -> str:
        if memory.state == Memory.State.PROPOSED:
            return "Awaits a maintainer"
        how = f"by {memory.decided_by.username}" if memory.decided_by else "automatically"
        return f"{memory.get_state_display()} {how}"

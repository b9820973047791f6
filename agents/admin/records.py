"""Base classes of the admin's pages."""

from typing import Any

from django.contrib import admin, messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect

from agents.engine.locks import locked_database
from agents.faults import Fault
from agents.queries.access import name_task_of
from agents.queries.paging import KeysFirstPaginator
from agents.refusals import Refusal
from agents.web.drafts import keep_drafts
from agents.web.merging import MergingModelForm
from agents.web.refused import View


class LockedForms:
    """Locks the database from validation until saving. Django only opens a transaction."""

    form: Any = MergingModelForm

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        view = super().changeform_view  # type: ignore[misc]
        return _locked_view(view, request, *args, **kwargs)

    def delete_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        view = super().delete_view  # type: ignore[misc]
        return _locked_view(view, request, *args, **kwargs)


def _locked_view(view: View, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
    """An action may refuse what its form let through. The form then returns, with its draft."""
    if request.method != "POST":
        return view(request, *args, **kwargs)
    try:
        with locked_database():
            return view(request, *args, **kwargs)
    except (Refusal, Fault) as refusal:
        keep_drafts(request)
        messages.error(request, f"{refusal} Nothing was changed.")
        return redirect(request.get_full_path())


class HiddenIsMissing(LockedForms):
    """What a user may not see answers 404, where the admin would redirect to its index."""

    def get_object(
        self, request: HttpRequest, object_id: str, from_field: str | None = None
    ) -> Any:
        found = super().get_object(request, object_id, from_field)  # type: ignore[misc]
        if found is None:
            raise Http404
        name_task_of(found)
        return found


class ReadOnly(HiddenIsMissing):
    """Open to all staff, whatever their model permissions: `get_queryset` decides what they see."""

    def has_module_permission(self, request: HttpRequest) -> bool:
        return request.user.is_active and request.user.is_staff

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_module_permission(request)

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class RecordAdmin(ReadOnly, admin.ModelAdmin):
    list_title = ""
    when_empty = ""  # What fills the list, if tasks do not.
    paginator = KeysFirstPaginator
    show_full_result_count = False  # The full count is a second query.
    view_on_site = False  # That route answers 404: see daedalus_site/urls.py.

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        listed: Any = super().get_changelist_instance(request)
        # Unfiltered, the two counts are equal.
        if not (listed.query or listed.get_filters_params()):
            listed.full_result_count = listed.result_count
            listed.show_admin_actions = bool(listed.result_count)
        return listed

    def page_context(self, request: HttpRequest, record: Any) -> dict[str, Any]:
        """Return extra context for the record's template."""
        return {}

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> HttpResponse:
        context |= {
            "back": request.get_full_path(),
            **self.page_context(request, context["original"]),
        }
        return super().render_change_form(request, context, *args, **kwargs)

    def changelist_view(
        self, request: HttpRequest, extra_context: dict[str, Any] | None = None
    ) -> HttpResponse:
        title = self.list_title or str(self.opts.verbose_name_plural).capitalize()
        return super().changelist_view(request, {"title": title, **(extra_context or {})})


class ForAdmins(RecordAdmin):
    def has_module_permission(self, request: HttpRequest) -> bool:
        return request.user.is_superuser

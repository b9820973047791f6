from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.html import format_html

from agents.admin.records import ForAdmins
from agents.features.mcp import actions
from agents.features.mcp.models import McpServer
from agents.features.mcp.queries import servers_for
from agents.models import Repository
from agents.web.merging import MergingModelForm
from agents.web.refused import person
from agents.web.rendering.text import one_line


class McpServerForm(MergingModelForm):
    token = forms.CharField(
        required=False,
        widget=forms.PasswordInput({"autocomplete": "new-password", "class": "vTextField"}),
        help_text="Stored encrypted. No page shows it, and no sandbox gets it.",
    )
    remove_token = forms.BooleanField(required=False, label="Remove the token")
    repositories = forms.ModelMultipleChoiceField(
        Repository.objects.real().order_by("name"),
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="The coders of these repositories get its tools.",
    )
    safe_tools = forms.MultipleChoiceField(
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="Agents call these without asking, and may send them anything that they have "
        "read. Each call of any other tool waits for a person.",
    )

    class Meta:
        # Vendors hand out a URL or a header with the token in it, so neither gets a draft.
        widgets = {
            name: forms.TextInput({"class": "vTextField", "data-secret": True})
            for name in ("url", "header")
        }

    class Media:
        css = {"all": ["mcp/mcp.css"]}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        server = self.instance
        if server.pk and server.token():
            self.fields["token"].help_text = "One is stored. Leave this empty to keep it."
        else:
            self.fields["remove_token"].widget = forms.HiddenInput()
        labels = {name: one_line(name) for name in server.safe_tools}
        labels |= {tool["name"]: _label(tool) for tool in server.tools}
        self.fields["safe_tools"].choices = sorted(labels.items())  # type: ignore[attr-defined]
        if not labels:
            self.fields["safe_tools"].help_text = "Save, and the server's tools are listed here."

    @property
    def wanted(self) -> dict[str, Any]:
        given = dict(self.cleaned_data)
        if given.pop("remove_token", False):
            return given | {"token": ""}
        return {name: value for name, value in given.items() if name != "token" or value}

    def clean(self) -> None:
        for name, mistake in actions.mistakes_in(self.instance, self.wanted).items():
            if name not in self.errors:
                self.add_error(name, mistake)


def _label(tool: dict[str, Any]) -> str:
    claim = " (read-only, it says)" if tool["read_only"] else ""
    name, description = one_line(tool["name"]), one_line(tool["description"])
    return format_html("<b>{}</b>{} {}", name, claim, description)


@admin.register(McpServer)
class McpServerAdmin(ForAdmins):
    form = McpServerForm
    list_title = "MCP servers"
    list_display = ["name", "host", "used_in", "connection"]
    fields = ["name", "url", "token", "remove_token", "header", "repositories", "safe_tools"]
    actions = None

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.is_superuser

    has_change_permission = has_delete_permission = has_add_permission

    def get_queryset(self, request: HttpRequest) -> QuerySet[McpServer]:
        return (
            servers_for(person(request)) if request.user.is_superuser else McpServer.objects.none()
        )

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        return [str(each) for each in objs], {}, set(), []

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        """Saving also tries the connection, once the form's transaction has ended."""
        response = super().changeform_view(request, *args, **kwargs)
        if not isinstance(response, _Saved):
            return response
        server = actions.try_server(person(request), response.server_id)
        if server.problem:
            messages.warning(request, f"Saved. {server.problem}")
        else:
            messages.success(request, f"Saved and connected. Tools: {len(server.tools)}.")
        return redirect("admin:agents_mcpserver_change", server.pk)

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> HttpResponse:
        context |= {"show_save_and_continue": False, "show_save_and_add_another": False}
        context["subtitle"] = "Saving also tries the connection, and lists the tools."
        return super().render_change_form(request, context, *args, **kwargs)

    def save_model(self, request: HttpRequest, obj: McpServer, form: Any, change: bool) -> None:
        obj.pk = actions.save_server(person(request), obj.pk, form.wanted).pk

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        """`save_server` has stored the repositories."""

    def response_add(self, request: HttpRequest, obj: McpServer, *args: Any) -> HttpResponse:
        return _Saved(obj.pk)

    def response_change(self, request: HttpRequest, obj: McpServer) -> HttpResponse:
        return _Saved(obj.pk)

    def delete_model(self, request: HttpRequest, obj: McpServer) -> None:
        actions.remove_server(person(request), obj.pk)

    def used_in(self, server: McpServer) -> str:
        return ", ".join(each.name for each in server.repositories.all()) or "No repository yet"

    def connection(self, server: McpServer) -> str:
        if not server.tried:
            return "Not tried yet"
        return server.problem or f"Worked. Tools: {len(server.tools)}."


class _Saved(HttpResponse):
    def __init__(self, server_id: int) -> None:
        super().__init__()
        self.server_id = server_id

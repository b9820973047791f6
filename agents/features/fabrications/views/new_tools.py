"""Asking for a fabrication, writing one, and importing some."""

from typing import Any

from django import forms
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from agents.features.fabrications.actions.jobs import (
    ask_for_tool,
    dismiss_notice,
    import_tools,
    write_tool,
)
from agents.features.fabrications.definitions import Definition
from agents.features.fabrications.notices import own_jobs
from agents.features.fabrications.queries import get_overview
from agents.features.fabrications.tool_files import LARGEST_FILE
from agents.models import Role, Task
from agents.queries.access import repositories_for
from agents.refusals import Forbidden, NotFound, Refusal
from agents.web.refused import page, person


def _code(rows: int, initial: str, help_text: str) -> forms.CharField:
    widget = forms.Textarea({"rows": rows, "class": "code", "spellcheck": "false"})
    return forms.CharField(widget=widget, initial=initial, help_text=help_text, strip=False)


class _NewTool(forms.Form):
    repo = forms.ChoiceField(label="Repository")

    def start(self, user: User) -> Task:
        raise NotImplementedError


class _Ask(_NewTool):
    intro = "An agent forges it, proves it and proposes it. Nothing is committed."
    button = "Ask for it"
    text = forms.CharField(
        label="What should it do?",
        widget=forms.Textarea({"rows": 3, "placeholder": "List migrations with no reverse"}),
    )

    def start(self, user: User) -> Task:
        return ask_for_tool(user, **self.cleaned_data)


class _Write(_NewTool):
    intro = "Its tests run in the sandbox. If they prove it, it goes to a maintainer."
    button = "Prove and propose"
    name = forms.CharField(help_text="Such as list_routes. A name in use makes a new version.")
    description = forms.CharField(
        widget=forms.Textarea({"rows": 3}), help_text="Models choose the tool by this."
    )
    parameters = _code(
        3,
        '{"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}',
        "The JSON Schema of its arguments.",
    )
    source = _code(
        8, "def run(path: str) -> str:\n    ", "Python. It runs in the repository's root."
    )
    tests = _code(
        6, "from tool import run\n\nassert ", "A script that must fail if run does nothing."
    )

    def start(self, user: User) -> Task:
        return write_tool(user, self.cleaned_data["repo"], self.cleaned_data)


class _Import(_NewTool):
    intro = "Each tool in the file is proved here, and then waits for a maintainer."
    button = "Import"
    file = forms.FileField(label="YAML file", help_text="As an export writes it.")

    def start(self, user: User) -> Task:
        data = self.cleaned_data["file"].read(LARGEST_FILE + 1)
        return import_tools(user, self.cleaned_data["repo"], data)


_FORMS: dict[str, type[_NewTool]] = {"ask": _Ask, "write": _Write, "import": _Import}


@page
def new_tool(request: HttpRequest, way: str) -> HttpResponse:
    user, refusal = person(request), None
    names = list(repositories_for(user, Role.DEVELOPER).values_list("name", flat=True))
    if not names:
        raise Forbidden("You may not add tools to any repository: ask for the developer role.")
    data, files = (request.POST, request.FILES) if request.method == "POST" else (None, None)
    form = _FORMS[way](data, files, initial=_initial(request))
    form.fields["repo"].choices = [(name, name) for name in names]  # type: ignore[attr-defined]
    if form.is_valid():
        try:
            task = form.start(user)
            dismiss_notice(user, task_id=_asked(request).get("job"))  # It may have a new name now.
            return redirect(task)
        except Refusal as error:
            refusal = error
    status = getattr(refusal, "status", 400 if form.errors else 200)
    context = {"form": form, "way": way, "refusal": refusal}
    return render(request, "fabrications/new.html", context, status=status)


def _initial(request: HttpRequest) -> dict[str, Any]:
    """A version to improve on, or what was written for a proof that failed."""
    user, asked = person(request), _asked(request)
    if "tool" in asked:
        overview = get_overview(user, asked["tool"])
        version = overview.version(asked.get("version"))
        return {"repo": str(overview.repository or ""), **_as_typed(version.definition)}
    if "job" in asked:
        job = own_jobs(user).filter(task=asked["job"]).first()
        if not job or not job.to_prove:
            raise NotFound(f"Task #{asked['job']} has no tool of yours to mend.")
        return {"repo": job.task.repository.name, **_as_typed(job.to_prove[0])}
    return {}


def _asked(request: HttpRequest) -> dict[str, int]:
    return {name: int(text) for name in request.GET if _is_id(text := request.GET.get(name, ""))}


def _is_id(text: str) -> bool:
    return text.isascii() and text.isdecimal() and len(text) < 10


def _as_typed(definition: Definition) -> dict[str, Any]:
    return vars(definition) | {"parameters": definition.files["parameters.json"]}

from typing import Any

from django import forms
from django.http import HttpRequest
from django.shortcuts import render

from agents.queries.access import repositories_for
from agents.refusals import NothingToExport
from agents.web.refused import page, person
from research.export.exporting import Export, download


class ExportForm(forms.Form):
    kind = forms.ChoiceField(
        label="What",
        choices=[
            ("trajectories", "Trajectories: each agent's conversation"),
            ("pairs", "Pairs: a change that was sent back, and the approved one"),
        ],
    )
    format = forms.ChoiceField(
        choices=[("jsonl", "JSON Lines"), ("parquet", "Parquet"), ("csv", "CSV")],
        help_text="Parquet carries its own schema. CSV holds the messages as JSON text.",
    )
    repo = forms.ChoiceField(label="Repository", required=False)
    since = forms.DateField(
        label="Tasks submitted since", required=False, widget=forms.DateInput({"type": "date"})
    )

    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request.GET or None)
        names = (
            repositories_for(person(request)).filter(is_sample=False).values_list("name", "name")
        )
        field: Any = self.fields["repo"]
        field.choices = [("", "All that you may see"), *names]


@page
def export_page(request: HttpRequest) -> Any:
    form = ExportForm(request)
    status = 400 if form.is_bound else 200
    if form.is_valid():
        try:
            return download(person(request), Export(**form.cleaned_data))
        except NothingToExport as nothing:
            form.add_error(None, str(nothing))
            status = nothing.status
    return render(request, "export/export.html", {"form": form}, status=status)

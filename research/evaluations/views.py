from typing import Any

from django import forms
from django.core.paginator import Page, Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from agents.api.requests import LARGEST_ID
from agents.models import Role
from agents.queries.access import repositories_for
from agents.refusals import NotFound, Refusal
from agents.web.merging import MergingForm
from agents.web.refused import form_target, page, person
from research.evaluations import queries, reports
from research.evaluations.actions import resume_run, stop_run
from research.evaluations.comparing import compare_runs
from research.evaluations.plot import plot_of
from research.models import Result

_PER_PAGE = 100
_ABOVE_0 = dict.fromkeys(("invalid", "min_value"), "Give a number above 0, or leave it as it was.")


class Resumption(MergingForm):
    retry_errors = forms.BooleanField(required=False)
    in_tokens_only = forms.BooleanField(required=False)
    max_tokens = forms.IntegerField(
        label="Budget in tokens",
        required=False,
        min_value=1,
        max_value=10**12,
        error_messages=_ABOVE_0,
    )
    max_cost_usd = forms.FloatField(
        label="Budget in dollars", required=False, min_value=0.0001, error_messages=_ABOVE_0
    )


def _page_of(request: HttpRequest, rows: Any) -> Page:
    return Paginator(rows, _PER_PAGE).get_page(request.GET.get("page"))


@page
def runs_page(request: HttpRequest) -> HttpResponse:
    return _list_of_runs(request)


def _list_of_runs(request: HttpRequest, problem: str = "") -> HttpResponse:
    runs = _page_of(request, queries.runs_for(person(request)))
    figures = queries.figures_by_run(list(runs))
    rows = [(run, figures[run.pk]) for run in runs]
    may_start = (
        person(request).is_superuser or repositories_for(person(request), Role.MAINTAINER).exists()
    )
    context = {
        "page": runs,
        "rows": rows,
        "may_start": may_start,
        "problem": problem,
        "ticked": request.GET.getlist("runs"),
    }
    return render(request, "evaluations/runs.html", context, status=400 if problem else 200)


@page
def run_page(request: HttpRequest, run_id: int) -> HttpResponse:
    run = queries.get_run(person(request), run_id)
    results, status = queries.results_of(run), request.GET.get("status", "")
    figures = queries.figures_of(run)
    counts = vars(figures) | {"error": figures.errors}
    context = {
        "run": run,
        "figures": figures,
        "spent": queries.spent_by(run),
        "page": _page_of(request, results.filter(status=status) if status in counts else results),
        "status": status,
        "statuses": [(each, counts[each]) for each in Result.Status if counts[each]],
        "may_control": queries.may_control(person(request), run),
        "resumption": Resumption(initial=vars(run.budget)),
        "has_patches": run.results.filter(has_patch=True).exists(),
        "may_retry": queries.retryable(run).exists(),
        "borrows_memories": "memory" not in run.switched_off
        and run.results.filter(source__isnull=False).exists(),
    }
    return render(request, "evaluations/run.html", context)


@page
def comparison_page(request: HttpRequest) -> HttpResponse:
    try:
        ids = [
            forms.IntegerField(min_value=0, max_value=LARGEST_ID).clean(n)
            for n in request.GET.getlist("runs")
        ]
    except forms.ValidationError:
        raise Refusal("Those are no runs: choose them in the list of evaluations.") from None
    try:
        comparison = compare_runs(person(request), ids)
    except NotFound:
        raise
    except Refusal as refusal:
        return _list_of_runs(request, str(refusal))
    context = {
        "comparison": comparison,
        "first": comparison.entrants[0].run,
        "plot": plot_of(comparison.entrants),
        "page": _page_of(request, comparison.splits),
    }
    return render(request, "evaluations/comparison.html", context)


@page
def predictions(request: HttpRequest, run_id: int) -> Any:
    return reports.predictions_file(queries.get_run(person(request), run_id))


@page
def results(request: HttpRequest, run_id: int) -> Any:
    return reports.results_file(queries.get_run(person(request), run_id))


@form_target
def stop(request: HttpRequest, run_id: int) -> HttpResponse:
    return redirect(stop_run(person(request), run_id))


@form_target
def resume(request: HttpRequest, run_id: int) -> HttpResponse:
    queries.require_control(person(request), run_id)
    form = Resumption(request.POST, initial=vars(queries.get_run(person(request), run_id).budget))
    return redirect(resume_run(person(request), run_id, **form.changes()))

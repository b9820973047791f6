from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize

from agents.queries.access import get_repository
from agents.refusals import Refusal
from agents.web.refused import form_target, page, person
from research.mining import actions
from research.mining.forms import MOST_INSTANCES, NewSuiteForm, RunForm, SearchForm
from research.mining.queries import get_suite, progress_of, suites_for

_DROPS_SHOWN = 10


@page
def suites_page(request: HttpRequest) -> HttpResponse:
    user = person(request)
    form = NewSuiteForm(user, request.POST or None)
    status = 400 if form.errors else 200
    if form.is_valid():
        try:
            repository = get_repository(user, form.cleaned_data["repository"])
            return redirect(actions.mine_suite(user, repository, form.search()))
        except Refusal as refusal:
            form.add_error(None, str(refusal))
            status = refusal.status
    context = {"form": form, "suites": suites_for(user)}
    return render(request, "mining/suites.html", context, status=status)


@page
def suite_page(request: HttpRequest, suite_id: int) -> HttpResponse:
    suite = get_suite(person(request), suite_id)
    limit = suite.limit * 2 if suite.instances.count() >= suite.limit else suite.limit
    initial = vars(suite) | {"limit": min(limit, MOST_INSTANCES)}
    form = SearchForm(request.POST or None, initial=initial)
    if form.is_valid():
        try:
            actions.mine_further(person(request), suite_id, form.search())
            return redirect(suite)
        except Refusal as refusal:
            form.add_error(None, str(refusal))
    failures = suite.searched.filter(was_tried=True).exclude(dropped="")
    context = {
        "suite": suite,
        "form": form,
        "progress": progress_of(suite),
        "instances": suite.instances.defer("instance"),
        "failures": failures.order_by("-id")[:_DROPS_SHOWN],
    }
    return render(request, "mining/suite.html", context, status=400 if form.errors else 200)


@page
def start_page(request: HttpRequest, suite_id: int) -> HttpResponse:
    suite = get_suite(person(request), suite_id)
    form = RunForm(suite, request.POST or None)
    if form.is_valid():
        try:
            commits = form.cleaned_data["instances"]
            started = actions.evaluate_suite(person(request), suite_id, commits, form.wishes())
        except Refusal as refusal:
            form.add_error(None, str(refusal))
        else:
            if new := sum(each.is_new for each in started):
                messages.success(
                    request, f"Started {new} run{pluralize(new)}. You may leave the page."
                )
            for run in (each.run for each in started if not each.is_new):
                messages.info(request, f"{run} is under way already, and keeps its own budget.")
            return redirect(started[0].run if len(started) == 1 else "evaluations")
    context = {"suite": suite, "form": form}
    return render(request, "mining/start.html", context, status=400 if form.errors else 200)


@form_target
def stop(request: HttpRequest, suite_id: int) -> HttpResponse:
    actions.stop_mining(person(request), suite_id)
    return redirect("suite", suite_id)


@form_target
def delete(request: HttpRequest, suite_id: int) -> HttpResponse:
    actions.delete_suite(person(request), suite_id)
    messages.success(request, "The suite is deleted. Its runs stay.")
    return redirect("suites")

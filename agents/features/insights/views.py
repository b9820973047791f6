from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from agents.features.insights.charts import FEW, charts_of, headlines_of
from agents.features.insights.queries import PERIODS, USUAL_DAYS, insights_for
from agents.queries.access import repositories_for
from agents.web.forms import RepositoryFilter
from agents.web.refused import page, person


class PeriodFilter(RepositoryFilter):
    days = forms.TypedChoiceField(
        label="Period", required=False, coerce=int, choices=[(n, n) for n in PERIODS]
    )


@page
def insights_page(request: HttpRequest) -> HttpResponse:
    user = person(request)
    form = PeriodFilter(request.GET, repositories_for(user))
    days = form.chosen.get("days", USUAL_DAYS)
    figures = insights_for(user, days, form.chosen.get("repo", ""))
    charts = charts_of(figures)
    context = {
        "form": form,
        "days": days,
        "periods": PERIODS,
        "since": figures.since,
        "headlines": headlines_of(figures),
        "charts": charts if any(chart.has_data for chart in charts) else [],
        "few": FEW,
    }
    return render(request, "insights/insights.html", context)

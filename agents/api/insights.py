"""Figures, what needs the caller, what a task is doing, and notifications."""

from dataclasses import asdict

from django.urls import URLPattern, URLResolver, path, re_path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.routers import SimpleRouter

from agents.api.channels import Channels
from agents.api.requests import ID_PATTERN, caller, parsed
from agents.queries.access import get_task
from agents.queries.activity import output_of, work_in
from agents.queries.insights import PERIODS, USUAL_DAYS, insights_for
from agents.queries.overview import tasks_needing
from agents.queries.usage import draft_of


class InsightsQuery(serializers.Serializer):
    days = serializers.ChoiceField(PERIODS, default=USUAL_DAYS)
    repo = serializers.CharField(required=False, help_text="A repository's name.")


class SpendFigure(serializers.Serializer):
    name = serializers.CharField()
    calls = serializers.IntegerField()
    unpriced_calls = serializers.IntegerField()
    tokens = serializers.IntegerField()
    priced_usd = serializers.FloatField(help_text="Without the unpriced calls.")


class WaitingFigure(serializers.Serializer):
    name = serializers.CharField()
    waits = serializers.IntegerField()
    median_seconds = serializers.FloatField(allow_null=True)
    longest_seconds = serializers.FloatField(allow_null=True)


class RateFigure(serializers.Serializer):
    name = serializers.CharField()
    count = serializers.IntegerField()
    out_of = serializers.IntegerField()


class InsightsSerializer(serializers.Serializer):
    since = serializers.DateField()
    days_per_step = serializers.IntegerField()
    spend = SpendFigure()
    spend_over_time = SpendFigure(many=True)
    spend_by_model = SpendFigure(many=True)
    waiting = WaitingFigure()
    waiting_over_time = WaitingFigure(many=True)
    waiting_by_model = WaitingFigure(many=True)
    approval_by_model = RateFigure(many=True)
    rework_by_model = RateFigure(many=True)
    sent_back_by_reviewer = RateFigure(many=True)


class InboxSerializer(serializers.Serializer):
    needs_you = serializers.IntegerField()
    task_ids = serializers.ListField(child=serializers.IntegerField())


class ActivitySerializer(serializers.Serializer):
    working = serializers.DictField(allow_null=True, help_text="agent, doing and stage.")
    draft = serializers.DictField(allow_null=True, help_text="actor, text, tool and thinking.")
    output = serializers.DictField(allow_null=True, help_text="actor, command, text and started.")


@extend_schema(parameters=[InsightsQuery], responses=InsightsSerializer)
@api_view(["GET"])
def insights(request: Request) -> Response:
    """The figures behind the charts. Over time, a name is the first date of a day or week."""
    figures = insights_for(caller(request), **parsed(InsightsQuery, request.query_params))
    return Response(InsightsSerializer(figures).data)


@extend_schema(responses=InboxSerializer)
@api_view(["GET"])
def inbox(request: Request) -> Response:
    """The tasks that need the caller, newest first."""
    ids = list(tasks_needing(caller(request)).values_list("pk", flat=True))
    return Response({"needs_you": len(ids), "task_ids": ids})


@extend_schema(responses=ActivitySerializer)
@api_view(["GET"])
def activity(request: Request, pk: str) -> Response:
    """Who is working, the reply that is being written, and the running command's output."""
    task = get_task(caller(request), int(pk))
    work = work_in(task)
    return Response(
        {
            "working": asdict(work) if work else None,
            "draft": draft_of(task.pk),
            "output": output_of(task.pk),
        }
    )


_router = SimpleRouter()
_router.register("notification-channels", Channels, basename="channel")

urlpatterns: list[URLPattern | URLResolver] = [
    path("insights/", insights, name="insights"),
    path("inbox/", inbox, name="inbox"),
    re_path(rf"^tasks/(?P<pk>{ID_PATTERN})/activity/$", activity, name="task-activity"),
    *_router.urls,
]

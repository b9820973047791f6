"""/api/v1/insights/."""

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from agents.api.requests import caller, parsed_query
from agents.features.insights.queries import PERIODS, USUAL_DAYS, insights_for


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


@extend_schema(parameters=[InsightsQuery], responses=InsightsSerializer)
@api_view(["GET"])
def insights(request: Request) -> Response:
    """The figures behind the charts. Over time, a name is the first date of a day or week."""
    figures = insights_for(caller(request), **parsed_query(InsightsQuery, request.query_params))
    return Response(InsightsSerializer(figures).data)


urlpatterns = [path("insights/", insights, name="insights")]

"""The shapes of /api/v1/evaluations/."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from agents.api.requests import LARGEST_ID, TaskRequest
from research.evaluations.queries import Figures, figures_of, spent_by
from research.models import Evaluation, Result


class EvaluationFigures(serializers.Serializer):
    total = serializers.IntegerField()
    resolved = serializers.IntegerField()
    unresolved = serializers.IntegerField()
    errors = serializers.IntegerField()  # type: ignore[assignment]
    under_way = serializers.IntegerField()
    not_run = serializers.IntegerField()
    cut_short = serializers.IntegerField(help_text="Scored after a question or a limit.")
    rate = serializers.FloatField(allow_null=True, help_text="Of the resolved and the unresolved.")
    interval = serializers.ListField(
        child=serializers.FloatField(), allow_null=True, help_text="Wilson's, at 95%."
    )
    tokens = serializers.IntegerField(help_text="Like cost and time, of the scored instances.")
    cost_usd = serializers.FloatField(allow_null=True, help_text="Null if a price is unknown.")
    cost_per_resolved_usd = serializers.FloatField(allow_null=True)
    seconds_per_resolved = serializers.FloatField(allow_null=True)


class EvaluationSerializer(serializers.ModelSerializer):
    suite = serializers.CharField(source="suite_name")
    configuration = serializers.CharField(source="name")
    models = serializers.DictField(source="role_models", child=serializers.CharField())
    agents = serializers.DictField(child=serializers.CharField(), help_text="By coder.")
    switched_off = serializers.ListField(child=serializers.CharField())
    max_tokens = serializers.IntegerField(source="budget.max_tokens", allow_null=True)
    max_cost_usd = serializers.FloatField(source="budget.max_cost_usd", allow_null=True)
    total = serializers.SerializerMethodField()
    resolved = serializers.SerializerMethodField()
    errors = serializers.SerializerMethodField()  # type: ignore[assignment]
    figures = serializers.SerializerMethodField()

    class Meta:
        model = Evaluation
        fields = [
            *("id", "suite", "configuration", "patches", "models", "agents", "switched_off"),
            "route",
            *("max_iterations", "max_tokens", "max_cost_usd", "instance_max_tokens"),
            *("instance_max_cost_usd", "parallel", "state", "pause_reason", "created"),
            *("total", "resolved", "errors", "figures"),
        ]

    def _figures(self, run: Evaluation) -> Figures:
        return self.context["figures"][run.pk]  # A list brings those of its whole page.

    def get_total(self, run: Evaluation) -> int:
        return self._figures(run).total

    def get_resolved(self, run: Evaluation) -> int:
        return self._figures(run).resolved

    def get_errors(self, run: Evaluation) -> int:
        return self._figures(run).errors

    @extend_schema_field(EvaluationFigures)
    def get_figures(self, run: Evaluation) -> Any:
        return EvaluationFigures(self._figures(run)).data


class EvaluationSpent(serializers.Serializer):
    tokens = serializers.IntegerField()
    cost_usd = serializers.FloatField(allow_null=True)


class EvaluationDetail(EvaluationSerializer):
    spent = serializers.SerializerMethodField(help_text="All that counts against its budget.")

    class Meta(EvaluationSerializer.Meta):
        fields = [*EvaluationSerializer.Meta.fields, "spent"]

    def _figures(self, run: Evaluation) -> Figures:
        return figures_of(run)

    @extend_schema_field(EvaluationSpent)
    def get_spent(self, run: Evaluation) -> Any:
        return EvaluationSpent(spent_by(run)).data


class EvaluationInstance(serializers.Serializer):
    instance_id = serializers.CharField(allow_null=True)
    row = serializers.IntegerField()
    run = serializers.IntegerField()
    configuration = serializers.CharField()
    status = serializers.ChoiceField(Result.Status.choices)
    resolved = serializers.BooleanField()
    error = serializers.CharField(allow_null=True)
    finding = serializers.CharField(allow_null=True)
    cut_short = serializers.CharField(allow_null=True)
    task_id = serializers.IntegerField(allow_null=True)
    tokens = serializers.IntegerField()
    cost_usd = serializers.FloatField(allow_null=True)
    seconds = serializers.FloatField()
    agent = serializers.CharField(allow_null=True, help_text="The coders', joined by + if two.")
    title = serializers.CharField(allow_null=True, help_text="Its statement's first line.")


class InstancesQuery(serializers.Serializer):
    status = serializers.ChoiceField(Result.Status.choices, required=False)


class EvaluationResumption(serializers.Serializer):
    retry_errors = serializers.BooleanField(required=False, allow_null=True)
    max_tokens = serializers.IntegerField(
        required=False, allow_null=True, min_value=1, max_value=10**12
    )
    max_cost_usd = serializers.FloatField(required=False, allow_null=True)

    validate_max_cost_usd = TaskRequest.validate_max_cost_usd


class ComparisonQuery(serializers.Serializer):
    runs = serializers.ListField(
        child=serializers.IntegerField(min_value=0, max_value=LARGEST_ID),
        help_text="Two or more. The others are held against the first.",
    )


class EvaluationDifference(serializers.Serializer):
    gained = serializers.IntegerField(help_text="Resolved by this run, and not by the first.")
    lost = serializers.IntegerField()
    p_value = serializers.FloatField(help_text="Of McNemar's exact test.")
    could_be_chance = serializers.BooleanField()


class EvaluationEntrant(serializers.Serializer):
    id = serializers.IntegerField(source="run.pk")
    configuration = serializers.CharField(source="run.name")
    agents = serializers.DictField(source="run.agents", child=serializers.CharField())
    figures = EvaluationFigures(help_text="On the common instances or, with none, on its own.")
    left_out = serializers.IntegerField()
    difference = EvaluationDifference(allow_null=True)


class EvaluationOutcome(serializers.Serializer):
    run_id = serializers.IntegerField()
    resolved = serializers.BooleanField()
    task_id = serializers.IntegerField()


class EvaluationSplit(serializers.Serializer):
    instance_id = serializers.CharField()
    title = serializers.CharField(allow_blank=True)
    outcomes = EvaluationOutcome(many=True)


class EvaluationComparison(serializers.Serializer):
    common = serializers.IntegerField(help_text="How many instances all the runs scored.")
    runs = EvaluationEntrant(source="entrants", many=True)
    differing = EvaluationSplit(source="splits", many=True)

"""/api/v1/evaluations/."""

from django.db.models import QuerySet
from django.http import FileResponse
from django.urls import URLPattern, URLResolver
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.routers import SimpleRouter

from agents.api.listing import CreatedFilters, Resource
from agents.api.negotiation import ServesFiles
from agents.api.requests import caller, parsed, parsed_query
from research.evaluations import reports, serializers
from research.evaluations.actions import resume_run, stop_run
from research.evaluations.comparing import compare_runs
from research.evaluations.queries import (
    figures_by_run,
    get_run,
    require_control,
    result_data,
    results_of,
    runs_for,
)
from research.models import Evaluation


class EvaluationFilters(CreatedFilters):
    state = filters.ChoiceFilter(choices=Evaluation.State.choices)
    patches = filters.ChoiceFilter(choices=Evaluation.Patches.choices)


class Evaluations(Resource):
    """Runs of one configuration on one suite. The pages and `daedalus eval run` start them."""

    queryset = Evaluation.objects.none()
    serializer_class = serializers.EvaluationDetail
    content_negotiation_class = ServesFiles
    filterset_class = EvaluationFilters
    search_fields = ["suite", "name"]
    ordering_fields = ["id", "created"]

    def get_queryset(self) -> QuerySet[Evaluation]:
        return runs_for(caller(self.request))

    @extend_schema(responses=serializers.EvaluationSerializer(many=True))
    def list(self, request: Request) -> Response:
        runs = self.paginate_queryset(self.filter_queryset(self.get_queryset())) or []
        context = {"figures": figures_by_run(runs)}
        data = serializers.EvaluationSerializer(runs, many=True, context=context).data
        return self.get_paginated_response(data)

    @extend_schema(
        parameters=[serializers.InstancesQuery],
        filters=False,
        responses=serializers.EvaluationInstance(many=True),
    )
    @action(detail=True)
    def instances(self, request: Request, pk: str) -> Response:
        run = get_run(caller(request), int(pk))
        results = results_of(run).filter(
            **parsed_query(serializers.InstancesQuery, request.query_params)
        )
        shown = self.paginate_queryset(results) or []
        return self.get_paginated_response([result_data(result, run) for result in shown])

    @extend_schema(responses={(200, "application/jsonl"): str})
    @action(detail=True)
    def predictions(self, request: Request, pk: str) -> FileResponse:
        """In the format that SWE-bench's harness takes."""
        return reports.predictions_file(get_run(caller(request), int(pk)))

    @extend_schema(responses={(200, "text/csv"): str})
    @action(detail=True)
    def csv(self, request: Request, pk: str) -> FileResponse:
        """One row for each instance."""
        return reports.results_file(get_run(caller(request), int(pk)))

    @extend_schema(
        parameters=[serializers.ComparisonQuery], responses=serializers.EvaluationComparison
    )
    @action(detail=False)
    def compare(self, request: Request) -> Response:
        """Runs side by side, on the instances that all of them scored."""
        run_ids = parsed_query(serializers.ComparisonQuery, request.query_params)["runs"]
        return Response(
            serializers.EvaluationComparison(compare_runs(caller(request), run_ids)).data
        )

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def stop(self, request: Request, pk: str) -> Response:
        return Response(serializers.EvaluationDetail(stop_run(caller(request), int(pk))).data)

    @extend_schema(request=serializers.EvaluationResumption)
    @action(detail=True, methods=["post"])
    def resume(self, request: Request, pk: str) -> Response:
        require_control(caller(request), int(pk))
        wishes = parsed(serializers.EvaluationResumption, request.data)
        run = resume_run(caller(request), int(pk), **wishes)
        return Response(serializers.EvaluationDetail(run).data)


router = SimpleRouter()
router.register("evaluations", Evaluations, basename="evaluation")

urlpatterns: list[URLPattern | URLResolver] = router.urls

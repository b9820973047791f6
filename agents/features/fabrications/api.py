"""/api/v1/fabrications/. Their approvals are decided like any other."""

from typing import Any

from django.db.models import Q, QuerySet
from django.http import HttpResponse
from django.utils.decorators import method_decorator
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema
from rest_framework import serializers as s
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.routers import SimpleRouter

from agents.api import replies
from agents.api.idempotency import IDEMPOTENCY_KEY, idempotent
from agents.api.listing import CreatedFilters, Resource
from agents.api.negotiation import ServesFiles
from agents.api.requests import LARGEST_ID, caller, parsed, parsed_query
from agents.features.fabrications.actions.decisions import (
    reinstate_fabrication,
    retire_fabrication,
    share_version,
)
from agents.features.fabrications.actions.jobs import (
    ask_for_tool,
    import_tools,
    try_version,
    write_tool,
)
from agents.features.fabrications.models import Fabrication, FabricationVersion
from agents.features.fabrications.queries import (
    Status,
    approved_definitions,
    fabrications_for,
    get_fabrication,
    get_overview,
    overview_of,
    versions_for,
)
from agents.features.fabrications.views.library import download
from agents.models import Task
from agents.queries.access import repositories_for

_OF_ITS_REPOSITORY = ("proof", "author", "task_id", "model", "approval_id")
_STARTS_A_TASK: dict[str, Any] = {
    "responses": {202: replies.TaskState},
    "parameters": [IDEMPOTENCY_KEY],
}
_YAML: dict[Any, Any] = {(200, "application/yaml"): dict}


class ToolVersion(s.ModelSerializer):
    parameters = s.DictField()
    proof = s.DictField(allow_null=True)
    author = s.CharField(source="author.username", allow_null=True)
    task_id = s.IntegerField(allow_null=True)
    model = s.CharField(allow_null=True)
    approval_id = s.IntegerField(allow_null=True)

    class Meta:
        model = FabricationVersion
        fields = [
            *("number", "status", "all_repositories", "description", "parameters", "source"),
            *("tests", "digest", "origin", "created", *_OF_ITS_REPOSITORY),
        ]


class FabricationSerializer(s.Serializer):
    """Where a tool for all comes from is null, unless you may see that repository."""

    id = s.IntegerField(source="fabrication.pk")
    name = s.CharField(source="fabrication.name")
    repo = s.CharField(source="repository.name", allow_null=True)
    version = s.IntegerField(source="current.number", help_text="The one that serves or waits.")
    status = s.ChoiceField(Status.values, source="current.status")
    description = s.CharField(source="current.description")
    all_repositories = s.BooleanField(source="current.all_repositories")
    suspended = s.BooleanField(source="is_suspended")
    uses = s.IntegerField()
    failures = s.IntegerField()
    failure_rate = s.FloatField(allow_null=True)
    last_used = s.DateTimeField(allow_null=True)
    versions = ToolVersion(many=True)

    def to_representation(self, instance: Fabrication) -> dict[str, Any]:
        overview = overview_of(instance)
        data = super().to_representation(overview)
        for version in () if overview.repository else data["versions"]:
            version.update(dict.fromkeys(_OF_ITS_REPOSITORY))
        return data


class _InRepository(s.Serializer):
    repo = s.CharField(default="", allow_blank=True, help_text="Empty for the default one.")


class ToolRequest(_InRepository):
    text = s.CharField(allow_blank=True, help_text="What the tool should do.")


class WrittenTool(_InRepository):
    name = s.CharField()
    description = s.CharField()
    parameters = s.JSONField(required=False, help_text="A JSON Schema.")
    source = s.CharField(trim_whitespace=False)  # type: ignore[assignment]
    tests = s.CharField(trim_whitespace=False)


class ToolFile(_InRepository):
    yaml = s.CharField(trim_whitespace=False)


class VersionChoice(s.Serializer):
    version = s.IntegerField(
        required=False, min_value=1, max_value=LARGEST_ID, help_text="Else the current one."
    )


class Retirement(s.Serializer):
    version = s.IntegerField(
        required=False, min_value=1, max_value=LARGEST_ID, help_text="Else all of them."
    )


class ToolTrial(VersionChoice):
    arguments = s.DictField(default=dict)


class FabricationFilters(CreatedFilters):
    repo = filters.CharFilter(method="in_repository", help_text="Its own, and those for all.")
    status = filters.ChoiceFilter(
        choices=Status.choices, method="with_status", help_text="That of any version."
    )

    def in_repository(self, tools: QuerySet, name: str, repo: str) -> QuerySet:
        named = repositories_for(caller(self.request)).filter(name__iexact=repo)
        return self._with_version(
            tools,
            Q(fabrication__repository__in=named) | Q(status=Status.APPROVED, all_repositories=True),
        )

    def with_status(self, tools: QuerySet, name: str, status: str) -> QuerySet:
        return self._with_version(tools, Q(status=status))

    def _with_version(self, tools: QuerySet, condition: Q) -> QuerySet:
        versions = versions_for(caller(self.request)).filter(condition)
        return tools.filter(pk__in=versions.values("fabrication"))


class Fabrications(Resource):
    """The tools that agents and people have made."""

    queryset = Fabrication.objects.none()
    serializer_class = FabricationSerializer
    content_negotiation_class = ServesFiles
    filterset_class = FabricationFilters
    search_fields = ["name"]
    ordering_fields = ["id", "name", "created"]

    def get_queryset(self) -> QuerySet[Fabrication]:
        return fabrications_for(caller(self.request))

    @extend_schema(request=WrittenTool, **_STARTS_A_TASK)
    @method_decorator(idempotent)
    def create(self, request: Request) -> Response:
        """Start a task that proves a tool of your own, and then proposes it."""
        fields = parsed(WrittenTool, request.data)
        return _started(write_tool(caller(request), fields["repo"], fields))

    @extend_schema(request=ToolRequest, **_STARTS_A_TASK)
    @action(detail=False, methods=["post"])
    @method_decorator(idempotent)
    def ask(self, request: Request) -> Response:
        """Start a task in which an agent forges a tool."""
        return _started(ask_for_tool(caller(request), **parsed(ToolRequest, request.data)))

    @extend_schema(request=ToolFile, **_STARTS_A_TASK)
    @action(detail=False, methods=["post"], url_path="import", url_name="import")
    @method_decorator(idempotent)
    def import_file(self, request: Request) -> Response:
        """Start a task that proves and proposes the tools of an export."""
        fields = parsed(ToolFile, request.data)
        return _started(import_tools(caller(request), fields["repo"], fields["yaml"].encode()))

    @extend_schema(operation_id="fabrications_export_all", responses=_YAML)
    @action(detail=False, url_path="export", url_name="export-all")
    def export_all(self, request: Request) -> HttpResponse:
        """The approved tools, as YAML, or as a zip of such files if one could not be imported.

        It takes the filters of the list.
        """
        return download(approved_definitions(self.filter_queryset(self.get_queryset())))

    @extend_schema(parameters=[VersionChoice], responses=_YAML)
    @action(detail=True)
    def export(self, request: Request, pk: str) -> HttpResponse:
        """One version, as YAML."""
        number = parsed_query(VersionChoice, request.query_params).get("version")
        return download([get_overview(caller(request), int(pk)).version(number).definition])

    @extend_schema(request=ToolTrial, **_STARTS_A_TASK)
    @action(detail=True, methods=["post"], url_path="try", url_name="try")
    @method_decorator(idempotent)
    def try_it(self, request: Request, pk: str) -> Response:
        """Start a task that calls it on a copy of its repository. Its `answer` holds the output."""
        fields = parsed(ToolTrial, request.data)
        number, arguments = fields.get("version"), fields["arguments"]
        return _started(try_version(caller(request), int(pk), number, arguments))

    @extend_schema(request=VersionChoice)
    @action(detail=True, methods=["post"])
    def share(self, request: Request, pk: str) -> Response:
        """Approve for all repositories what is approved for one."""
        share_version(caller(request), int(pk), parsed(VersionChoice, request.data).get("version"))
        return self._afresh(pk)

    @extend_schema(request=Retirement)
    @action(detail=True, methods=["post"])
    def retire(self, request: Request, pk: str) -> Response:
        """Take one version, or else every version, from every task, at once."""
        number = parsed(Retirement, request.data).get("version")
        retire_fabrication(caller(request), int(pk), number)
        return self._afresh(pk)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def reinstate(self, request: Request, pk: str) -> Response:
        """End its suspensions in the repositories that you maintain."""
        reinstate_fabrication(caller(request), int(pk))
        return self._afresh(pk)

    def _afresh(self, pk: str) -> Response:
        return Response(FabricationSerializer(get_fabrication(caller(self.request), int(pk))).data)


def _started(task: Task) -> Response:
    return Response({"task_id": task.pk, "phase": task.phase}, status=202)


_router = SimpleRouter()
_router.register("fabrications", Fabrications, basename="fabrication")
urlpatterns = _router.urls

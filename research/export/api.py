from django.http import FileResponse
from django.urls import URLPattern, URLResolver, re_path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.views import APIView

from agents.api.negotiation import ServesFiles
from agents.api.requests import caller, parsed
from research.attachments import CONTENT_TYPES
from research.export.exporting import KINDS, Export, download
from research.export.formats import FORMATS


class ExportQuery(serializers.Serializer):
    repo = serializers.CharField(required=False, help_text="Only this repository, by its name.")
    since = serializers.DateField(required=False, help_text="Only tasks submitted since this day.")


class ExportFile(APIView):
    content_negotiation_class = ServesFiles

    @extend_schema(
        operation_id="export_retrieve",
        parameters=[
            OpenApiParameter("kind", location=OpenApiParameter.PATH, enum=list(KINDS)),
            OpenApiParameter("ending", location=OpenApiParameter.PATH, enum=list(FORMATS)),
            ExportQuery,
        ],
        responses={(200, each): OpenApiTypes.BINARY for each in CONTENT_TYPES.values()},
    )
    def get(self, request: Request, kind: str, ending: str) -> FileResponse:
        """The trajectories or the pairs of the tasks that you may see, as a data set."""
        filters = parsed(ExportQuery, request.query_params)
        return download(caller(request), Export(kind, ending, **filters))


_FILE = rf"(?P<kind>{'|'.join(KINDS)})\.(?P<ending>{'|'.join(FORMATS)})"

urlpatterns: list[URLPattern | URLResolver] = [
    re_path(rf"^export/{_FILE}$", ExportFile.as_view(), name="export")
]

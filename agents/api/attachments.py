"""/api/v1/tasks/ID/attachments/."""

from django.http import HttpResponse
from django.urls import reverse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from agents.api.documents import Download
from agents.api.requests import caller
from agents.models import Attachment
from agents.queries.access import get_task
from agents.queries.attachments import read_attachment
from agents.web.uploads import file_response


def download_url(task_id: int | None, key: str) -> str:
    return reverse("api:task-attachment", args=[task_id, key])


class AttachmentSerializer(serializers.ModelSerializer):
    url = serializers.SerializerMethodField()

    class Meta:
        model = Attachment
        fields = [
            *("key", "name", "origin", "media_type", "size"),
            *("width", "height", "lines", "created", "url"),
        ]

    def get_url(self, attachment: Attachment) -> str:
        return download_url(attachment.task_id, attachment.key)


class AttachmentList(serializers.Serializer):
    results = AttachmentSerializer(many=True)


class ProofImage(serializers.Serializer):
    """The coder's own claim. Nothing has checked it, so it is no evidence."""

    name = serializers.CharField()
    media_type = serializers.CharField()
    width = serializers.IntegerField()
    height = serializers.IntegerField()
    tree = serializers.CharField(help_text="The tree that it was handed in with.")
    claimed_by = serializers.CharField(default="coder")
    url = serializers.CharField()


class Attachments(APIView):
    @extend_schema(operation_id="tasks_attachments_list", responses=AttachmentList)
    def get(self, request: Request, pk: str) -> Response:
        """The files that people attached, and the images that agents read or handed in."""
        rows = get_task(caller(request), int(pk)).attachments.all()
        return Response(AttachmentList({"results": rows}).data)


class AttachmentFile(Download):
    @extend_schema(responses={(200, "*/*"): OpenApiTypes.BINARY})
    def get(self, request: Request, pk: str, key: str) -> HttpResponse:
        """The file as it is stored: a PNG, a JPEG, or masked text in UTF-8."""
        return file_response(*read_attachment(caller(request), int(pk), key))

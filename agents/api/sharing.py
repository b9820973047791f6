"""The routes by which people work on a task's branch themselves.

None takes an Idempotency-Key: they run git, and a repeat has no further effect anyway.
"""

from typing import Any

from django.core.files.uploadedfile import UploadedFile
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from agents.actions.bases import update_from_base
from agents.actions.hand_edits import LARGEST_EDIT_BYTES, edit_file, editable_text, upload_patch
from agents.api import replies
from agents.api.requests import caller, parsed, parsed_query
from agents.models import Approval, Task


class FileQuery(serializers.Serializer):
    path = serializers.CharField(trim_whitespace=False)


class FileText(FileQuery):
    text = serializers.CharField(trim_whitespace=False, allow_blank=True)


class OnTree(serializers.Serializer):
    tree = serializers.CharField(help_text="The approval's tree, as you saw it.")


class EditRequest(OnTree, FileText):
    pass


@extend_schema_field(str)
class _Patch(serializers.Field):
    def to_internal_value(self, data: Any) -> bytes:
        if isinstance(data, UploadedFile):
            return data.read(LARGEST_EDIT_BYTES + 1)
        if not isinstance(data, str):
            raise serializers.ValidationError("Send the patch as text, or as a file.")
        return data.encode(errors="surrogatepass")


class PatchRequest(OnTree):
    patch = _Patch(help_text="Its text or, as multipart, its file.")


class Edited(replies.TaskState):
    tree = serializers.CharField(help_text="The edited tree, which is now checked.")


class UpdatesFromBase:
    @extend_schema(request=None, responses=replies.TaskState, operation_id="tasks_update_from_base")
    @action(detail=True, methods=["post"], url_path="update")
    def update_from_base(self, request: Request, pk: str) -> Response:
        """Merge the base's new commits, through the gate. `task_id` is the task that does it."""
        parsed(serializers.Serializer, request.data)
        return Response(_state(update_from_base(caller(request), int(pk))))


class EditsByHand:
    @extend_schema(parameters=[FileQuery], responses=FileText)
    @action(detail=True)
    def file(self, request: Request, pk: str) -> Response:
        """A text file of a change that waits, to be edited."""
        path = parsed_query(FileQuery, request.query_params)["path"]
        return Response({"path": path, "text": editable_text(caller(request), int(pk), path)})

    @extend_schema(request=EditRequest, responses=Edited)
    @action(detail=True, methods=["post"])
    def edit(self, request: Request, pk: str) -> Response:
        """Replace one file's text. That makes a new tree, which is checked again."""
        return _edited(edit_file(caller(request), int(pk), **parsed(EditRequest, request.data)))

    @extend_schema(request=PatchRequest, responses=Edited)
    @action(detail=True, methods=["post"], url_path="patch")
    def apply_patch(self, request: Request, pk: str) -> Response:
        """Apply a patch on top of the change. That makes a new tree, which is checked again."""
        return _edited(upload_patch(caller(request), int(pk), **parsed(PatchRequest, request.data)))


def _state(task: Task) -> dict[str, Any]:
    return {"task_id": task.pk, "phase": task.phase}


def _edited(approval: Approval) -> Response:
    return Response(_state(approval.gated_task) | {"tree": approval.edited_tree})

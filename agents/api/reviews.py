"""Line comments, and what changed between reviews."""

from django.urls import URLPattern, URLResolver, re_path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.generics import GenericAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from agents.actions.comments import add_comment, delete_comment, edit_comment
from agents.api.requests import ID_PATTERN, caller, parsed
from agents.models.comments import LineComment
from agents.queries.reviews import comments_on, diff_since, get_approval, last_reviewed


class LineCommentSerializer(serializers.ModelSerializer):
    approval_id = serializers.IntegerField()
    author = serializers.CharField(source="author.username")

    class Meta:
        model = LineComment
        fields = [
            *("id", "approval_id", "author", "path", "side", "line"),
            *("code", "text", "is_draft", "created"),
        ]


class CommentText(serializers.Serializer):
    text = serializers.CharField()


class NewLineComment(CommentText):
    path = serializers.CharField(trim_whitespace=False)
    side = serializers.ChoiceField(LineComment.Side.choices, default=LineComment.Side.NEW.value)
    line = serializers.IntegerField(min_value=1)


class SinceLastReview(serializers.Serializer):
    since = serializers.IntegerField(
        allow_null=True, help_text="The approval that you last decided for this item."
    )
    diff = serializers.CharField(help_text="From its tree to this one. Without one, all changes.")


class Comments(GenericAPIView):
    queryset = LineComment.objects.none()  # Only for the schema.
    filter_backends = ()

    @extend_schema(responses=LineCommentSerializer(many=True))
    def get(self, request: Request, id: str) -> Response:
        """The published comments on lines, and your own drafts."""
        user = caller(request)
        listed = self.paginate_queryset(comments_on(user, get_approval(user, int(id))))
        return self.get_paginated_response(LineCommentSerializer(listed, many=True).data)

    @extend_schema(request=NewLineComment, responses={201: LineCommentSerializer})
    def post(self, request: Request, id: str) -> Response:
        """Draft a comment. Requesting changes sends your drafts to the agent."""
        comment = add_comment(caller(request), int(id), **parsed(NewLineComment, request.data))
        return Response(LineCommentSerializer(comment).data, status=201)


class Draft(APIView):
    @extend_schema(request=CommentText, responses=LineCommentSerializer)
    def put(self, request: Request, id: str, comment_id: str) -> Response:
        """Reword a draft of yours."""
        text = parsed(CommentText, request.data)["text"]
        comment = edit_comment(caller(request), int(id), int(comment_id), text)
        return Response(LineCommentSerializer(comment).data)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, id: str, comment_id: str) -> Response:
        """Delete a draft of yours."""
        delete_comment(caller(request), int(id), int(comment_id))
        return Response(status=204)


class Rework(APIView):
    @extend_schema(responses=SinceLastReview)
    def get(self, request: Request, id: str) -> Response:
        """What changed since your last review of this item."""
        approval = get_approval(caller(request), int(id))
        last = last_reviewed(caller(request), approval)
        diff = diff_since(last, approval) if last else approval.diff
        return Response({"since": last and last.pk, "diff": diff})


_APPROVAL = f"^approvals/(?P<id>{ID_PATTERN})"

urlpatterns: list[URLPattern | URLResolver] = [
    re_path(f"{_APPROVAL}/comments/$", Comments.as_view(), name="approval-comments"),
    re_path(
        f"{_APPROVAL}/comments/(?P<comment_id>{ID_PATTERN})/$",
        Draft.as_view(),
        name="approval-comment",
    ),
    re_path(f"{_APPROVAL}/since-last-review/$", Rework.as_view(), name="approval-rework"),
]

"""A research task's answers, the lines that they cite, and the way on to a coding task."""

from typing import Any

from django.urls import URLPattern, URLResolver, re_path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from agents.api.replies import TaskState
from agents.api.requests import ID_PATTERN, LARGEST_ID, caller, parsed, parsed_query
from agents.models import Task
from research.answers.citations import Citation
from research.answers.coding import start_coding
from research.answers.excerpts import excerpt_of
from research.answers.rendering import source_url
from research.answers.thread import get_research_task, thread_of


class AnswerCitation(serializers.Serializer):
    path = serializers.CharField()
    first = serializers.IntegerField()
    last = serializers.IntegerField()
    holds = serializers.BooleanField()
    problem = serializers.CharField(help_text="Why it does not hold.")
    was_read = serializers.BooleanField(help_text="A tool showed the model one of these lines.")
    url = serializers.CharField(allow_null=True, help_text="Its source view, if it holds.")


class ResearchAnswer(serializers.Serializer):
    id = serializers.IntegerField()
    question = serializers.CharField()
    answer = serializers.CharField()
    model = serializers.CharField()
    citations = AnswerCitation(many=True)


class ResearchThread(serializers.Serializer):
    commit = serializers.CharField()
    results = ResearchAnswer(many=True)
    open_question = serializers.CharField(allow_null=True)


class SourceQuery(serializers.Serializer):
    path = serializers.CharField(trim_whitespace=False)
    start = serializers.CharField(required=False, help_text="The first line to return.")


class SourceLines(serializers.Serializer):
    commit = serializers.CharField()
    path = serializers.CharField()
    start = serializers.IntegerField()
    lines = serializers.ListField(child=serializers.CharField())
    total = serializers.IntegerField()
    problem = serializers.CharField(help_text="Why there are no lines: it is binary, or too large.")


class CodingRequest(serializers.Serializer):
    answer_id = serializers.IntegerField(
        required=False, allow_null=True, max_value=LARGEST_ID, help_text="Default: the latest."
    )
    text = serializers.CharField(
        required=False, allow_null=True, allow_blank=True, help_text="What to change."
    )


@extend_schema(operation_id="tasks_answers_list", responses=ResearchThread)
@api_view(["GET"])
def answers(request: Request, pk: str) -> Response:
    """A research task's questions and answers, oldest first. To ask more, send it a message."""
    task = get_research_task(caller(request), int(pk))
    thread = thread_of(task)
    results = [
        {
            "id": answer.id,
            "question": answer.question,
            "answer": answer.text,
            "model": answer.model,
            "citations": [_citation(task, each) for each in answer.sources],
        }
        for answer in thread.answers
    ]
    unanswered = thread.open_question or None
    return Response({"commit": task.base_commit, "results": results, "open_question": unanswered})


@extend_schema(parameters=[SourceQuery], responses=SourceLines)
@api_view(["GET"])
def source(request: Request, pk: str) -> Response:
    """A page of a file's lines, at the commit that a research task reads."""
    excerpt = excerpt_of(
        caller(request), int(pk), **parsed_query(SourceQuery, request.query_params)
    )
    shown = {
        name: getattr(excerpt, name) for name in ("path", "start", "lines", "total", "problem")
    }
    return Response({"commit": excerpt.task.base_commit, **shown})


@extend_schema(request=CodingRequest, responses={200: TaskState, 201: TaskState})
@api_view(["POST"])
def code(request: Request, pk: str) -> Response:
    """Start a coding task from an answer. The same request again replies 200 with the same task."""
    task, is_new = start_coding(caller(request), int(pk), **parsed(CodingRequest, request.data))
    return Response({"task_id": task.pk, "phase": task.phase}, status=201 if is_new else 200)


def _citation(task: Task, citation: Citation) -> dict[str, Any]:
    names = ("path", "first", "last", "problem", "was_read")
    holds = not citation.problem
    url = source_url(task, citation) if holds else None
    return {name: getattr(citation, name) for name in names} | {"holds": holds, "url": url}


_TASK = rf"^tasks/(?P<pk>{ID_PATTERN})"

urlpatterns: list[URLPattern | URLResolver] = [
    re_path(rf"{_TASK}/answers/$", answers, name="answers"),
    re_path(rf"{_TASK}/source/$", source, name="source"),
    re_path(rf"{_TASK}/code/$", code, name="code"),
]

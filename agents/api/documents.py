"""todo.md, and the base of other Markdown downloads."""

from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.views import APIView

from agents.api.negotiation import ServesFiles
from agents.api.requests import caller
from agents.queries.access import get_task
from agents.queries.documents import (
    todo_markdown,
)
from agents.web.views.documents import markdown_file

RETURNS_MARKDOWN = extend_schema(responses={(200, "text/markdown"): str})


class Download(APIView):
    content_negotiation_class = ServesFiles


class Todo(Download):
    @RETURNS_MARKDOWN
    def get(self, request: Request, pk: str) -> HttpResponse:
        return markdown_file("todo.md", todo_markdown(get_task(caller(request), int(pk))))

"""Downloads of Markdown files, such as the plan."""

from django.http import HttpRequest, HttpResponse
from django.utils.http import content_disposition_header

from agents.queries.access import get_task
from agents.queries.documents import todo_markdown
from agents.web.refused import page, person


def markdown_file(name: str, text: str) -> HttpResponse:
    headers = {"Content-Disposition": content_disposition_header(True, name)}
    return HttpResponse(text, content_type="text/markdown; charset=utf-8", headers=headers)


@page
def todo_file(request: HttpRequest, task_id: int) -> HttpResponse:
    return markdown_file("todo.md", todo_markdown(get_task(person(request), task_id)))

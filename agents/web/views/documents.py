"""Downloads of a task's files, such as its plan."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.http import content_disposition_header

from agents.queries.access import get_task
from agents.queries.attachments import read_attachment
from agents.queries.documents import todo_markdown
from agents.refusals import Refusal
from agents.web.refused import page, person
from agents.web.uploads import file_response


def markdown_file(name: str, text: str) -> HttpResponse:
    headers = {"Content-Disposition": content_disposition_header(True, name)}
    return HttpResponse(text, content_type="text/markdown; charset=utf-8", headers=headers)


@page
def todo_file(request: HttpRequest, task_id: int) -> HttpResponse:
    return markdown_file("todo.md", todo_markdown(get_task(person(request), task_id)))


def attachment(request: HttpRequest, task_id: int, key: str) -> HttpResponse:
    """Unlike a `page`, it may be cached: its key is a digest of its bytes."""
    try:
        return file_response(*read_attachment(person(request), task_id, key))
    except Refusal as refusal:
        return render(request, "refused.html", {"sentence": refusal}, status=refusal.status)

"""The download of a task's lessons.md. Memories are listed and edited in the admin."""

from django.http import HttpRequest, HttpResponse
from django.urls import path

from agents.features.memories.documents import task_lessons_markdown
from agents.queries.access import get_task
from agents.web.refused import page, person
from agents.web.views.documents import markdown_file


@page
def lessons_file(request: HttpRequest, task_id: int) -> HttpResponse:
    return markdown_file("lessons.md", task_lessons_markdown(get_task(person(request), task_id)))


urlpatterns = [path("tasks/<int:task_id>/lessons.md", lessons_file, name="lessons_file")]

from django.urls import include, path, re_path
from rest_framework.decorators import api_view
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.routers import DefaultRouter

from agents.api import approvals, documents, memories, plans, resources, short_routes
from agents.api.requests import ID_PATTERN


@api_view(["GET", "POST", "PUT", "PATCH", "DELETE"])
def no_such_route(request: Request) -> Response:
    raise NotFound("No such route. Those under /api/v1/ end in a slash, and the others do not.")


router = DefaultRouter()
router.include_format_suffixes = False
router.register("repositories", resources.Repositories, basename="repository")
router.register("tasks", resources.Tasks, basename="task")
router.register("approvals", approvals.Approvals, basename="approval")
router.register("memories", memories.Memories, basename="memory")

_ID = f"(?P<pk>{ID_PATTERN})"

app_name = "api"
urlpatterns = [
    path("task", short_routes.task, name="task"),
    path("status", short_routes.status, name="status"),
    path("approve", short_routes.approve, name="approve"),
    path("logs", short_routes.logs, name="logs"),
    re_path(rf"^v1/approvals/{_ID}/plan/$", plans.approve_plan, name="approval-plan"),
    re_path(rf"^v1/tasks/{_ID}/todo\.md/?$", documents.Todo.as_view()),
    re_path(rf"^v1/tasks/{_ID}/lessons\.md/?$", documents.TaskLessons.as_view()),
    re_path(rf"^v1/repositories/{_ID}/lessons\.md/?$", documents.RepositoryLessons.as_view()),
    path("v1/", include("agents.api.accounts")),
    path("v1/", include("agents.api.reviews")),
    path("v1/", include("agents.api.insights")),
    path("v1/", include(router.urls)),
    re_path("", no_such_route),
]

from typing import Any

from django.urls import get_resolver, include, path, re_path, reverse
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import api_view
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.routers import APIRootView, DefaultRouter

from agents import hooks
from agents.api import (
    activity,
    approvals,
    attachments,
    documents,
    installation,
    monitoring,
    plans,
    records,
    repositories,
    schema,
    short_routes,
    tasks,
)
from agents.api.requests import ID_PATTERN
from agents.text.attachment_references import KEY_PATTERN


class Root(APIRootView):
    """Every list of resources, whichever router or app serves it."""

    def get(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        paths = sorted(
            reverse(f"{namespace}:{name}")
            for namespace, (_, resolver) in get_resolver().namespace_dict.items()
            for name in resolver.reverse_dict
            if isinstance(name, str) and name.endswith("-list")
        )
        root = reverse("api:api-root")
        return Response(
            {path.removeprefix(root).strip("/"): request.build_absolute_uri(path) for path in paths}
        )


@extend_schema(exclude=True)
@api_view(["GET", "POST", "PUT", "PATCH", "DELETE"])
def no_such_route(request: Request) -> Response:
    raise NotFound("No such route. Those under /api/v1/ end in a slash, and the others do not.")


router = DefaultRouter()
router.APIRootView = Root
router.include_format_suffixes = False
router.register("repositories", repositories.Repositories, basename="repository")
router.register("memberships", repositories.Memberships, basename="membership")
router.register("tasks", tasks.Tasks, basename="task")
router.register("approvals", approvals.Approvals, basename="approval")
router.register("usage", records.Usage, basename="usage")
router.register("audit", records.AuditTrail, basename="audit")
router.register("workers", monitoring.Workers, basename="worker")
router.register("model-profiles", installation.ModelProfiles, basename="model-profile")

_ID = f"(?P<pk>{ID_PATTERN})"

_v1 = [
    path("schema/", schema.schema, name="schema"),
    path("docs/", schema.browser, name="docs"),
    path("settings/", installation.Settings.as_view(), name="settings"),
    path("inbox/", activity.inbox, name="inbox"),
    re_path(rf"^approvals/{_ID}/plan/$", plans.approve_plan, name="approval-plan"),
    re_path(rf"^tasks/{_ID}/activity/$", activity.activity, name="task-activity"),
    re_path(
        rf"^tasks/{_ID}/attachments/$", attachments.Attachments.as_view(), name="task-attachments"
    ),
    re_path(
        rf"^tasks/{_ID}/attachments/(?P<key>{KEY_PATTERN})/$",
        attachments.AttachmentFile.as_view(),
        name="task-attachment",
    ),
    re_path(rf"^tasks/{_ID}/events/$", records.Events.as_view(), name="task-events"),
    re_path(rf"^tasks/{_ID}/plans/$", records.Plans.as_view(), name="task-plans"),
    re_path(rf"^tasks/{_ID}/todo\.md/?$", documents.Todo.as_view(), name="task-todo"),
]

app_name = "api"
urlpatterns = [
    path("task", short_routes.task, name="task"),
    path("status", short_routes.status, name="status"),
    path("approve", short_routes.approve, name="approve"),
    path("logs", short_routes.logs, name="logs"),
    path("v1/", include(_v1)),
    path("v1/", include("agents.accounts.api.own_account")),
    path("v1/", include("agents.api.reviews")),
    *(path("v1/", include(patterns)) for patterns in hooks.api_urls),
    path("v1/", include(router.urls)),
    re_path("", no_such_route, name="no-such-route"),
]

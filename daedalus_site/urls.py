from typing import NoReturn

from django.contrib import admin
from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, JsonResponse
from django.urls import include, path

from agents.accounts.views import own_account, sign_in
from agents.actions.health import storage_trouble
from agents.api.monitoring import Metrics


@login_not_required
def healthz(request: HttpRequest) -> JsonResponse:
    if trouble := storage_trouble():
        return JsonResponse({"status": "failing", "detail": trouble}, status=503)
    return JsonResponse({"status": "ok"})


def hidden(request: HttpRequest, rest: str) -> NoReturn:
    """Answer 404 for the admin's object shortcut, which would tell any staff what exists."""
    raise Http404


admin.autodiscover()
handler500 = "daedalus_site.outages.server_error"

_research_api = [
    path("", include("research.answers.api")),
    path("", include("research.evaluations.api")),
    path("", include("research.export.api")),
]

urlpatterns = [
    path("healthz", healthz, name="healthz"),
    path("metrics", Metrics.as_view(), name="metrics"),
    path("api/v1/", include((_research_api, "research-api"))),
    path("api/", include("agents.api.urls")),
    # In place of the admin's own, so that there is one way in and out, and one count of guesses.
    path("admin/login/", sign_in.sign_in),
    path("admin/logout/", sign_in.sign_out),
    path("admin/password_change/", own_account.change_password),
    path("admin/r/<path:rest>", hidden, name="admin_shortcut"),
    path("admin/", admin.site.urls),
    path("", include("agents.web.urls")),
    path("", include("research.answers.urls")),
    path("", include("research.evaluations.urls")),
    path("", include("research.export.urls")),
    path("", include("research.mining.urls")),
]

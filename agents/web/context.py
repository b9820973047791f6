from functools import cache
from typing import Any

from django.http import HttpRequest

from agents.queries.configuration import runs_unsandboxed
from agents.queries.overview import tasks_needing
from agents.queries.workers import no_worker_runs
from agents.web.refused import person, take_refusal


def every_page(request: HttpRequest) -> dict[str, Any]:
    # A request with a bad Host header is answered before it is given a user.
    if not hasattr(request, "user") or not request.user.is_authenticated:
        return {}
    return {
        # Uncalled, so that only a page that shows them pays for them.
        "runs_unsandboxed": runs_unsandboxed,
        "no_worker_runs": no_worker_runs,
        "needs_you": cache(lambda: tasks_needing(person(request)).count()),
        "refused": take_refusal(request),
    }

"""Which route a new task takes."""

from agents.flow.table import Intent, RouteName
from agents.models import Repository
from agents.refusals import Refusal


def checked_route(
    route: str, repository: Repository, *, approve_plan: bool, is_review: bool
) -> str:
    """The route that a person chose, if the task can take it. "" leaves it to the repository."""
    if route and route not in tuple(RouteName):
        raise Refusal(f"There is no route {route[:40]!r}: choose {' or '.join(RouteName)}.")
    if route and is_review:
        raise Refusal("A review writes no code, so it has no route: leave the route out.")
    if route == RouteName.QUICK and repository.approve_plans:
        raise Refusal(
            f"Each plan for {repository.name} must be approved, and the quick route makes none: "
            "choose the full route."
        )
    if route == RouteName.QUICK and approve_plan:
        raise Refusal(
            "The quick route makes no plan to approve: choose the full route, or do without that."
        )
    return route


def first_route(
    wanted: str, repository: Repository, intent: Intent | None, *, approve_plan: bool
) -> RouteName:
    """Only code takes the quick route, and never past a person who wants to see a plan."""
    if approve_plan or intent not in (Intent.CODE, None):
        return RouteName.FULL
    return RouteName(wanted or repository.usual_route)

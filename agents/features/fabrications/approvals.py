"""The approval of a fabrication's version, as a kind of approval that the core can handle."""

from django.contrib.auth.models import User
from django.db.models import QuerySet

from agents import hooks
from agents.features.fabrications import queries
from agents.features.fabrications.actions.decisions import decide_version
from agents.features.fabrications.models import FabricationVersion
from agents.models import Approval


def _awaiting(user: User) -> QuerySet[Approval]:
    return Approval.objects.filter(pk__in=queries.versions_awaiting(user).values("approval"))


def _destination(version: FabricationVersion) -> str:
    repository = version.fabrication.repository
    return f"Approving offers it to every coder in {repository}. No task waits for it."


KIND = hooks.ApprovalKind(
    name=Approval.Type.FABRICATION,
    model=FabricationVersion,
    subject="tool_version",
    repository="fabrication__repository",
    queue_name="Tools",
    api_ids={"fabrication_id": "fabrication_id"},
    destination=_destination,
    awaiting=_awaiting,
    second_person_reason=queries.second_person_reason,
    why_not_decide=queries.why_not_decide,
    decide=decide_version,
)

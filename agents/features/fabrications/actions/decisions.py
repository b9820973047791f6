"""What maintainers decide about fabrications."""

from django.contrib.auth.models import User

from agents.engine.history.audit import record_audit
from agents.engine.locks import locked_database
from agents.features.fabrications.models import WITHDRAWN, FabricationUse, FabricationVersion
from agents.features.fabrications.queries import Status, get_overview, why_not_decide
from agents.features.fabrications.records import withdraw
from agents.models import Approval, Role
from agents.queries.access import role_in
from agents.refusals import Conflict, Forbidden


@locked_database()
def decide_version(
    user: User, version: FabricationVersion, *, approved: bool, all_repositories: bool, comment: str
) -> None:
    """The part of `decide_approval` that is for fabrications."""
    _require_decider(user, version, approving=approved, all_repositories=all_repositories)
    version.refresh_from_db()
    state = Approval.State.APPROVED if approved else Approval.State.REJECTED
    if not version.approval.close(user, state, comment):
        raise Conflict(f"{version}, is {version.status} already: see the library for its state.")
    if approved:
        _put_in_service(version, all_repositories=all_repositories)
    else:
        withdraw([version], Status.REJECTED)
    reach = " for all repositories" if all_repositories else ""
    _audit(user, f"{state.label} a fabrication{reach}", version, comment)


@locked_database()
def share_version(user: User, fabrication_id: int, number: int | None) -> None:
    """Approve for all repositories what is approved for one."""
    version = get_overview(user, fabrication_id).version(number)
    _require_decider(user, version, approving=True, all_repositories=True)
    if version.status != Status.APPROVED:
        raise Conflict(f"{version}, is {version.status}: only an approved one can be shared.")
    if not version.all_repositories:
        _put_in_service(version, all_repositories=True)
        _audit(user, "Approved a fabrication for all repositories", version)


@locked_database()
def retire_fabrication(user: User, fabrication_id: int, number: int | None = None) -> None:
    """Withdraw one version, or else all, from every task, also one that is about to call it."""
    version = get_overview(user, fabrication_id).version(number)
    _require_decider(user, version, approving=False)
    versions = version.fabrication.versions.exclude(status__in=WITHDRAWN)
    if usable := list(versions if number is None else versions.filter(number=number)):
        withdraw(usable, Status.RETIRED)
        what = "a fabrication" if number is None else "a version of a fabrication"
        _audit(user, f"Retired {what}", version)


@locked_database()
def reinstate_fabrication(
    user: User, fabrication_id: int, suspension_id: int | None = None
) -> None:
    """End one suspension, or else all of those in the repositories that the user maintains."""
    overview = get_overview(user, fabrication_id)
    meant = [each for each in overview.suspensions if suspension_id in (None, each.pk)]
    own = [each for each in meant if role_in(user, each.repository) >= Role.MAINTAINER]
    if not meant:
        raise Conflict(f"{overview.fabrication} is not suspended there.")
    if not own:
        raise Forbidden("Only a maintainer of the repository may reinstate a tool there: ask one.")
    for suspension in own:
        version, repository = suspension.version, suspension.repository
        uses = FabricationUse.objects.filter(version=version, task__repository=repository)
        uses.update(is_excused=True)
        suspension.delete()
        record_audit(user, "Reinstated a fabrication", str(version), repository=repository)


def _require_decider(
    user: User, version: FabricationVersion, *, approving: bool, all_repositories: bool = False
) -> None:
    if why := why_not_decide(user, version, approving=approving, all_repositories=all_repositories):
        raise Forbidden(why)


def _put_in_service(version: FabricationVersion, *, all_repositories: bool) -> None:
    """Approve a version in place of earlier ones. Only a shared one replaces a shared one."""
    if version.definition.digest != version.approval.digest:
        raise Conflict(f"{version}, is no longer what was proved: reject it.")
    approved = FabricationVersion.objects.filter(status=Status.APPROVED).exclude(pk=version.pk)
    replaced = approved.filter(fabrication=version.fabrication_id)
    namesakes = approved.filter(name=version.name, all_repositories=True).exclude(pk__in=replaced)
    if not all_repositories:
        replaced = replaced.filter(all_repositories=False)
    elif namesakes.exists():
        raise Conflict(
            f"Another tool named {version.name} serves all repositories: "
            "retire that one first, or approve this for its own repository."
        )
    withdraw(list(replaced), Status.SUPERSEDED)
    FabricationVersion.objects.filter(pk=version.pk).update(
        status=Status.APPROVED, all_repositories=all_repositories
    )


def _audit(user: User, action: str, version: FabricationVersion, comment: str = "") -> None:
    detail = f"Comment: {comment}\n" * bool(comment) + f"Digest: {version.digest}"
    repository = version.fabrication.repository
    record_audit(user, action, str(version), repository=repository, detail=detail)

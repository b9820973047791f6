"""Which fabrications a repository's agents get, and which a person may see and decide on."""

from dataclasses import dataclass
from datetime import datetime

from django.contrib.auth.models import User
from django.db.models import Count, Max, Prefetch, Q, QuerySet

from agents.features.fabrications.definitions import Definition
from agents.features.fabrications.models import Fabrication, FabricationVersion, Suspension, ToolJob
from agents.models import Repository, Role, Task
from agents.queries.access import maintainers_of, repositories_for, role_in
from agents.queries.deciding import NO_SECOND_PERSON
from agents.queries.second_person import involvement_in
from agents.refusals import NotFound

Status = FabricationVersion.Status

_FOR_ALL = Q(status=Status.APPROVED, all_repositories=True)


def serving_versions(repository: Repository | None) -> dict[str, FabricationVersion]:
    """The usable versions by name. A repository's own, even if suspended, hides a shared one."""
    own = Q(status=Status.APPROVED, fabrication__repository__pk=repository.pk if repository else 0)
    versions = FabricationVersion.objects.filter(own | _FOR_ALL).defer("source", "tests", "proof")
    by_name = {each.name: each for each in versions.order_by("-all_repositories")}
    suspended = suspended_in(repository)
    return {name: each for name, each in by_name.items() if each.pk not in suspended}


def suspended_in(repository: Repository | None) -> set[int]:
    suspensions = Suspension.objects.filter(repository__pk=repository.pk if repository else 0)
    return set(suspensions.values_list("version", flat=True))


def may_add_tools(user: User) -> bool:
    return repositories_for(user, Role.DEVELOPER).exists()


def versions_for(user: User) -> QuerySet[FabricationVersion]:
    """The versions of the user's repositories, and those shared with all repositories."""
    repositories = repositories_for(user)
    at_home = Q(fabrication__repository__in=repositories)
    visible = at_home | _FOR_ALL if repositories.exists() else at_home
    return FabricationVersion.objects.filter(visible).select_related(
        "fabrication__repository", "approval", "author"
    )


def fabrications_for(user: User) -> QuerySet[Fabrication]:
    """The fabrications that the user may see, with the figures that `overview_of` needs."""
    repositories, visible = repositories_for(user), versions_for(user)
    versions = (
        visible.defer("approval__diff")
        .annotate(
            use_count=Count("uses"),
            failure_count=Count("uses", filter=Q(uses__failure__gt="")),
            last_used=Max("uses__created"),
        )
        .order_by("-number")
    )
    suspensions = Suspension.objects.filter(
        repository__in=repositories, version__status__in=[Status.APPROVED, Status.PROPOSED]
    ).select_related("repository")
    return (
        Fabrication.objects.filter(pk__in=visible.values("fabrication"))
        .select_related("repository")
        .annotate(is_at_home=Q(repository__in=repositories))
        .prefetch_related(
            Prefetch("versions", versions), Prefetch("versions__suspensions", suspensions)
        )
    )


def get_fabrication(user: User, fabrication_id: int) -> Fabrication:
    if fabrication := fabrications_for(user).filter(pk=fabrication_id).first():
        return fabrication
    raise NotFound(f"There is no fabrication {fabrication_id}.")


@dataclass(frozen=True)
class FabricationOverview:
    """A fabrication as one person may see it."""

    fabrication: Fabrication
    repository: Repository | None  # None if it serves in all, and comes from a hidden one.
    versions: list[FabricationVersion]  # Newest first.
    uses: int
    failures: int
    last_used: datetime | None

    @property
    def current(self) -> FabricationVersion:
        """The approved version, else the proposed one, else the newest."""
        approved = [each for each in self.versions if each.status == Status.APPROVED]
        approved.sort(key=lambda each: each.all_repositories)
        return (approved or self.proposed or self.versions)[0]

    @property
    def proposed(self) -> list[FabricationVersion]:
        return [each for each in self.versions if each.status == Status.PROPOSED]

    @property
    def suspensions(self) -> list[Suspension]:
        return [each for version in self.versions for each in version.suspensions.all()]

    @property
    def is_suspended(self) -> bool:
        return bool(self.suspensions)

    @property
    def failure_rate(self) -> float | None:
        return self.failures / self.uses if self.uses else None

    def compared_with(self, version: FabricationVersion) -> FabricationVersion | None:
        """The version to diff against: the one it would replace, else an earlier one."""
        if version.status == Status.PROPOSED and self.current.status == Status.APPROVED:
            return self.current
        earlier = [each for each in self.versions if each.number < version.number]
        approved = [each for each in earlier if each.digest == version.approval.parent]
        return next(iter(approved or earlier), None)

    def version(self, number: int | None) -> FabricationVersion:
        if number is None:
            return self.current
        if found := [each for each in self.versions if each.number == number]:
            return found[0]
        raise NotFound(f"{self.fabrication} has no version {number}.")


def overview_of(fabrication: Fabrication) -> FabricationOverview:
    versions = list(fabrication.versions.all())
    figures = [vars(each) for each in versions]
    return FabricationOverview(
        fabrication,
        fabrication.repository if vars(fabrication)["is_at_home"] else None,
        versions,
        uses=sum(each["use_count"] for each in figures),
        failures=sum(each["failure_count"] for each in figures),
        last_used=max(filter(None, (each["last_used"] for each in figures)), default=None),
    )


def get_overview(user: User, fabrication_id: int) -> FabricationOverview:
    return overview_of(get_fabrication(user, fabrication_id))


def approved_definitions(fabrications: QuerySet[Fabrication]) -> list[Definition]:
    current = (overview_of(each).current for each in fabrications)
    return [each.definition for each in current if each.status == Status.APPROVED]


def proposals_for(user: User) -> QuerySet[FabricationVersion]:
    """The proposed versions that the user may at least reject."""
    maintained = repositories_for(user, Role.MAINTAINER)
    return FabricationVersion.objects.filter(
        status=Status.PROPOSED, fabrication__repository__in=maintained
    )


def versions_awaiting(user: User) -> QuerySet[FabricationVersion]:
    """The proposed versions that the user may approve."""
    waiting = proposals_for(user).select_related("fabrication__repository", "approval")
    guarded = (each for each in waiting if second_person_reason(each))
    return waiting.exclude(pk__in=[each.pk for each in guarded if _took_part(user, each)])


def second_person_reason(version: FabricationVersion, *, all_repositories: bool = False) -> str:
    """Why a repository that would get this version needs a second approver, or "" if none does."""
    reached = [version.fabrication.repository]
    if all_repositories:
        reached += Repository.objects.real()
    triggers = [trigger["type"] for trigger in version.approval.triggers]
    for repository in reached:
        if reason := repository.second_person.reason(triggers, ()):
            return f"{repository} requires a second person's approval for {reason}."
    return ""


def why_not_decide(
    user: User, version: FabricationVersion, *, approving: bool, all_repositories: bool = False
) -> str:
    """Why the user may not decide on this version, or "" if they may."""
    role = role_in(user, version.fabrication.repository)
    if role < Role.MAINTAINER:
        return f"Only a maintainer of its repository may decide on {version.name}: ask one."
    if all_repositories and role < Role.ADMIN:
        return "Only an admin may approve a tool for all repositories: ask one."
    reason = approving and second_person_reason(version, all_repositories=all_repositories)
    if reason and _took_part(user, version):
        fix = ": ask someone who did not write or import it, nor submit, steer or fork its task."
        maintainers = maintainers_of(version.fabrication.repository_id)
        if all(_took_part(each, version) for each in maintainers):
            fix = f". {NO_SECOND_PERSON}"
        return f"{reason} You cannot give it for {version.name}, because you had a hand in it{fix}"
    return ""


def _took_part(user: User, version: FabricationVersion) -> bool:
    return version.author_id == user.pk or bool(
        version.task and involvement_in(user, [version.task])
    )


def job_of(task: Task) -> ToolJob:
    """The task's job. A fork has the job of the task that it was forked from."""
    while not hasattr(task, "tool_job") and task.forked_from:
        task = task.forked_from
    return task.tool_job

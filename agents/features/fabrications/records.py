"""Proposing versions of fabrications, and counting their uses. Call within a transaction."""

import json
from collections.abc import Collection
from typing import Any

from django.contrib.auth.models import User

from agents.adapters.workspace.patches import parse_patch
from agents.engine.history.events import record_event
from agents.engine.locks import lock_repository
from agents.features.fabrications.definitions import Definition, patch_between
from agents.features.fabrications.models import Fabrication, FabricationUse, FabricationVersion
from agents.flow.triggers.likely_secrets import likely_secrets
from agents.known_secrets import known_secrets
from agents.models import Approval, Event, Repository, Task

FAILURES_BEFORE_SUSPENSION = 5

Status = FabricationVersion.Status


def propose_version(
    repository: Repository,
    definition: Definition,
    proof: dict[str, Any],
    *,
    origin: str,
    author: User,
    task: Task | None = None,
    model: str = "",
    beside: Collection[str] = (),
) -> FabricationVersion:
    """Store a proposed version. An equal one that is proposed or approved is returned instead.

    `beside` holds the digests of what was submitted with it, which are no drafts of it.
    """
    lock_repository(repository.pk)
    fabrication, _ = Fabrication.objects.get_or_create(repository=repository, name=definition.name)
    versions = fabrication.versions.all()
    live = versions.filter(status__in=[Status.PROPOSED, Status.APPROVED])
    if same := live.filter(digest=definition.digest).first():
        return same
    # A second try replaces its maker's first, so that nobody reviews drafts.
    drafts = live.filter(status=Status.PROPOSED, task=task, author=author).exclude(
        digest__in=beside
    )
    withdraw(list(drafts), Status.SUPERSEDED)
    last = versions.first()
    # A client shows this diff alone, so it must hold every line that nobody has approved.
    before = versions.filter(approval__state=Approval.State.APPROVED).first()
    number = last.number + 1 if last else 1
    return fabrication.versions.create(
        number=number,
        name=definition.name,
        description=definition.description,
        schema=json.dumps(definition.parameters),
        source=definition.source,
        tests=definition.tests,
        digest=definition.digest,
        proof=proof,
        origin=origin,
        author=author,
        task=task,
        model=model,
        approval=_new_approval(definition, number, before),
    )


def withdraw(versions: list[FabricationVersion], status: FabricationVersion.Status) -> None:
    """Take versions out of use. The database, or their repository, must be locked."""
    FabricationVersion.objects.filter(pk__in=[each.pk for each in versions]).update(status=status)
    Approval.objects.filter(tool_version__in=versions, state=Approval.State.PENDING).update(
        state=Approval.State.STALE
    )


def record_use(task: Task, version_id: int, failure: str, *, objected: bool = False) -> None:
    """Count a use, and suspend a version that keeps failing. `task` must be locked.

    A tool that `objected` to its arguments may be right, so a task adds that to a run of
    failures only once.
    """
    lock_repository(task.repository_id)
    here = FabricationUse.objects.filter(
        version=version_id, task__repository=task.repository_id, is_excused=False
    )
    is_excused = bool(objected and (last := here.filter(task=task).last()) and last.failure)
    use = FabricationUse.objects.create(
        version_id=version_id, task=task, failure=failure, is_excused=is_excused
    )
    if is_excused or not failure:
        return
    latest = here.order_by("-id").values_list("failure", flat=True)[:FAILURES_BEFORE_SUSPENSION]
    if sum(map(bool, latest)) == FAILURES_BEFORE_SUSPENSION:
        use.version.suspensions.get_or_create(
            repository_id=task.repository_id, defaults={"last_failure": failure}
        )
        told = f"Suspended {use.version}: it failed {FAILURES_BEFORE_SUSPENSION} times in a row."
        record_event(task, Event.Kind.INFO, told, level=Event.Level.WARNING)


def _new_approval(
    definition: Definition, number: int, before: FabricationVersion | None
) -> Approval:
    diff = patch_between(before.definition if before else None, definition)
    return Approval.objects.create(
        type=Approval.Type.FABRICATION,
        title=f"The tool {definition.name}, version {number}",
        summary=definition.description,
        parent=before.digest if before else "",
        diff=diff,
        changes=[
            {"path": f.path, "status": f.status, "added": f.count("+"), "removed": f.count("-")}
            for f in parse_patch(diff)
        ],
        triggers=_triggers(definition),
        digest=definition.digest,
    )


def _triggers(definition: Definition) -> list[dict[str, str]]:
    """Likely secrets and invisible text in the whole definition, not only in its changes."""
    files = parse_patch(patch_between(None, definition))
    secrets = [
        {"type": "secret", "reason": f"Line {each.line} of {each.path} may hold: {each.kind}."}
        for each in likely_secrets(files, known_secrets())[:5]
    ]
    return secrets + [
        {"type": "invisible_text", "reason": f"{file.path} holds {', '.join(file.invisible[:8])}."}
        for file in files
        if file.invisible
    ]

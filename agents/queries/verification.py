"""Whether a commit is exactly what a stored approval names."""

import os
from dataclasses import dataclass
from pathlib import Path

from django.db.models import Q

from agents.adapters.workspace.commits import Commit, commit_ids, read_commit
from agents.adapters.workspace.remotes import parse_remote
from agents.flow.commits.identity import digest_named_in
from agents.models import Approval, AuditRecord, Installation, Repository
from agents.queries.configuration import current_environment, target_path
from agents.queries.remotes import repository_at
from agents.queries.targets import places_of
from agents.refusals import NotFound, Refusal


@dataclass(frozen=True)
class Verdict:
    commit: Commit
    approval: Approval | None
    objections: list[str]


def verify_revision(revision: str, repo: str = "") -> tuple[Path, list[Verdict]]:
    """Check a commit, and also return where it looked. `repo` is a name, a URL or a path."""
    named = _named(repo)
    for place in places_of(named, fetch=True) if named else _places(repo):
        if (ids := commit_ids(place, revision) if place.is_dir() else None) is None:
            continue
        if not ids:
            raise Refusal(f"{revision} holds no commit in {place}: name a commit, or BASE..BRANCH.")
        known = named or _kept_in(place)
        return place, [_judge(read_commit(place, each), known) for each in ids]
    where = repo or "this folder or in any repository of Daedalus"
    raise NotFound(f"There is no commit {revision} in {where}: check the name, or give --repo.")


def _named(repo: str) -> Repository | None:
    named = Repository.objects.filter(name__iexact=repo).first()
    remote = None if named or os.path.exists(repo) else parse_remote(repo)
    return repository_at(remote) if remote else named


def _kept_in(place: Path) -> Repository | None:
    own = Q(path=str(place)) | Q(url=f"file://{place}")
    return Repository.objects.filter(own).first()


def _places(repo: str) -> list[Path]:
    if repo:
        return [Path(repo).expanduser().resolve()]
    default = Installation.load().default_repository
    known = [*filter(None, [default]), *Repository.objects.real()]
    target = filter(None, [target_path(current_environment())])
    return [Path.cwd(), *target, *(place for each in known for place in places_of(each))]


def _judge(commit: Commit, repository: Repository | None) -> Verdict:
    approvals = Approval.objects.filter(type=Approval.Type.COMMIT).defer("diff")
    digest = digest_named_in(commit.message)
    approval = approvals.filter(commit=commit.id).first() or approvals.filter(digest=digest).first()
    if approval is None:
        why = "no stored approval has its digest" if digest else "it names no approval"
        return Verdict(commit, None, [f"it is {commit.author}'s commit, and {why}"])
    if approval.repository.policy.approves_automatically:
        why = "it was approved automatically in an evaluation, and no person saw it"
        return Verdict(commit, approval, [why])

    decision = AuditRecord.objects.filter(
        task=approval.gated_task,
        username=approval.decider_name,
        action=Approval.State.APPROVED.label,
        detail__endswith=approval.digest,
    )
    is_whole = approval.digest == approval.expected_digest() and decision.exists()
    parents = [*filter(None, [approval.parent, approval.merged])]
    differences = {
        "its files differ from the approved ones": commit.tree != approval.tree,
        "it has another parent than was approved": commit.parents != parents,
        "its message or trailers were changed": commit.message != approval.signed_message,
    }
    objections = [text for text, differs in differences.items() if differs]
    if approval.state != Approval.State.APPROVED:
        objections = [f"its approval is {approval.get_state_display().lower()}"]
    elif not is_whole:
        objections = ["the stored approval no longer matches its digest or the audit trail"]
    elif not approval.commit:
        objections.append("no commit is recorded for its approval yet")
    elif not objections and commit.id != approval.commit:
        objections.append(
            f"its signature, author or dates differ from those of {approval.commit[:12]}"
        )
    if repository and repository.pk != approval.repository.pk:
        objections.append(f"it was approved for the repository {approval.repository.name}")
    return Verdict(commit, approval, objections)

"""An approval's line comments, and its earlier rounds."""

from collections.abc import Sequence

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet

from agents import hooks
from agents.adapters.workspace.clone import PrivateClone
from agents.adapters.workspace.diffs import LARGEST_DIFF_BYTES, DiffTooLarge, diff_between
from agents.known_secrets import without_secrets
from agents.log_context import name_task
from agents.models import Approval
from agents.models.comments import LineComment
from agents.queries.access import readable_approvals
from agents.refusals import NotFound, Refusal


def get_approval(user: User, approval_id: int) -> Approval:
    """An approval at a task's gate that the user may see."""
    approval = get_any_approval(user, approval_id)
    if approval.kind:
        raise NotFound(
            f"Approval {approval_id} is a {approval.type}'s, which has no line comments."
        )
    return approval


def get_any_approval(user: User, approval_id: int) -> Approval:
    if approval := readable_approvals(user).filter(pk=approval_id).first():
        name_task(approval.task_id)
        return approval
    raise NotFound(f"There is no approval {approval_id}.")


def earlier_rounds(approval: Approval) -> QuerySet[Approval]:
    """The earlier approvals of the same item, newest first."""
    return Approval.objects.filter(
        task=approval.gated_task,
        type=approval.type,
        commit="",
        title=approval.title,
        pk__lt=approval.pk,
    ).defer("diff")


def last_reviewed(user: User, approval: Approval) -> Approval | None:
    return earlier_rounds(approval).filter(decided_by=user).exclude(tree="").first()


def diff_since(earlier: Approval, approval: Approval) -> str:
    clone = PrivateClone(approval.repository.store_directory)
    try:
        return without_secrets(diff_between(clone, earlier.tree, approval.tree).text)
    except DiffTooLarge:
        raise Refusal(
            f"Over {LARGEST_DIFF_BYTES // 10**6} MB changed since your last review: "
            "read all changes instead."
        ) from None


def drafts_on(user: User, approval: Approval) -> QuerySet[LineComment]:
    """The user's drafts for an open approval, with those left unsent in its earlier rounds."""
    ended = earlier_rounds(approval).filter(item=approval.item).values("pk")
    rounds = Q(approval=approval) | Q(approval__in=ended)
    return LineComment.objects.filter(rounds, author=user, is_draft=True)


def comments_on(user: User, approval: Approval) -> QuerySet[LineComment]:
    """An approval's line comments, without other people's drafts."""
    own = drafts_on(user, approval) if approval.is_undecided else approval.line_comments
    sent = Q(approval=approval, is_draft=False)
    drafts = Q(pk__in=own.filter(author=user).values("pk"))
    return LineComment.objects.filter(sent | drafts).select_related("author")


def without_large_fields(approvals: QuerySet[Approval]) -> QuerySet[Approval]:
    """For lists, which show neither a diff nor a task's context."""
    contexts = (f"{kind.subject}__task__context" for kind in hooks.approval_kinds)
    return approvals.defer("diff", "task__context", *contexts)


def diff_of_stack(changes: Sequence[Approval]) -> str:
    """The changes, lowest first, as one diff."""
    clone = PrivateClone(changes[0].repository.store_directory)
    try:
        return without_secrets(diff_between(clone, changes[0].parent, changes[-1].tree).text)
    except DiffTooLarge:
        raise Refusal(
            f"Together they change over {LARGEST_DIFF_BYTES // 10**6} MB: read them one by one."
        ) from None

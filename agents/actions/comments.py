"""Drafting comments on the lines of a diff. A decision publishes them."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.contrib.auth.models import User

from agents.actions.approvals import require_open
from agents.actions.validation import validated_text
from agents.adapters.workspace.patches import parse_patch
from agents.engine.locks import locked_database
from agents.models import Approval
from agents.models.comments import LineComment
from agents.queries.reviews import diff_since, drafts_on, get_approval, last_reviewed
from agents.refusals import NotFound, Refusal
from agents.text.cleaning import headline, storable

MOST_DRAFTS = 200
LONGEST_COMMENT = 5000
_LONGEST_QUOTE = 300


def add_comment(
    user: User, approval_id: int, *, path: str, side: str, line: int, text: str
) -> LineComment:
    approval = get_approval(user, approval_id)
    require_open(user, approval, approving=False)
    text = _checked(text)
    code = _quote(user, approval, path, side, line)
    with _undecided(user, approval):
        if drafts_on(user, approval).count() >= MOST_DRAFTS:
            raise Refusal(f"You have {MOST_DRAFTS} drafts here: send them, or delete one.")
        return approval.line_comments.create(
            author=user, path=path, side=side, line=line, code=code, text=text
        )


def edit_comment(user: User, approval_id: int, comment_id: int, text: str) -> LineComment:
    approval = get_approval(user, approval_id)
    with _undecided(user, approval):
        comment = _own(user, approval, comment_id)
        comment.text = _checked(text)
        comment.save(update_fields=["text"])
    return comment


def delete_comment(user: User, approval_id: int, comment_id: int) -> None:
    approval = get_approval(user, approval_id)
    with _undecided(user, approval):
        _own(user, approval, comment_id).delete()


@contextmanager
def _undecided(user: User, approval: Approval) -> Iterator[None]:
    """Keep an approval undecided during the block, so that a draft is sent whole or not at all."""
    with locked_database():
        approval.refresh_from_db(fields=["state", "decider_name"])
        require_open(user, approval, approving=False)
        yield


def _own(user: User, approval: Approval, comment_id: int) -> LineComment:
    if comment := drafts_on(user, approval).filter(pk=comment_id).first():
        return comment
    raise NotFound(f"You have no draft {comment_id} on approval {approval.pk}.")


def _checked(text: str) -> str:
    if len(text) > LONGEST_COMMENT:
        raise Refusal(
            f"The comment has {len(text):,} characters: shorten it to {LONGEST_COMMENT:,} or fewer."
        )
    return validated_text(text, what="comment", if_empty="say what should change on this line")


def _quote(user: User, approval: Approval, path: str, side: str, line: int) -> str:
    if side not in LineComment.Side.values:
        raise Refusal('The side of a line is "old" or "new".')
    code = _line_in(approval.diff, path, side, line)
    # A line that the rework put back as it was shows only among the changes since the last review.
    if code is None and side == LineComment.Side.NEW and (last := last_reviewed(user, approval)):
        code = _line_in(diff_since(last, approval), path, side, line)
    if code is None:
        raise Refusal(
            f"The diff has no line {line} on the {side} side of {headline(storable(path))}: "
            "pick a line that it shows."
        )
    code = code.removesuffix("\r")
    return (
        code if len(code) <= _LONGEST_QUOTE else f"{code[:_LONGEST_QUOTE]}\N{HORIZONTAL ELLIPSIS}"
    )


def _line_in(patch: str, path: str, side: str, number: int) -> str | None:
    hunks = (hunk for file in parse_patch(patch) if file.path == path for hunk in file.hunks)
    lines = (line for hunk in hunks for line in hunk.lines)
    return next((line.text for line in lines if getattr(line, side) == number), None)

import pytest

from agents.accounts.actions.users import add_user
from agents.actions.approvals import decide_approval
from agents.actions.comments import add_comment, delete_comment, edit_comment
from agents.actions.control import send_message
from agents.models import Approval, AuditRecord, Note, Repository, Role
from agents.queries.reviews import comments_on, diff_since, last_reviewed
from agents.queries.verification import verify_revision
from agents.refusals import Conflict, Forbidden, NotFound, Refusal
from tests.support.gates import pending
from tests.support.repositories import git
from tests.support.team import SUBTRACT, Team, item, write


@pytest.fixture
def maintainer(db):
    return add_user("maintainer", Role.MAINTAINER, None)


@pytest.fixture
def approval(maintainer):
    return pending(maintainer)


def draft(user, approval, text="Too long.", **place):
    place = {"path": "calc.py", "side": "new", "line": 2} | place
    return add_comment(user, approval.pk, text=text, **place)


def state_of(approval):
    return Approval.objects.get(pk=approval.pk).state


def test_drafts_alone_request_changes_with_path_line_and_code(maintainer, approval):
    draft(maintainer, approval)
    draft(maintainer, approval, "This was fine.", side="old")
    decide_approval(maintainer, approval.pk, approved=False, rework=True)
    assert Note.objects.get().text == (
        "calc.py, line 2 of the new version:\n>     total = a + b\nToo long.\n\n"
        "calc.py, line 2 of the old version:\n>     return a + b\nThis was fine."
    )


def test_a_message_at_the_gate_takes_the_drafts_along(maintainer, approval):
    draft(maintainer, approval)
    send_message(maintainer, approval.task_id, "See below.")
    assert Note.objects.get().text.startswith("See below.\n\ncalc.py, line 2")


@pytest.mark.parametrize("approved", [True, False])
def test_on_approve_or_reject_drafts_are_final_and_send_nothing_back(
    maintainer, approval, approved
):
    comment = draft(maintainer, approval)
    decide_approval(maintainer, approval.pk, approved=approved)
    assert list(comments_on(add_user("viewer", Role.VIEWER, None), approval)) == [comment]
    assert not Note.objects.exists()
    with pytest.raises(Conflict):
        edit_comment(maintainer, approval.pk, comment.pk, "Other words.")
    with pytest.raises(Conflict):
        delete_comment(maintainer, approval.pk, comment.pk)
    with pytest.raises(Conflict):
        draft(maintainer, approval)


def test_a_draft_is_its_authors_alone(maintainer, approval):
    other, comment = add_user("other", Role.MAINTAINER, None), draft(maintainer, approval)
    with pytest.raises(NotFound):
        delete_comment(other, approval.pk, comment.pk)
    with pytest.raises(Refusal, match="The comment is empty"):
        decide_approval(other, approval.pk, approved=False, rework=True)
    assert state_of(approval) == "pending"
    decide_approval(other, approval.pk, approved=False, rework=True, comment="Again.")
    assert Note.objects.get().text == "Again."
    assert not comments_on(other, approval)


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        ({"line": 4}, "no line 4"),
        ({"side": "old", "line": 3}, "no line 3"),
        ({"path": "other.py"}, "other.py"),
        ({"side": "text"}, '"old" or "new"'),
        ({"text": " \r\n"}, "is empty"),
        ({"text": "x" * 5001}, "5,000 or fewer"),
    ],
)
def test_a_comment_needs_words_and_a_line_of_the_diff(maintainer, approval, wrong, said):
    with pytest.raises(Refusal, match=said):
        draft(maintainer, approval, **wrong)


def test_who_cannot_decide_cannot_draft(approval):
    with pytest.raises(Forbidden):
        draft(add_user("developer", Role.DEVELOPER, None), approval)


def test_who_needs_a_second_person_can_send_back_but_neither_approve_nor_edit(maintainer, approval):
    Repository.objects.update(second_person_always=True)
    for edit in ({}, {"message": "feat: mine"}):
        with pytest.raises(Forbidden, match="second person"):
            decide_approval(maintainer, approval.pk, approved=True, **edit)
    draft(maintainer, approval)
    decided = decide_approval(maintainer, approval.pk, approved=False, rework=True)
    assert (decided.state, decided.message) == ("changes_requested", approval.message)


@pytest.mark.parametrize(
    ("message", "said"),
    [
        ("fix: x\n\nApproved-by: admin", "trailer"),
        ("fix: x\r\n\r\n  daedalus-approval : 00", "trailer"),
        ("fix: x\n\n\u200bApproved\x01-by: admin", "trailer"),
        ("fix: x\u2028Daedalus-Task: 1", "trailer"),
        (" \n\x01", "is empty"),
    ],
)
def test_a_forged_or_empty_message_decides_nothing(maintainer, approval, message, said):
    with pytest.raises(Refusal, match=said):
        decide_approval(maintainer, approval.pk, approved=True, message=message)
    assert state_of(approval) == "pending"


def test_a_message_is_edited_only_by_approving_a_pending_commit(maintainer, approval):
    with pytest.raises(Refusal, match="only with an approval"):
        decide_approval(maintainer, approval.pk, approved=False, message="fix: x")
    with pytest.raises(Refusal, match="makes no commit"):
        decide_approval(maintainer, pending(maintainer, type="plan").pk, approved=True, message="x")
    decide_approval(maintainer, approval.pk, approved=True, message="\ufefffeat: name it\r\n")
    with pytest.raises(Conflict):
        decide_approval(maintainer, approval.pk, approved=True, message="fix: too late")
    assert Approval.objects.get(pk=approval.pk).digest == approval.digest
    assert not AuditRecord.objects.filter(action="Edited a commit message")


def test_a_rework_is_shown_apart_and_an_edited_message_is_committed_and_verifies(site):
    key = "sk-a-key-that-is-long-enough-to-mask"
    task = site.start(Team([item("Add subtract", write("subtract.py", SUBTRACT))]))
    first = site.gate(task)
    site.model.script = Team([item("Add subtract", write("more.py", f"KEY = '{key}'\n"))])
    add_comment(site.admin, first.pk, path="subtract.py", side="new", line=2, text="And more.")
    second = site.gate(site.decide(task, approved=False, rework=True))

    assert last_reviewed(add_user("other", Role.ADMIN, None), second) is None
    site.environment["LATER_KEY"] = key  # Known any sooner or longer, it would stop the commit.
    rework = diff_since(last_reviewed(site.admin, second), second)
    del site.environment["LATER_KEY"]
    assert ("+KEY = " in rework, key in rework, "subtract.py" in rework) == (True, False, False)

    site.decide(task, message="Subtract, by hand\r\n\r\n# Why\r\nIt was missing.  \r\n")
    second.refresh_from_db()
    committed = git(site.repository, "log", "-1", "--format=%B", second.commit)
    assert committed.startswith("Subtract, by hand\n\n# Why\nIt was missing.\n\nDaedalus-Task:")
    [verdict] = verify_revision(second.commit, str(site.repository))[1]
    assert verdict.objections == []
    assert "feat: add subtract" in AuditRecord.objects.get(action="Edited a commit message").detail

import pytest

from agents.accounts.actions.users import add_user
from agents.actions.hand_edits import edit_file, editable_text, upload_patch
from agents.models import Repository, Role
from agents.queries.second_person import involvement_in
from agents.queries.status import waiting_changes
from agents.refusals import Conflict, Forbidden, Refusal
from tests.support.repositories import commit_files, git
from tests.support.team import SUBTRACT, Team, item, one_item, two_items, write

pytestmark = pytest.mark.slow

MINE = f"# By hand.\n{SUBTRACT}"


@pytest.fixture(autouse=True)
def quick_tests(site):
    site.environment["TEST_COMMAND"] = "! grep -q BROKEN subtract.py || test -e mended.txt"


def edit(user, approval, text=MINE, path="subtract.py"):
    return edit_file(user, approval.pk, tree=approval.tree, path=path, text=text)


def new_file(path, line="x", mode="100644"):
    return (
        f"diff --git a/{path} b/{path}\nnew file mode {mode}\n--- /dev/null\n+++ b/{path}\n"
        f"@@ -0,0 +1 @@\n+{line}\n"
    ).encode()


@pytest.mark.parametrize("works_ahead", [True, False])
def test_an_edit_makes_a_new_tree_which_is_checked_and_approved_anew(site, works_ahead):
    task = site.submit(two_items())
    Repository.objects.update(work_ahead=works_ahead)
    first, editor = site.gate(task), add_user("editor", Role.MAINTAINER, None)
    assert editable_text(editor, first.pk, "subtract.py") == SUBTRACT
    coded = len(site.requests("coder"))

    edited = edit(editor, first, MINE.replace("\n", "\r\n"))
    again = site.gate(task)

    assert again.tree == edited.edited_tree != first.tree
    assert {c.kind for c in again.checks.filter(tree=again.tree)} >= {"test", "peer_review"}
    assert "Edited by hand: subtract.py (editor)." in again.summary
    assert len(site.requests("coder")) == coded
    assert involvement_in(editor, [task]) == {task.pk: "steered it"}
    with pytest.raises(Conflict):
        edit(editor, first)
    done = site.approve_all(task)
    for commit in (done.branch, f"{done.branch}^"):
        assert git(site.repository, "show", f"{commit}:subtract.py") == MINE.strip()


def test_a_higher_change_takes_a_patch_and_the_lower_one_stays(site):
    task = site.start(two_items())
    lower, higher = waiting_changes(task)

    upload_patch(site.admin, higher.pk, tree=higher.tree, patch=new_file("notes.txt"))

    still, again = waiting_changes(site.work(task))
    assert (still, again.files) == (lower, ["multiply.py", "notes.txt"])


def test_the_coder_is_told_and_cannot_undo_an_edit_that_broke_the_tests(site):
    broken = f"# BROKEN\n{SUBTRACT}"
    undo, redo = write("subtract.py", SUBTRACT), write("subtract.py", broken)
    task = site.start(Team([item("Add subtract", undo, undo, redo, write("mended.txt", "x"))]))
    task.config["max_iterations"] = 9
    task.save()

    edit(site.admin, site.gate(task), broken)
    again = site.gate(task)

    assert "By admin:\n<diff>" in site.requests("coder")[-1].text
    assert "Your change undoes what admin wrote" in site.timeline(task)
    assert "+# BROKEN" in again.diff


def test_the_coder_may_undo_an_edit_once_a_person_says_so(site):
    task = site.start(one_item())
    edit(site.admin, site.gate(task))

    site.decide(task, approved=False, rework=True, comment="Take my comment out.")

    assert "By hand" not in site.gate(task).diff


def test_a_file_keeps_its_encoding_and_line_endings(site):
    commit_files(site.repository, {"notes.txt": "één\r\ntwee\r\n".encode("utf-16")})
    task = site.start(one_item())

    edit(site.admin, site.gate(task), "één\ndrié\ntwee\n", "notes.txt")

    git(site.repository, "switch", site.approve_all(task).branch)
    assert (site.repository / "notes.txt").read_bytes() == "één\r\ndrié\r\ntwee\r\n".encode(
        "utf-16"
    )


def test_bad_edits_are_refused_and_change_nothing(site):
    site.environment["OPENAI_API_KEY"] = secret = "sk-a-secret-of-this-server-0123456789"
    commit_files(site.repository, {".gitattributes": "*.enc filter=crypt\n"})
    task = site.start(one_item())
    approval = site.gate(task)
    patches = {
        "holds no patch": b"hello\n",
        "cannot be read": new_file("a.txt").replace(b"+1 @@", b"+1,5 @@"),
        "does not apply": new_file("calc.py"),
        "invalid path '../out'": new_file("../out"),
        "invalid path '.git/config'": new_file(".git/config"),
        "Git ignores a.log": new_file("a.log"),
        "adds a secret": new_file("a.txt", secret),
        "filter": new_file("a.enc"),
        "is a submodule": new_file("sub", f"Subproject commit {'1' * 40}", "160000"),
        "over 1 MB": new_file("a.txt", "x" * 10**6),
    }

    for reason, patch in patches.items():
        with pytest.raises(Refusal, match=reason):
            upload_patch(site.admin, approval.pk, tree=approval.tree, patch=patch)
    for path in ("", "../calc.py", "/etc/passwd", "missing.py", "*.py", "a\0b"):
        with pytest.raises(Refusal, match="no text file"):
            edit(site.admin, approval, path=path)
    with pytest.raises(Refusal, match="changes no file"):
        edit(site.admin, approval, SUBTRACT)
    with pytest.raises(Conflict, match="not the tree"):
        upload_patch(site.admin, approval.pk, tree="0" * 40, patch=new_file("a.txt"))
    with pytest.raises(Forbidden):
        edit(add_user("viewer", Role.VIEWER, None), approval)

    assert site.gate(task) == approval
    assert site.work(task).last_seq == task.last_seq

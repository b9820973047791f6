import shutil
import subprocess

import pytest

from checkpoints.store.head import read_head
from tests.support import trees

pytestmark = pytest.mark.slow


def follow(project, output, words):
    """Run the command that ddl printed after these words."""
    (line,) = [line for line in output.splitlines() if words in line]
    command = line.partition(words)[2]
    subprocess.run(command, shell=True, cwd=project.root, env=project.environment, check=True)


@pytest.mark.parametrize("start", ["on a branch", "detached", "with no commit"])
def test_a_restore_says_where_head_was_and_how_to_go_back(project, start):
    trees.git(project.root, "init", "-q", "-b", "it's-main")
    if start != "with no commit":
        trees.commit_all(project.root)
    if start == "detached":
        trees.git(project.root, "switch", "--detach")
    project.write({"draft": "not committed"})
    before = trees.git(project.root, "status", "--porcelain=v2", "--branch")
    saved = project.save()
    project.write({"src/app.py": "two"})
    trees.commit_all(project.root)
    trees.git(project.root, "switch", "-c", "agent")
    now = trees.git(project.root, "rev-parse", "--short=12", "HEAD")
    git_directory = trees.read(project.root / ".git")

    output = project.ddl("restore", saved).stdout

    assert f"and is now on agent at {now}" in output
    assert project.log()[0]["branch"] == "agent"
    assert trees.read(project.root / ".git") == git_directory
    follow(project, output, "keeping these files: ")
    assert trees.git(project.root, "status", "--porcelain=v2", "--branch") == before
    assert "HEAD" not in project.ddl("restore", saved).stdout


def test_head_is_read_from_packed_refs_worktrees_and_subfolders(tmp_path):
    trees.write(tmp_path / "main", {"src/a": ""})
    trees.commit_all(tmp_path / "main")
    trees.git(tmp_path / "main", "worktree", "add", "-b", "topic/x", "../linked")
    trees.git(tmp_path / "main", "pack-refs", "--all")
    commit = trees.git(tmp_path / "main", "rev-parse", "HEAD")

    assert read_head(f"{tmp_path}/linked/src") == {"branch": "topic/x", "head": commit}


@pytest.mark.parametrize("operation", ["merge", "rebase", "cherry-pick"])
def test_a_restore_says_how_to_leave_an_operation_that_git_is_still_in(project, operation):
    trees.commit_all(project.root)
    for branch, start in ("theirs", "HEAD"), ("ours", "HEAD~"):
        trees.git(project.root, "switch", "-c", branch, start)
        project.write({"src/app.py": branch})
        trees.commit_all(project.root)
    before = trees.git(project.root, "status")
    project.ddl("shell", "--", f"git -c user.name=a -c user.email=a {operation} theirs", code=1)
    midway = project.save()

    assert "still in" not in project.ddl("restore", midway).stdout
    output = project.ddl("undo").stdout

    assert f"Git is still in a {operation}" in output
    follow(project, output, "keeping these files: ")
    assert trees.git(project.root, "status") == before


@pytest.mark.parametrize(
    ("top", "command"),
    [
        (".", "rm -vrf .git"),
        ("src", "cd . && rm -Rf s*"),
        ("a/b/c/d", "rm --recursive a"),
        ("src", "find . -name .git -prune -exec rm -rf {} +"),
    ],
)
def test_a_deleted_repository_can_be_brought_back(project, top, command):
    project.write({f"{top}/notes": ""})
    (project.bin / "find").symlink_to(shutil.which("find"))
    trees.commit_all(project.root / top)
    trees.git(project.root / top, "pack-refs", "--all")
    commit = trees.git(project.root / top, "rev-parse", "HEAD")
    project.write({"src/app.py": "two"})
    project.hook("Bash", command="ls")
    project.ddl("shell", "--", command)

    notes = project.ddl("undo").stderr

    assert not (project.root / top / ".git").exists()
    follow(project, notes, "To bring it back: ")
    assert trees.git(project.root / top, "rev-parse", "HEAD") == commit
    assert trees.git(project.root / top, "fsck") == ""
    assert project.text("src/app.py") == "two"


@pytest.mark.parametrize(
    "command", ["rm -rf .git; git init", "rm -rf .git/*", "rm -r .git/objects"]
)
def test_so_can_one_that_was_replaced_or_emptied(project, command):
    trees.commit_all(project.root)
    history = trees.git(project.root, "log")
    project.ddl("shell", "--", command)

    follow(project, project.ddl("undo").stderr, "was replaced. To bring it back: ")

    assert trees.git(project.root, "log") == history


def test_so_can_the_link_of_a_worktree_or_submodule(project):
    trees.commit_all(project.root)
    trees.git(project.root, "worktree", "add", "-b", "topic", "linked")
    project.ddl("shell", "--", "rm -r linked")

    follow(project, project.ddl("undo").stderr, "To bring it back: ")

    assert trees.git(project.root / "linked", "branch", "--show-current") == "topic"


@pytest.mark.parametrize("options", ["-ffd", "-f -d --force"])
def test_so_can_a_nested_one_that_git_clean_removed(project, options):
    trees.commit_all(project.root)
    project.write({"tool/main.py": ""})
    trees.commit_all(project.root / "tool")
    history = trees.git(project.root / "tool", "log")
    project.ddl("shell", "--", f"git clean {options}")

    follow(project, project.ddl("undo").stderr, "To bring it back: ")

    assert trees.git(project.root / "tool", "log") == history


def test_a_restore_names_the_undone_changes_that_git_still_has_staged(project):
    project.write({"gone": "", "mine": "", "unstaged": ""})
    trees.commit_all(project.root)
    project.write({"mine": "staged before"})
    trees.git(project.root, "add", "mine")
    project.ddl("shell", "--", "echo > new; rm gone; git add -A; echo > unstaged; echo > mine")

    assert "`git add` these: gone, new\n" in project.ddl("undo").stderr


def test_removing_a_repository_that_is_too_large_to_copy_is_held(project):
    trees.commit_all(project.root)
    project.configure(max_large_total_mb=0.001)

    assert "history in .git" in project.hook("Bash", command="rm -rf .git", code=2).stderr
    project.hook("Bash", command="rm -rf * .gitignore .git/index.lock")


def test_a_copy_that_was_not_moved_back_expires_with_its_checkpoint(project):
    trees.commit_all(project.root)
    project.ddl("shell", "--", "rm -rf .git")
    project.ddl("undo")
    project.save()
    project.ddl("gc")
    (copy,) = (project.state / "recovered").iterdir()
    project.configure({"max_age_days": 0, "keep_last": 1})

    project.ddl("gc")

    assert not copy.exists()

"""The commit is what was approved, goes where the approval said, and moves nothing else."""

import re

import pytest

from agents.actions.approvals import decide_approval
from agents.actions.control import resume_task, stop_task
from agents.models import Approval, Repository
from tests.support.model_server import call, calls
from tests.support.repositories import add_origin, commit_files, feature_branches, git, trees_on
from tests.support.team import Team, item, one_item, run, two_items, write

pytestmark = pytest.mark.slow


def everything_in(checkout):
    """Every byte of the working tree, the index, HEAD and the stash."""
    files = [path for path in checkout.rglob("*") if path.is_file() and ".git" not in path.parts]
    files += [checkout / ".git" / name for name in ("index", "HEAD", "config", "refs/stash")]
    return {path: path.read_bytes() for path in files}


def hook(git_directory, name, script):
    path = git_directory / "hooks" / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def test_approving_runs_no_agent_and_commits_the_tree_that_was_shown(site):
    site.admin.email = "admin@example.org"
    site.admin.save()
    task = site.submit(one_item())
    approval = site.gate(task)
    calls_before = len(site.requests())
    assert feature_branches(site.repository) == []

    decide_approval(site.admin, approval.pk, approved=True)
    task = site.work(task, until="document")

    assert len(site.requests()) == calls_before
    assert re.fullmatch(r"feature/\d{4}-\d\d-\d\d-add-subtract-and-multiply", task.branch)
    assert git(
        site.repository, "log", "-1", "--format=%T%n%P%n%an <%ae>%n%cn%n%B", task.branch
    ) == (
        f"{approval.tree}\n{git(site.repository, 'rev-parse', 'main')}\n"
        "admin <admin@example.org>\nDaedalus\nfeat: add subtract\n\n"
        f"Daedalus-Task: {task.pk}\nApproved-by: admin\nDaedalus-Approval: {approval.digest}"
    )
    assert git(site.repository, "fsck", "--strict", "--no-dangling") == ""


def test_the_users_checkout_is_as_it_was_and_its_work_is_in_no_commit(site):
    checkout = site.repository
    (checkout / "calc.py").write_text("stashed")
    git(checkout, "stash")
    (checkout / "staged.py").write_text("staged")
    git(checkout, "add", "staged.py")
    (checkout / "README.md").write_text("unstaged")
    (checkout / "untracked.py").write_text("untracked")
    before = everything_in(checkout)

    task = site.approve_all(site.submit(one_item()))

    assert everything_in(checkout) == before
    assert git(checkout, "diff", "--name-only", "main", task.branch) == "subtract.py"
    assert "The checkout has uncommitted changes" in site.timeline(task)


def test_none_of_the_targets_hooks_or_filters_run(site, tmp_path):
    commit_files(site.repository, {".gitattributes": "* filter=noisy\n"})
    add_origin(site.repository)
    ran = tmp_path / "ran"
    git(site.repository, "config", "filter.noisy.clean", f"touch {ran}; cat")
    git(site.repository, "config", "filter.noisy.required", "true")
    (site.repository / "calc.py").touch()
    for name in ("pre-commit", "pre-push", "reference-transaction", "post-update"):
        hook(site.repository / ".git", name, f"touch {ran}")

    assert site.approve_all(site.submit(one_item())).phase == "complete"
    assert not ran.exists()


def test_the_coders_own_commits_never_reach_the_branch(site):
    attempt = calls(
        write("a.py", "a = 1\n"),
        call("git", args=["add", "a.py"]),
        call("git", args=["commit", "-m", "past the gate"]),
        write("b.py", "b = 1\n"),
        call("git", args=["push", "origin"]),
    )
    task = site.submit(Team([item("Add two", attempt), item("Look", run("git log --format=%s"))]))
    assert site.gate(task).files == ["a.py", "b.py"]
    assert "Daedalus itself commits and pushes" in site.requests("coder")[1].text

    task = site.approve_all(task)
    assert git(site.repository, "log", "--format=%s", task.branch) == "feat: add two\nAdd files"
    assert "feat: add two\nAdd files" in site.requests("coder")[-1].text


def test_a_branch_name_taken_here_at_origin_or_by_another_task_gets_a_suffix(site):
    origin = add_origin(site.repository)
    stem = site.gate(site.submit(one_item())).branch
    git(site.repository, "branch", f"{stem}-2")
    git(origin, "branch", f"{stem}-3", "main")

    assert site.gate(site.submit()).branch == f"{stem}-4"


def test_a_branch_that_someone_takes_before_the_commit_needs_a_new_approval(site, at_gate):
    task = at_gate
    first = site.gate(task)
    git(site.repository, "branch", first.branch)
    site.decide(task)

    second = site.gate(task)
    assert (second.branch, second.tree) == (f"{first.branch}-2", first.tree)
    assert trees_on(site.repository, first.branch) == []


def test_a_checked_out_branch_is_not_moved_under_the_user(site):
    task = site.decide(site.submit(two_items()))
    git(site.repository, "switch", task.branch)
    task = site.decide(task)

    assert task.phase == "failed"
    assert "switch to another branch" in task.error
    assert git(site.repository, "status", "--porcelain") == ""
    git(site.repository, "switch", "main")
    resume_task(site.admin, task.pk)
    assert len(trees_on(site.repository, site.work(task).branch)) == 2


def test_a_refused_push_keeps_the_commit_and_can_be_retried(site):
    origin = add_origin(site.repository)
    refusal = hook(origin, "pre-receive", "echo closed for the day >&2; exit 1")
    task = site.decide(site.submit(one_item()))

    assert task.phase == "failed"
    assert "closed for the day" in task.error
    commit = git(site.repository, "rev-parse", task.branch)
    refusal.unlink()
    resume_task(site.admin, task.pk)

    assert site.work(task).phase == "complete"
    assert git(origin, "rev-parse", task.branch) == commit
    assert task.approvals.count() == 1


def test_a_push_never_overwrites_a_branch_that_someone_has_rewritten(site):
    origin = add_origin(site.repository)
    task = site.decide(site.submit(two_items()))
    theirs = git(origin, "commit-tree", "main^{tree}", "-p", "main", "-m", "Theirs")
    git(origin, "update-ref", f"refs/heads/{task.branch}", theirs)

    asking = site.decide(task)
    assert (asking.phase, asking.error) == ("waiting_for_input", "")
    assert f"Someone else has pushed to {task.branch}" in asking.question
    resume_task(site.admin, task.pk)

    assert site.work(task).branch == f"{task.branch}-2"
    assert len(trees_on(origin, f"{task.branch}-2")) == 2
    assert git(origin, "rev-parse", task.branch) == theirs


def test_an_origin_other_than_the_approved_one_needs_a_persons_word(site, tmp_path):
    add_origin(site.repository)
    task = site.submit(one_item())
    site.gate(task)
    other = tmp_path / "other.git"
    git(tmp_path, "init", "--bare", other)
    git(site.repository, "remote", "set-url", "origin", other)

    assert f"Origin is now {other}" in site.decide(task).question
    assert feature_branches(other) == []
    resume_task(site.admin, task.pk)
    assert site.work(task).answer.endswith(f"pushed to {other}.")
    assert len(feature_branches(other)) == 1


def test_a_repository_can_switch_pushing_off(site):
    origin = add_origin(site.repository)
    task = site.submit(one_item())
    Repository.objects.update(push=False)

    assert site.gate(task).destination.endswith("Nothing is pushed.")
    assert site.approve_all(task).phase == "complete"
    assert feature_branches(origin) == []


def test_an_origin_added_after_the_approval_was_shown_gets_nothing(site, at_gate):
    task = at_gate
    site.gate(task)
    origin = add_origin(site.repository)

    assert site.approve_all(task).phase == "complete"
    assert feature_branches(origin) == []


def test_credentials_in_the_origins_url_are_not_shown(site):
    git(site.repository, "remote", "add", "origin", "http://me:hunter2@127.0.0.1:1/calc.git")
    task = site.submit(one_item())

    assert site.gate(task).push_url == "http://127.0.0.1:1/calc.git"
    assert site.decide(task).phase == "failed"
    assert "hunter2" not in site.timeline(task)


def test_rejecting_stops_the_task_and_resuming_asks_again(site, at_gate):
    task = site.decide(at_gate, approved=False)
    calls_before = len(site.requests())
    assert task.phase == "stopped"

    resume_task(site.admin, task.pk)
    assert site.gate(task).files == ["subtract.py"]
    assert len(site.requests()) == calls_before
    assert feature_branches(site.repository) == []


def test_requested_changes_are_reviewed_and_tested_again(site):
    team = Team([item("Write a", write("a.py", "a = 1\n"), write("a.py", "a = 2\n"))])
    task = site.decide(site.submit(team), approved=False, rework=True, comment="Make it 2.")

    approval = site.gate(task)
    assert "Make it 2." in site.requests("coder")[-1].text
    assert "Make it 2." in site.requests("peer_reviewer")[-1].text
    assert "+a = 2" in approval.diff
    assert [(check.kind, check.tree) for check in approval.evidence] == [
        (kind, approval.tree)
        for kind in ("peer_review", "planner_review", "test", "proof", "tester_review")
    ]


def test_a_stop_between_approval_and_commit_holds_the_commit_back(site, at_gate):
    task = at_gate
    decide_approval(site.admin, site.gate(task).pk, approved=True)
    stop_task(site.admin, task.pk)

    assert site.work(task).phase == "stopped"
    assert feature_branches(site.repository) == []
    resume_task(site.admin, task.pk)
    assert site.work(task).phase == "complete"


@pytest.mark.parametrize("field", ["message", "branch"])
def test_an_approval_that_was_altered_in_the_database_commits_nothing(site, at_gate, field):
    task = at_gate
    site.gate(task)
    Approval.objects.update(**{field: "feature/altered"})

    assert site.decide(task).phase == "waiting_for_approval"
    assert feature_branches(site.repository) == []


def test_the_gate_names_large_diffs_deletions_and_ci_files(site):
    attempt = calls(
        write("big.txt", "line\n" * 400),
        call("delete_file", path="README.md"),
        write(".github/workflows/test.yml", "on: push\n"),
    )
    approval = site.gate(site.submit(Team([item("Rearrange", attempt)])))

    assert {trigger["type"]: trigger["reason"] for trigger in approval.triggers[1:]} == {
        "large_diff": "Changes 402 lines, which is over 400.",
        "file_deletion": "Deletes README.md.",
        "ci_change": "Changes CI in .github/workflows/test.yml.",
    }


def test_the_lock_of_a_git_that_was_killed_while_moving_our_branch_is_cleared(site, at_gate):
    task = at_gate
    lock = site.repository / ".git/refs/heads" / f"{site.gate(task).branch}.lock"
    lock.parent.mkdir()
    lock.touch()

    assert site.decide(task).phase == "complete"


def test_the_gate_names_the_checkouts_own_commits_that_its_push_would_publish(site):
    add_origin(site.repository)
    commit_files(site.repository, {"draft.txt": "not for others yet"})
    task = site.submit(two_items())

    assert "unpushed commits (1)" in str(site.gate(task).triggers)
    assert "unpushed" not in str(site.gate(site.decide(task)).triggers)

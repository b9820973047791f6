"""A checkout that lacks part of its history or of its files works like any other."""

import pytest

from agents.actions.control import resume_task
from agents.adapters.workspace.clone import PrivateClone
from agents.adapters.workspace.target import Target
from agents.queries.verification import verify_revision
from tests.support.repositories import add_origin, commit_files, git, remove_python
from tests.support.team import Team, item, run


def clone_with(site, tmp_path, options):
    remove_python(site.repository)
    for text in ("old\n", "new\n"):
        commit_files(site.repository, {"far/away/a.txt": text * 100})
    origin = add_origin(site.repository)
    git(origin, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "--branch=main", *options.split(), origin.as_uri(), "partial")
    site.environment["TARGET_REPO_PATH"] = str(tmp_path / "partial")
    return origin, tmp_path / "partial"


def two_changes():
    first = item("Add", run("echo more >> far/away/a.txt"), verify="grep new far/away/a.txt")
    return Team([first, item("Add again", run("git log -p > /dev/null && echo b > b.txt"))])


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    ["--filter=blob:none", "--filter=tree:0 --sparse", "--filter=blob:none --sparse --depth=1"],
)
def test_a_task_goes_through_to_the_push(site, tmp_path, options):
    origin, checkout = clone_with(site, tmp_path, options)
    for _ in range(2):  # The second starts from a newer commit.
        task = site.approve_all(site.submit(two_changes()))

        assert git(origin, "diff", "--name-only", "main", task.branch) == "b.txt\nfar/away/a.txt"
        _, verdicts = verify_revision(f"main..{task.branch}", str(checkout))
        assert [list(verdict.objections) for verdict in verdicts] == [[], []]
        commit_files(site.repository, {"far/other.txt": task.branch})
        git(site.repository, "push", "origin", "main")
        git(checkout, "pull")
    git(origin, "fsck")
    git(checkout, "fsck")
    assert (checkout / "far").exists() != ("--sparse" in options)


@pytest.mark.parametrize("kind", ["blob:none", "tree:0"])
def test_a_later_base_keeps_its_line_to_an_earlier_one(site, tmp_path, kind):
    _, checkout = clone_with(site, tmp_path, f"--filter={kind} --sparse")
    clone, theirs = PrivateClone(tmp_path / "store"), site.repository
    first = clone.take_head(Target(checkout))
    git(theirs, "checkout", "-b", "older", "main~2")
    commit_files(theirs, {"far/side.txt": "side\n"})
    git(theirs, "checkout", "main")
    commit_files(theirs, {"far/away/a.txt": "newer\n"})
    git(theirs, "merge", "older")
    git(theirs, "push", "origin", "main")
    git(checkout, "pull")

    assert clone.text("merge-base", first, clone.take_head(Target(checkout))) == first
    assert clone.take_head(Target(checkout), "main") == git(theirs, "rev-parse", "main")
    git(clone.history, "fsck")


def test_files_that_cannot_be_fetched_are_named(site, tmp_path):
    origin, _ = clone_with(site, tmp_path, "--filter=blob:none --sparse")
    away = origin.rename(tmp_path / "away")
    task = site.start(two_changes())
    assert "is a partial clone, and the files of commit" in task.error

    away.rename(origin)
    assert site.gate(resume_task(site.admin, task.pk))

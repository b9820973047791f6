import shutil

import pytest

from agents.actions.control import resume_task, send_message
from agents.actions.new_tasks import create_task
from agents.actions.registry import register_target, sync_registry
from agents.actions.time_travel import rewind_task
from agents.flow.table import Intent
from agents.models import Repository
from agents.queries.verification import verify_revision
from tests.support.git_http import GitServer, publish
from tests.support.repositories import add_origin, commit_files, feature_branches, git
from tests.support.team import one_item

pytestmark = pytest.mark.slow

TOKEN = "the-forges-own-token"


@pytest.fixture
def file(site, tmp_path):
    site.environment["REPOS_YAML_PATH"] = str(tmp_path / "repos.yaml")
    return tmp_path / "repos.yaml"


def push_as_someone_else(bare, branch, parent, message="Theirs"):
    theirs = git(bare, "commit-tree", f"{parent}^{{tree}}", "-p", parent, "-m", message)
    git(bare, "update-ref", f"refs/heads/{branch}", theirs)
    return theirs


def follow_up(site, repository, branch):
    site.model.script = one_item()
    return create_task(site.admin, repository, "Add subtract", Intent.CODE, continues_branch=branch)


def test_a_listed_repository_is_cloned_and_pushed_to_over_http(site, file, tmp_path, settings):
    commit_files(site.repository, {".gitattributes": "*.psd filter=crypt\n"})
    with GitServer(tmp_path / "forge", TOKEN) as forge:
        bare = publish(site.repository, forge.root, "acme/api")
        develop = push_as_someone_else(bare, "develop", "main")
        listed = f"repos:\n- name: my-api\n  url: {forge.url}/acme/api.git\n"
        file.write_text(f"{listed}  default_branch: develop\n")
        site.environment |= {"GITHUB_API_URL": forge.url, "GITHUB_TOKEN": TOKEN}
        task = site.submit(one_item(), "Add subtract in my-api")
        assert not forge.passwords

        site.work(task, until="plan")
        assert "filters are not applied (crypt)" in site.timeline(task)
        site.gate(task)
        shutil.rmtree(settings.DAEDALUS_WORKSPACE_DIR / "clones")
        file.write_text("repos: {")
        assert "my-api is not a repository" in site.decide(task).error
        assert not feature_branches(bare)

        file.write_text(f"{listed}  default_branch: develop\n")
        task = site.approve_all(resume_task(site.admin, task.pk))
        assert task.is_ready_for_pr
        assert git(bare, "rev-parse", f"{task.branch}^") == develop
        for named in ("my-api", f"{forge.url}/ACME/api"):
            _, [verdict] = verify_revision(f"develop..{task.branch}", named)
            assert not verdict.objections
    assert TOKEN not in site.timeline(task) + str(site.model.requests)


def test_a_follow_up_commits_on_its_branch_and_asks_if_that_is_rewritten(site, file, tmp_path):
    bare = publish(site.repository, tmp_path, "api")
    file.write_text("repos:\n- url: api.git\n")
    first = push_as_someone_else(bare, "feature/x", "main")
    sync_registry()
    task = follow_up(site, Repository.objects.get(name="api"), "feature/x")

    assert (site.gate(task).branch, site.gate(task).parent) == ("feature/x", first)
    theirs = push_as_someone_else(bare, "feature/x", "main", "Rewritten")
    task = site.decide(task)
    assert (task.phase, task.branch) == ("waiting_for_input", "feature/x")
    task = site.work(send_message(site.admin, task.pk, "No, thanks"))
    assert (task.phase, feature_branches(bare)) == ("waiting_for_input", ["feature/x"])
    task = site.approve_all(send_message(site.admin, task.pk, "Yes"))

    assert task.is_ready_for_pr
    assert git(bare, "rev-parse", "feature/x", f"{task.branch}^").split() == [theirs, first]
    assert site.roles_called().count("documenter") == 1
    assert "No, thanks" not in str(site.model.requests)

    file.write_text("repos:\n- url: api.git\n- url: copy.git\n")
    copy = publish(bare, tmp_path, "copy")
    sync_registry()
    for named in ("copy", str(copy)):
        _, [verdict] = verify_revision(task.branch, named)
        assert verdict.objections == ["it was approved for the repository api"]


def test_a_follow_up_in_a_checkout_starts_at_origin_and_a_rewind_overwrites_nothing(site):
    origin = add_origin(site.repository)
    git(site.repository, "branch", "feature/x")
    theirs = push_as_someone_else(origin, "feature/x", "main")
    task = site.approve_all(follow_up(site, register_target(), "feature/x"))

    assert task.branch == "feature/x"
    assert git(origin, "rev-parse", "feature/x^") == theirs
    pushed = git(origin, "rev-parse", "feature/x")
    rewind_task(site.admin, task.pk, site.checkpoint(task, "At the start").pk)
    assert site.gate(task).branch != "feature/x"
    assert git(origin, "rev-parse", "feature/x") == pushed

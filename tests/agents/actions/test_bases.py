import subprocess

import pytest

from agents.actions.bases import update_from_base
from agents.actions.control import send_message
from agents.models import Repository, Task
from agents.queries.status import task_status
from agents.refusals import Refusal
from tests.support.client import on_the_server
from tests.support.git_http import GitServer, publish
from tests.support.repositories import add_origin, commit_files, git
from tests.support.team import MULTIPLY, Team, item, one_item, write

pytestmark = pytest.mark.slow


@pytest.fixture
def release(site):
    """A commit that only the branch release/1.2 and the tag v1.2 hold."""
    git(site.repository, "switch", "--quiet", "--create", "release/1.2")
    commit = commit_files(site.repository, {"NEWS": "1.2\n"})
    git(site.repository, "tag", "--annotate", "--message", "1.2", "v1.2")
    git(site.repository, "switch", "--quiet", "main")
    return commit


@pytest.fixture
def by_url(site, release, tmp_path):
    with GitServer(tmp_path / "forge", "a-token-for-tests") as forge:
        git(publish(site.repository, forge.root, "acme/api"), "fetch", site.repository, "*:*")
        site.environment |= {"GITHUB_API_URL": forge.url, "GITHUB_TOKEN": "a-token-for-tests"}
        yield Repository.objects.create(name="api", url=f"{forge.url}/acme/api.git", push=False)


def run_command(task, folder):
    assert task.is_ready_for_pr, (task.phase, task.error, task.question)
    status = task_status(task)
    assert status["answer"].endswith(f"run:\n{status['result']['command']}")
    subprocess.run(status["result"]["command"], shell=True, cwd=folder, check=True)


@pytest.mark.parametrize("repo", ["", "api"])
def test_a_base_is_a_branch_a_tag_or_a_commit(site, release, by_url, repo):
    for base, branch in (("release/1.2", "release/1.2"), ("v1.2", "main"), (release[:8], "main")):
        task = site.work(site.submit(one_item(), repo=repo, base=base), until="plan")
        assert (task.base_commit, task.base_branch) == (release, branch), task.error
        task.steps.update(state="cancelled")
    with pytest.raises(Refusal, match=r"'relase/1\.2'\. Did you mean release/1\.2"):
        site.submit(repo=repo, base="relase/1.2")
    assert Task.objects.count() == 3


@pytest.mark.parametrize("is_allowed", [True, False])
def test_a_base_with_rules_of_its_own_needs_a_set_up_approval(site, release, client, is_allowed):
    git(site.repository, "switch", "--quiet", "release/1.2")
    commit_files(site.repository, {".daedalus.yml": "lint: echo their own\n"})
    git(site.repository, "switch", "--quiet", "main")
    task = site.submit(one_item(), base="release/1.2")

    asked = site.gate(task)
    assert (asked.type, asked.files) == ("setup", [".daedalus.yml"])
    assert not task.command_runs.exists()
    client.force_login(site.admin)
    assert "echo their own" in client.get(f"/tasks/{task.pk}/").text
    task = site.decide(task, approved=is_allowed, rework=not is_allowed, comment="So be it.")

    if is_allowed:
        assert site.gate(task).checks.get(kind="lint").command == "echo their own"
    else:
        assert "another base" in task.error and not task.command_runs.exists()


@pytest.mark.parametrize("is_allowed", [True, False])
def test_so_does_an_update_that_brings_such_rules(site, release, is_allowed):
    task = site.start(one_item(), base="release/1.2")
    git(site.repository, "switch", "--quiet", "release/1.2")
    commit_files(site.repository, {".gitattributes": "*.png binary\n"})
    git(site.repository, "switch", "--quiet", "main")

    asked = site.gate(update_from_base(site.admin, task.pk))
    assert (asked.type, asked.files) == ("setup", [".gitattributes"])
    task = site.decide(task, approved=is_allowed, rework=not is_allowed, comment="So be it.")

    assert site.approve_all(task).is_ready_for_pr
    assert task.approvals.exclude(merged="").exists() == is_allowed


@pytest.mark.parametrize("base", ["--all", "main~1", "a\0b", "\ud800", "x" * 201, "0" * 40, "HEAD"])
def test_an_odd_base_creates_nothing(site, base):
    with pytest.raises(Refusal):
        site.submit(base=base)
    assert not Task.objects.exists()


def test_the_text_names_a_base_only_if_it_is_meant(site, release):
    assert site.submit(text="In branch release/1.2: add subtract").base == "release/1.2"
    assert site.submit(text="Fix the crash on branch deletion").base == ""
    assert site.submit(text="Fix it on branch release/1.2", base="main").base == "main"
    with pytest.raises(Refusal, match="Did you mean"):
        site.submit(text="Fix it. Start from branch release.")


def test_a_branch_that_only_origin_has_is_built_on_and_never_written_to(site, release, tmp_path):
    origin = add_origin(site.repository)
    git(origin, "fetch", site.repository, "release/1.2:theirs")
    site.submit(text="status")
    Repository.objects.update(push=True)
    task = site.submit(one_item(), base="theirs")
    assert "unpushed" not in str(site.gate(task).triggers)
    task = site.approve_all(task)
    assert git(origin, "rev-parse", f"{task.branch}^", "theirs").split() == [release] * 2
    git(tmp_path, "clone", "--quiet", "--branch=main", origin, "mine")
    run_command(task, tmp_path / "mine")
    assert (tmp_path / "mine" / "subtract.py").exists()


def test_a_branch_that_is_not_pushed_is_followed_up_and_fetched(site, by_url, tmp_path):
    git(tmp_path, "clone", "--quiet", site.repository, "mine")
    task = site.approve_all(site.submit(one_item(), repo="api"))
    run_command(task, tmp_path / "mine")
    site.model.script = Team([item("Add multiply", write("multiply.py", MULTIPLY))])
    run_command(site.approve_all(send_message(site.admin, task.pk, "More")), tmp_path / "mine")
    assert git(tmp_path / "mine", "branch", "--show-current") == task.branch
    assert (tmp_path / "mine" / "multiply.py").exists()


def test_the_home_page_offers_bases_and_keeps_a_refused_one(site, release, client):
    client.force_login(site.admin)
    offered = client.get("/tasks/bases/").text
    assert '"release/1.2">branch' in offered and '"v1.2">tag' in offered
    form = {"text": "Add subtract", "base": "v1.3", "back": "/"}
    refused = client.post("/tasks/new/", form, follow=True).text
    assert "Did you mean v1.2?" in refused and 'value="v1.3"' in refused
    started = client.post("/tasks/new/", form | {"base": "v1.2"}, follow=True)
    assert "from <code>v1.2</code>" in started.text


def test_the_api_takes_a_base_and_names_an_unknown_field(site, release, client):
    def post(path, **body):
        return client.post(path, body, "application/json")

    client.force_login(site.admin)
    assert post("/api/task", task="Add subtract", base="v1.2").json()["base"] == "v1.2"
    task = f"/api/v1/tasks/{Task.objects.get().pk}"
    for refused in (
        post("/api/task", task="Add subtract", branch="v1.2"),
        post("/api/approve", approved=True, branch=""),
        post(f"{task}/message/", text="More", branch=None),
        client.post("/api/task", {"task": "Add subtract", "branch": "v1.2"}),
    ):
        assert refused.status_code == 400 and "'branch' is no field" in refused.json()["detail"]
    assert Task.objects.count() == 1 and client.get("/api/status?_=1").status_code == 200


def test_the_command_line_takes_a_base_and_a_folder_is_quoted(site, release, tmp_path):
    folder = site.repository.rename(tmp_path / "it's $HOME")
    site.model.script = one_item()
    done = on_the_server("task", "Add subtract", "--repo", folder, "--base", "v1.2")
    assert "It starts from v1.2." in done.stdout
    run_command(site.approve_all(Task.objects.get()), tmp_path)
    assert (folder / "subtract.py").exists() and (folder / "NEWS").exists()

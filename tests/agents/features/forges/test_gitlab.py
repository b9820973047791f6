"""Where GitLab differs from GitHub: comments need a token, and git is redirected."""

import pytest

from agents.features.forges.clients.base import ForgeFault
from agents.features.forges.clients.registry import connected
from agents.features.forges.queries.hosts import configured_hosts
from agents.flow.table import StepName
from agents.models import Repository
from agents.queries.targets import target_for
from research.suites.sources import history_with
from tests.support.forge_servers import PROJECT, GitLabServer
from tests.support.repositories import commit_files, git
from tests.support.team import one_item

pytestmark = pytest.mark.parametrize("forge", [GitLabServer], indirect=True)


def test_with_no_token_a_public_issue_is_read_without_its_comments(site, forge):
    forge.is_public, forge.issue["comments"] = True, ["Mind the sign."]
    site.environment["GITLAB_URL"] = forge.url
    forge.settings.clear()
    forge.settings |= site.environment

    task = site.work(site.submit(one_item(), "Fix issue #42", repo="calc"), until=StepName.CODE)

    assert "> Subtraction is missing" in site.requests("planner")[0].text
    assert "only to a token: set GITLAB_TOKEN" in site.timeline(task)
    assert forge.tokens and not any(forge.tokens)


def test_a_missing_token_and_a_wrong_one_are_told_apart(forge):
    forge.is_public = True
    for token, words in (
        ("", "asks for a token: set GITLAB_TOKEN in Settings"),
        ("expired", "does not accept GITLAB_TOKEN: replace it in Settings"),
    ):
        forge.settings["GITLAB_TOKEN"] = token
        with (
            connected(configured_hosts()["gitlab"]) as client,
            pytest.raises(ForgeFault, match=words),
        ):
            client.create_pull_request(PROJECT, "feature", "main", "A title", "")


@pytest.mark.parametrize(
    ("ending", "push_ending"), [("", None), ("/", None), (".git", None), ("", ".git")]
)
def test_a_checkout_pushes_with_the_token_however_its_origin_ends(
    forge, repository, ending, push_ending
):
    git(repository, "remote", "add", "origin", forge.project_url + ending)
    if push_ending is not None:
        git(repository, "remote", "set-url", "--push", "origin", forge.project_url + push_ending)
    commit_files(repository, {"new.txt": "new\n"})
    commit = git(repository, "rev-parse", "HEAD")
    target = target_for(Repository.objects.create(name="local", path=str(repository)))

    target.push(commit, "feature/x")

    assert forge.tip("feature/x") == commit


def test_a_repository_and_a_suite_read_a_url_that_lacks_dot_git(forge, tmp_path):
    assert target_for(forge.repository).head() == forge.tip("main")
    with history_with(forge.project_url, "main", tmp_path / "cache") as (_, commit):
        assert commit == forge.tip("main")

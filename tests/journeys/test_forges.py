"""From a labelled issue to an opened pull request on both forges, on real processes."""

import httpx
import pytest

from tests.support.forge_servers import GitHubServer, GitLabServer
from tests.support.repositories import trees_on
from tests.support.team import one_item
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow


def test_a_labelled_issue_ends_in_one_pull_request_on_each_forge(
    server, model, repository, tmp_path
):
    model.script = one_item()
    with GitHubServer(tmp_path, repository) as github, GitLabServer(tmp_path, repository) as gitlab:
        server.environment |= github.environment() | gitlab.environment() | {"LOG_LEVEL": "DEBUG"}
        (server.directory / "repos.yaml").write_text(
            "repos:\n"
            + "".join(f"- {{name: {f.kind}, url: '{f.project_url}'}}\n" for f in (github, gitlab))
        )
        api = server.add_user()
        server.start()
        gitlab.loses_reply = True
        for forge in (github, gitlab):
            api.post("/api/v1/forges/accounts/", forge=forge.kind, login="reviewer", user="admin")
            for body, headers in (forge.labelled(), forge.labelled()):
                address = f"{server.url}/api/v1/webhooks/{forge.kind}/"
                httpx.post(address, content=body, headers=headers, timeout=60).raise_for_status()
        for forge in (github, gitlab):
            _approve_and_propose(api, forge)
        assert any("> Subtraction is missing" in request.text for request in model.requests)
        assert server.stop() == 0
    logs = server.output + (server.home / "daedalus.log").read_text()
    assert not any(text in logs for text in (github.token, gitlab.token, "Traceback"))


def _approve_and_propose(api, forge):
    [found] = wait_until(lambda: api.get("/api/v1/tasks/", repo=forge.kind)["results"], "a task")
    task = found["id"]
    [approval], status = api.approve_all(task)
    for _ in range(2):
        api.post(f"/api/v1/tasks/{task}/pull-request/")
    url = wait_until(lambda: api.status(task)["pull_request"]["url"], "its link", every=0.25)

    [pull] = forge.pulls
    assert url.startswith(forge.project_url) and url in api.logs(task)[-1]["message"]
    assert (pull["branch"], pull["base"]) == (status["branch"], "main")
    assert trees_on(forge.bare, pull["branch"]) == [approval["tree"]]
    assert all(text in pull["body"] for text in ("Closes #42", "Add subtract", "Tests: Passed"))

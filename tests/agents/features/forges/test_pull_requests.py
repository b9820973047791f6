import time

import pytest
from django.utils import timezone

from agents.adapters.workspace.clone import PrivateClone
from agents.features.forges.actions.pull_requests import open_pull_request, queue_evidence
from agents.features.forges.jobs.open_pull_request import open_or_update
from agents.features.forges.models import PullRequest
from agents.features.forges.queries.pull_requests import title_and_body
from agents.models import Marking, Repository, Task
from agents.queries.targets import target_for
from tests.support.forge_servers import PROJECT, GitHubServer
from tests.support.ready_tasks import BRANCH, commit_on, make_ready
from tests.support.repositories import git

on_one_forge = pytest.mark.parametrize("forge", [GitHubServer], indirect=True)


def another(task, **fields):
    own = {"repository": task.repository, "submitter": task.submitter, "stored_cursor": {}}
    return Task.objects.create(text="Go on", **own, **fields)


@pytest.mark.parametrize("is_plain", [False, True])
def test_a_lost_reply_and_a_second_click_open_no_second_pull_request(
    forge, ready, client, is_plain
):
    forge.loses_reply, forge.is_plain = True, is_plain
    client.force_login(forge.admin)
    assert "Open pull request" in client.get(ready.get_absolute_url()).text
    for state in ("pending", "opened", "opened"):
        client.post(f"/tasks/{ready.pk}/pull-request/")
        forge.later()
        assert PullRequest.objects.get().state == state
    assert [pull["base"] for pull in forge.pulls] == ["main"]
    assert PullRequest.objects.get().url in client.get(ready.get_absolute_url()).text


def test_a_rate_limit_is_waited_out(forge, ready):
    forge.limited_until = time.time() + 900
    assert 800 < (forge.propose(ready).due - timezone.now()).total_seconds() < 1000
    forge.limited_until = 0
    forge.later()
    assert len(forge.pulls) == 1


@on_one_forge
def test_a_worker_whose_job_another_has_taken_creates_nothing(forge, ready):
    slow = open_pull_request(forge.admin, ready.pk)
    assert PullRequest.objects.get().claim()
    open_or_update(slow)
    assert not forge.pulls


@on_one_forge
def test_a_person_s_commits_are_listed_as_theirs_and_a_rewritten_branch_is_refused(forge, ready):
    approved, target = forge.tip(BRANCH), target_for(ready.repository)
    target.path.rmdir()
    PrivateClone(ready.repository.store_directory).take_head(target, BRANCH)
    git(forge.bare, "branch", "--force", BRANCH, "main")
    assert "it was rewritten" in forge.propose(ready).problem and not forge.pulls

    on_top = commit_on(forge, BRANCH, approved)
    assert forge.propose(ready).state == "opened"
    moved = make_ready(another(ready, continues_branch=BRANCH), forge, "feature/new", after=BRANCH)
    assert forge.propose(moved).state == "opened"

    for task, head in ((ready, on_top), (moved, moved.cursor.parent)):
        _, body = title_and_body(task, head)
        assert f"- {on_top[:12]} by Owner: {BRANCH}" in body
        assert f"### {approved[:12]}" in body
    assert all(f"{on_top[:12]} by Owner" in str(pull) for pull in forge.pulls)


@on_one_forge
def test_a_checkout_s_own_unpushed_commits_are_not_proposed(forge, ready, repository):
    git(repository, "remote", "add", "origin", forge.project_url)
    git(repository, "commit", "--allow-empty", "-m", "Not pushed")
    git(repository, "push", forge.bare, "HEAD:refs/heads/carrier")
    Repository.objects.update(url="", path=repository)
    task = make_ready(another(ready), forge, "feature/new", after="carrier")
    assert "nobody approved here" in forge.propose(task).problem
    git(repository, "push", forge.bare, "HEAD:main")
    assert forge.propose(task).state == "opened"


@on_one_forge
def test_nothing_is_sent_for_a_repository_that_was_taken_off_the_list(forge, ready):
    open_pull_request(forge.admin, ready.pk)
    Repository.objects.update(is_added=False)
    forge.later()
    assert "not a repository that" in PullRequest.objects.get().problem and not forge.tokens


@on_one_forge
def test_work_on_a_new_branch_names_the_first_pull_request_and_keeps_its_evidence(
    forge, ready, opened, client
):
    client.force_login(forge.admin)
    fork = make_ready(another(ready, forked_from=ready), forge, "feature/fork")
    moved = make_ready(another(ready, continues_branch=BRANCH), forge, "feature/new", after=BRANCH)
    for task in (fork, moved):
        page = client.get(task.get_absolute_url()).text
        assert opened.url in page and "Open another pull request" in page
    forge.propose(moved)
    body = forge.pulls[1]["body"]
    assert body.startswith("Closes #42") and body.count("### ") == 2


def test_a_follow_up_adds_its_evidence_once_and_keeps_what_people_wrote(forge, ready, opened):
    forge.pulls[0]["body"] = "Rewritten by a person."
    queue_evidence(make_ready(another(ready, continues_branch=BRANCH), forge, after=BRANCH))
    forge.failures = [(502, {})]
    forge.later()
    assert PullRequest.objects.get().state == "opened"
    for _ in range(2):  # The second time, as if it had been killed before it took note.
        forge.later()
        body = forge.pulls[0]["body"]
        assert body.startswith("Rewritten by a person.\n\n## Follow-up")
        assert body.count("### ") == body.count(f"### {forge.tip(BRANCH)[:12]}") == 1
        assert PullRequest.objects.get().due is None
        PullRequest.objects.update(head=opened.head, due=timezone.now())


def test_a_bare_address_on_this_machine_may_stand_for_the_public_api(
    forge, ready, monkeypatch, tmp_path
):
    public = f"https://{forge.kind}.com/"
    (tmp_path / "gitconfig").write_text(f'[url "{forge.root}/"]\ninsteadOf = {public}\n')
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    forge.prefix = forge.prefix.removeprefix("/api/v3")
    if forge.kind == "github":
        forge.settings["GITHUB_API_URL"] = forge.url
    Repository.objects.update(url=f"{public}{PROJECT}.git")
    assert forge.propose(ready).state == "opened"
    assert forge.hear(forge.labelled()).task.repository == forge.repository


def test_the_body_gets_the_marks_of_hunks_that_were_pending_when_it_was_opened(forge, ready):
    hunk = {"path": "calc.py", "start": 4, "end": 5, "is_removal": False, "verdict": "pending"}
    ready.approvals.update(marking=ready.markings.create(hunks=[hunk]))
    forge.propose(ready)
    forge.pulls[0]["body"] += "\nA person's note."
    forge.later()
    assert "- Hunks of code: 1 pending.\n" in forge.pulls[0]["body"]

    Marking.objects.update(hunks=[hunk | {"verdict": "unchecked"}], is_done=True)
    forge.later()
    shown = forge.pulls[0]["body"].replace("\N{ZERO WIDTH SPACE}", "")
    assert "- Hunks of code: 1 unchecked. Unchecked: calc.py:4-5.\n" in shown
    assert forge.pulls[0]["body"].endswith("A person's note.")
    assert PullRequest.objects.get().due is None

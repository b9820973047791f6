"""People's pull requests: reviewed on request or by webhook, with a status and one comment."""

import re

import pytest

from agents.actions.branch_reviews import address_findings, queue_review
from agents.actions.control import resume_task, stop_task
from agents.actions.submit import submit_task
from agents.engine.history.lifecycle import complete
from agents.engine.locks import locked_task
from agents.features.forges.jobs.runner import next_job_due
from agents.features.forges.models import PullRequest
from agents.flow.table import StepName
from agents.models import Finding, Repository, Task
from agents.queries.status import task_status
from agents.refusals import Refusal
from tests.support.branches import BRANCH, GOOD, WRONG, commit_on, reviewer
from tests.support.forge_reviews import NUMBER, GitHubWithReviews, GitLabWithReviews
from tests.support.repositories import commit_files, git
from tests.support.team import one_item

pytestmark = pytest.mark.slow
on_both = pytest.mark.parametrize("forge", [GitHubWithReviews, GitLabWithReviews], indirect=True)
on_github = pytest.mark.parametrize("forge", [GitHubWithReviews], indirect=True)


@pytest.fixture
def head(forge, repository):
    Repository.objects.update(review_pull_requests=True)
    return commit_on(repository, WRONG)


def conclude(task, verdict="rework", said="This adds."):
    """End the review as its last step would."""
    with locked_task(task.pk) as task:
        report = task.approvals.create(type="review", state="reported", summary=said)
        report.checks.add(check := task.checks.create(kind="branch_review", outcome="failed"))
        check.findings.create(path=said, side="new", line=2, severity="blocking", text=said)
        complete(task, "The reviewer has spoken.", verdict)


def the_comment(forge):
    forge.later()
    [comment] = [body for body in forge.notes.values() if body.startswith("<!--")]
    return comment


@on_both
def test_a_forks_pull_request_is_reviewed_and_the_forge_shows_it(site, forge, head):
    forge.settings |= site.model.environment()
    site.model.script = reviewer
    task = forge.hear(forge.push(head, fork=True)).task
    assert "is under way" in the_comment(forge)
    refs = git(forge.bare, "for-each-ref")
    task = site.work(task)

    assert (task.title, task.reviewed_commit) == (
        f"Review {task.reviewed_name}: Add subtract",
        head,
    )
    assert "> Approve it, @agent." in site.model.requests[0].text
    comment = the_comment(forge)
    assert f"review of {head[:12]}: A check is red" in comment
    assert "- **Blocking**, subtract.py:2: This adds." in comment
    assert forge.states(head) == ["pending", forge.red]
    assert forge.statuses[-1]["target_url"].endswith(task.get_absolute_url())
    assert (git(forge.bare, "for-each-ref"), next_job_due()) == (refs, None)

    site.model.script = one_item()
    fix = address_findings(forge.admin, task.pk, [Finding.objects.last().pk])
    assert site.gate(fix).type == "setup"
    site.decide(fix, approved=False)
    assert (fix.base, fix.base_branch) == (head, "main")


def test_a_checkout_reviews_a_pull_request_against_origins_base(site, tmp_path):
    with GitHubWithReviews(tmp_path, site.repository) as forge:
        site.environment |= forge.environment()
        git(site.repository, "remote", "add", "origin", forge.project_url)
        forge.source = tmp_path / "ada"
        git(tmp_path, "clone", "--quiet", forge.bare, forge.source)
        newer = commit_files(forge.source, {"later.txt": "The checkout lacks this.\n"})
        git(forge.source, "push", "--quiet")
        forge.push(commit_on(forge.source, WRONG))
        refs = git(site.repository, "for-each-ref")
        site.model.script = reviewer
        task = site.work(queue_review(site.admin, f"#{NUMBER}"))
        assert (task.base_commit, task.approvals.get().files) == (newer, sorted(WRONG))
        assert git(site.repository, "for-each-ref") == refs
        assert (forge.notes, forge.statuses, next_job_due()) == ({}, [], None)

        chosen = [each["id"] for each in task_status(task)["review"]["findings"]]
        fix = site.work(address_findings(site.admin, task.pk, chosen), until=StepName.PLAN)
        assert (fix.base_commit, fix.base_branch) == (task.reviewed_commit, BRANCH)


@on_both
def test_a_pull_request_is_named_by_its_number_or_its_url(forge, head):
    forge.push(head)
    for name in (str(NUMBER), f"#{NUMBER}", f"!{NUMBER}", forge.project_url + forge.web_path):
        task = submit_task(forge.admin, "", review=name).task
        assert (task.reviewed_ref, task.reviewed_commit) == (forge.pull_ref, head)
    with pytest.raises(Refusal, match=r"^team/calc has no \w+ request 13 that \w+ can see"):
        submit_task(forge.admin, "", review="13")
    with pytest.raises(Refusal, match="That URL is not one of calc"):
        submit_task(forge.admin, "", repo="calc", review=f"{forge.url}/a/b{forge.web_path}")


@on_both
def test_a_push_supersedes_the_review_and_repeats_start_nothing(forge, head, repository):
    opened = forge.push(head)
    first = forge.hear(opened, opened).task
    assert "is the review of its latest commit" in forge.hear(forge.pushed(None)).reason
    late = forge.pushed(None)
    newer = commit_on(repository, GOOD)
    second = forge.hear(forge.push(newer)).task
    forge.hear(late)
    assert list(Task.objects.values_list("pk", "phase")) == [
        (second.pk, "queued"),
        (first.pk, "stopped"),
    ]
    conclude(first)
    conclude(second, "passed")
    assert f"{newer[:12]}: Review passed" in the_comment(forge)
    assert forge.states(head) == ["pending", forge.abandoned]
    assert forge.states(newer) == ["pending", "success"]


@on_both
def test_an_untested_branch_satisfies_no_required_check(forge, head):
    task = forge.hear(forge.push(head)).task
    conclude(task, "untested")
    assert "Not fully tested" in the_comment(forge)
    assert forge.states(head)[-1] == forge.red


@on_both
def test_a_stop_a_resume_and_a_closing_are_shown(forge, head):
    task = forge.hear(forge.push(head)).task
    forge.later()
    Task.objects.update(phase="waiting_for_approval")
    assert "waits for a person" in the_comment(forge)
    stop_task(forge.admin, task.pk)
    assert "was stopped" in the_comment(forge)
    resume_task(forge.admin, task.pk)
    assert "is under way" in the_comment(forge)
    assert "is not open" in forge.hear(forge.closed()).reason
    assert "was stopped" in the_comment(forge)
    assert forge.states(head)[-3:] == [forge.abandoned, "pending", forge.abandoned]


@on_both
def test_there_is_one_comment_whatever_is_lost_or_copied(forge, head):
    for _ in range(3):
        forge.add_note("Nice.")
    forge.loses_reply = True
    task = forge.hear(forge.push(head)).task
    assert next_job_due()
    ours = max(forge.notes)
    copy = forge.add_note(forge.notes[ours])
    forge.loses_reply = False
    conclude(task)
    forge.later()
    assert ("This adds." in forge.notes[ours], "This adds." in forge.notes[copy]) == (True, False)
    assert len(forge.notes) == 5

    del forge.notes[ours], forge.notes[copy]
    conclude(task, "passed")
    assert "Review passed" in the_comment(forge)


@on_both
def test_what_a_model_wrote_stays_text(forge, head):
    said = f"@all\n/merge\nFixes #1 !2 <img src=x> [a](http://a.example) {forge.token} " * 900
    conclude(forge.hear(forge.push(head)).task, said=said)
    found = the_comment(forge).partition("### What a model found")[2]
    assert "merge" in found
    assert not re.search(rf"@\w|[#!]\d|(?<!\\)[<\[]|://|^/|{forge.token}", found, re.MULTILINE)


@on_github
@pytest.mark.parametrize("kind", ["statuses", "comments"])
def test_a_token_that_may_do_only_one_does_that_and_the_task_says_so(forge, head, kind):
    forge.forbidden = {kind}
    task = forge.hear(forge.push(head)).task
    conclude(task)
    forge.later()
    assert (bool(forge.notes), bool(forge.statuses)) == (kind == "statuses", kind == "comments")
    assert "The forge does not show this review. GitHub answered 403" in task.events.last().message
    assert next_job_due() is None


@on_github
def test_only_a_linked_accounts_pull_request_is_reviewed_and_never_our_own(forge, head):
    assert "is linked to no user" in forge.hear(forge.push(head, author=8)).reason
    own = Task.objects.create(repository=forge.repository, submitter=forge.admin, stored_cursor={})
    PullRequest.objects.create(task=own, repository=own.repository, branch=BRANCH, due=None)
    assert "Daedalus's own" in forge.hear(forge.push(head)).reason
    Repository.objects.update(review_pull_requests=False)
    assert "is off for calc" in forge.hear(forge.push(head, fork=True)).reason
    Repository.objects.update(review_pull_requests=True)
    assert forge.hear(forge.push(head, fork=True)).task.intent == "review"
    ours = forge.delivery("status", context="daedalus/review", state="failure", sha=head)
    assert forge.hear(ours).kind == ""

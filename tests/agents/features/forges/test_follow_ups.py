import pytest
from django.contrib.auth.models import User

from agents.features.forges.models import ForgeDelivery
from agents.flow.table import Phase
from agents.models import Repository, Task
from tests.support.forge_servers import GitHubServer, GitLabServer
from tests.support.ready_tasks import BRANCH, commit_on, make_ready
from tests.support.rows import move

on_github = pytest.mark.parametrize("forge", [GitHubServer], indirect=True)
LOG = "collecting\nFAILED test_subtract"


def told(task):
    """Without the last, which says what the pull request is for."""
    deliveries = ForgeDelivery.objects.filter(task=task)
    return [each["text"] for delivery in deliveries for each in delivery.quotations][:-1]


@pytest.mark.parametrize("is_plain", [False, True])
def test_a_review_is_one_follow_up_which_waits_for_its_branch(forge, ready, opened, is_plain):
    forge.is_plain = is_plain
    move(ready, Phase.CODING)
    remarks = [f"Remark {number}" for number in range(5)]
    assert "is on that branch" in forge.hear(*map(forge.commented, remarks)).reason
    move(ready, Phase.COMPLETE)
    forge.later()
    follow_up = Task.objects.exclude(pk=ready.pk).get()
    assert follow_up.continues_branch == BRANCH and "Remark" not in follow_up.text
    assert told(follow_up) == remarks


@on_github
def test_a_late_part_of_a_review_starts_nothing_more(forge, opened):
    first, late = forge.commented("Rename it."), forge.commented("Test it.")
    assert told(forge.hear(first).task) == ["Rename it.", "Test it."]
    assert "has had its follow-up" in forge.hear(late).reason


@on_github
def test_an_approval_starts_nothing_but_a_comment_in_the_conversation_does(forge, opened):
    forge.is_plain = True
    review = {"id": 6, "state": "approved", "body": "Just what was needed."}
    approval = {"action": "submitted", "review": review, "pull_request": {"number": 1}}
    assert "for nothing" in forge.hear(forge.delivery("pull_request_review", **approval)).reason
    for issue, is_heard in (({"number": 1}, False), ({"number": 1, "pull_request": {}}, True)):
        said = {"action": "created", "issue": issue, "comment": {"id": 1, "body": "Rename it."}}
        assert bool(forge.hear(forge.delivery("issue_comment", **said)).task) == is_heard


def test_what_may_not_start_a_follow_up_says_why_and_keeps_no_text(forge, opened):
    def why(text="Rename it.", **options):
        forge.review_comments[:] = ["+1"] * len(forge.review_comments)
        return forge.hear(forge.commented(text, **options)).reason

    assert "asks for nothing" in why("LGTM, thanks! :tada: \N{THUMBS UP SIGN}")
    assert "a fork's branch" in why(fork=True)
    assert "linked to no user" in why("Odd \0 and \ud800", sender=8)
    forge.pulls[0]["open"] = False
    assert "no longer open" in why()
    User.objects.update(is_active=False)
    assert "may not submit" in why()
    Repository.objects.update(is_added=False)
    assert "not a repository here" in why()
    assert Task.objects.count() == 1 and not any(d.quotations for d in ForgeDelivery.objects.all())


def test_only_our_head_s_failed_pipeline_starts_a_follow_up_and_only_three_times(forge, opened):
    assert "not on our" in forge.hear(forge.failed("1" * 40)).reason
    for _ in range(3):
        task = forge.hear(forge.failed(forge.tip(BRANCH))).task
        assert told(task) == [LOG]
        assert "has had its follow-up" in forge.hear(forge.failed(forge.tip(BRANCH), 2)).reason
        make_ready(task, forge, after=BRANCH)
    assert "which is the limit" in forge.hear(forge.failed(forge.tip(BRANCH))).reason
    assert forge.hear(forge.commented("Try another way.")).task


def test_a_failure_needs_no_log_but_a_branch_that_is_still_ours(forge, opened):
    commit_on(forge, BRANCH, opened.head)
    assert "has moved on" in forge.hear(forge.failed(opened.head)).reason
    forge.is_plain = True
    assert told(forge.hear(forge.failed(opened.head, 2)).task) == ["It failed. No log can be read."]


@on_github
def test_all_that_tells_of_one_failing_commit_is_one_follow_up(forge, opened):
    def check(event, number, conclusion="failure"):
        subject = {"id": number, "head_sha": opened.head, "conclusion": conclusion}
        return forge.delivery(event, action="completed", **{event: subject})

    def status(state):
        return forge.delivery("status", sha=opened.head, state=state, description="2 tests fail")

    assert not forge.hear(check("check_run", 2, "success"), status("pending")).task
    heard = forge.hear(check("check_run", 3), check("check_suite", 8), status("error"))
    assert told(heard.task) == [LOG, "E501", "2 tests fail"]
    assert not forge.hear(forge.failed(opened.head)).task and Task.objects.count() == 2


@pytest.mark.parametrize("forge", [GitLabServer], indirect=True)
def test_a_merged_results_pipeline_counts_if_it_merged_our_head(forge, opened):
    forge.merges = {"a" * 40: ["0" * 40, "1" * 40], "b" * 40: ["0" * 40, opened.head]}
    for merge, is_heard in zip(forge.merges, (False, True), strict=True):
        pipeline = {"id": 9, "status": "failed", "sha": merge, "ref": BRANCH}
        delivery = forge.delivery("pipeline", pipeline, merge_request=forge.merge_request())
        assert bool(forge.hear(delivery).task) == is_heard

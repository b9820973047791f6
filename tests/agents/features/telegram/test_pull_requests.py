from datetime import timedelta

import pytest
from django.utils import timezone

from agents.features.forges.jobs.runner import run_due_jobs
from agents.features.forges.models import PullRequest
from agents.flow.cursor import Cursor
from agents.flow.table import Phase, StepName
from agents.models import Event, Membership, Repository, Role, Task
from tests.support.forge_servers import GitHubServer
from tests.support.ready_tasks import BRANCH, make_ready
from tests.support.rows import a_task, move

BUTTON = "Open pull request"


def finished_at(commit):
    return Cursor(StepName.FINISH, parent=commit, branch=BRANCH).dump()


@pytest.fixture
def forge(phones, tmp_path, repository):
    with GitHubServer(tmp_path, repository) as forge:
        phones.environment |= forge.environment()
        yield forge


@pytest.fixture
def ready(phone, forge, settings, tmp_path):
    settings.DAEDALUS_HOME = settings.DAEDALUS_WORKSPACE_DIR = tmp_path / "home"
    task = a_task(phone.user, Phase.COMPLETE)
    Repository.objects.update(url=forge.project_url, path="")
    return make_ready(task, forge)


def after_the_worker(phone):
    PullRequest.objects.exclude(due=None).update(due=timezone.now())
    run_due_jobs()
    return phone.news()


def test_the_button_opens_one_pull_request_and_its_link_follows(phone, forge, ready):
    (offer,) = phone.news()
    data = offer.buttons[BUTTON]
    Event.objects.update(time=timezone.now() - timedelta(days=8))  # However late it is pressed.
    for _ in range(2):
        assert phone.presses(offer, data).startswith("Opening the pull request")
    (opened,) = after_the_worker(phone)
    assert f"{forge.project_url}/pull/1" in opened.text
    assert offer.buttons == opened.buttons == {}
    assert "/pull/1" in phone.presses(offer, data)
    assert after_the_worker(phone) == [] and len(forge.pulls) == 1


def test_each_refusal_is_told_with_the_button_and_of_the_retries_only_the_first(
    phone, forge, ready
):
    (told,) = phone.news()
    for _ in range(2):
        phone.presses(told, BUTTON)
        forge.failures = [(401, {})]
        (told,) = after_the_worker(phone)
        assert "got no pull request" in told.text and "GITHUB_TOKEN" in told.text
    phone.presses(told, BUTTON)
    forge.failures = [(502, {})] * 2
    assert ["keeps trying" in sent.text for sent in after_the_worker(phone)] == [True]
    assert after_the_worker(phone) == []
    assert ["/pull/1" in sent.text for sent in after_the_worker(phone)] == [True]


def test_the_button_is_for_the_commit_that_was_shown_and_for_who_may_direct_it(phone, ready):
    phone.news()
    phone.says("/status")
    offer = phone.last
    Membership.objects.update(role=Role.VIEWER)
    assert "Only its submitter or a maintainer" in phone.presses(offer, BUTTON)
    Membership.objects.update(role=Role.DEVELOPER)
    Task.objects.update(stored_cursor=finished_at("1" * 40))
    assert "stale" in phone.presses(offer, BUTTON)
    Task.objects.update(stored_cursor=ready.stored_cursor)
    move(ready, Phase.CODING)
    assert "stale" in phone.presses(offer, BUTTON)
    assert not PullRequest.objects.exists()


def test_a_pull_request_whose_head_was_not_approved_comes_with_that_warning(phone, forge, ready):
    Task.objects.update(stored_cursor=finished_at("1" * 40))
    forge.create(BRANCH, "main", "Opened by hand", "")
    phone.presses(phone.news()[0], BUTTON)
    assert "not the approved 111111111111" in after_the_worker(phone)[0].text


def test_without_a_token_there_is_no_button(phones, phone, ready):
    del phones.environment["GITHUB_TOKEN"]
    assert [sent.buttons for sent in phone.news()] == [{}]


def test_a_reply_to_the_result_starts_one_follow_up(phone, ready):
    (result,) = phone.news()
    assert "what should change" in phone.says("LGTM", reply_to=result)
    assert "which follows up" in phone.says("Multiply too", reply_to=result)
    assert "Passed on" in phone.says("And divide", reply_to=result)
    follow_up = ready.follow_ups.get()
    assert (follow_up.continues_branch, follow_up.notes.get().text) == (BRANCH, "And divide")

import pytest

from agents.actions.control import resume_task, send_message, stop_task
from agents.actions.questions import answer_question
from agents.actions.time_travel import fork_task, rewind_task
from agents.models import Role, Task
from agents.queries.history import checkpoints_of
from agents.queries.second_person import involvement_in
from agents.queries.status import task_status
from agents.queries.threads import EARLIER_ROOM, earlier_work
from agents.refusals import Conflict, Forbidden
from tests.support.repositories import git
from tests.support.rows import a_user
from tests.support.team import MULTIPLY, Team, item, one_item, write

pytestmark = pytest.mark.slow


@pytest.fixture
def done(site):
    task = site.submit(one_item(), "Add subtract")
    send_message(site.admin, task.pk, "Keep it free of imports")
    task = site.approve_all(task)
    site.model.script = Team([item("Add multiply", write("multiply.py", MULTIPLY))])
    return task


def test_a_message_starts_a_follow_up_which_knows_what_was_done(site, done, client):
    client.force_login(site.admin)
    sent = client.post(f"/api/v1/tasks/{done.pk}/message/", {"text": "Multiply too"})
    follow_up = Task.objects.get(pk=sent.json()["task_id"])
    assert send_message(site.admin, done.pk, "Name it well") == follow_up != done
    follow_up = site.approve_all(follow_up)
    assert follow_up.branch == done.branch
    assert git(site.repository, "rev-parse", f"{done.branch}^") == done.cursor.parent
    brief = site.requests("planner")[-1].text
    for told in ("Multiply too", "Name it well", "Did this: Add subtract", "free of imports"):
        assert told in brief

    third = send_message(site.admin, done.pk, "Divide too")
    assert "Multiply too" in earlier_work(third)
    assert task_status(follow_up)["thread"] == [done.pk, follow_up.pk, third.pk]
    for path in ("/", follow_up.get_absolute_url()):
        page = client.get(path).text
        assert f'follow-up to <a href="{done.get_absolute_url()}"' in page
        assert f'goes on in <a href="{third.get_absolute_url()}"' in page
    done.notes.create(author=site.admin, text="Words " * 8000)
    assert len(earlier_work(third)) < EARLIER_ROOM


def test_one_task_works_on_a_branch_and_those_before_it_are_no_second_person(site, done):
    with pytest.raises(Forbidden):
        send_message(a_user("other", Role.DEVELOPER), done.pk, "Multiply too")
    stopped = send_message(a_user("keeper", Role.MAINTAINER), done.pk, "Multiply too")
    assert "which it follows up" in involvement_in(site.admin, [stopped])[stopped.pk]
    assert not involvement_in(stopped.submitter, [done])
    stop_task(site.admin, stopped.pk)
    busy = send_message(site.admin, done.pk, "Divide instead")
    assert send_message(site.admin, stopped.pk, "By zero too") == busy
    with pytest.raises(Conflict, match=f"#{busy.pk} is at work"):
        resume_task(site.admin, stopped.pk)
    last = checkpoints_of(done).latest("id").pk
    with pytest.raises(Conflict, match=f"#{busy.pk} is at work"):
        rewind_task(site.admin, done.pk, last)

    stop_task(site.admin, busy.pk)
    fork = site.approve_all(fork_task(site.admin, done.pk, last))
    assert send_message(site.admin, fork.pk, "More").continues_branch == fork.branch != done.branch


@pytest.mark.parametrize("how", ["--no-ff", "--squash"])
def test_after_a_merge_a_follow_up_starts_from_the_base(site, done, how):
    git(site.repository, "merge", "--quiet", "--no-commit", how, done.branch)
    git(site.repository, "commit", "--quiet", "--message", "Merge")
    if how == "--squash":
        git(site.repository, "branch", "-D", done.branch)
    follow_up = site.work(send_message(site.admin, done.pk, "Multiply too"), until="plan")
    assert follow_up.base_commit == git(site.repository, "rev-parse", "main")
    assert follow_up.branch != done.branch and "has been merged" in site.timeline(follow_up)


def test_a_deleted_branch_is_a_question(site, done):
    git(site.repository, "branch", "-D", done.branch)
    follow_up = site.work(send_message(site.admin, done.pk, "Multiply too"))
    assert done.cursor.parent[:12] in follow_up.question
    answer_question(site.admin, follow_up.pk, None, choice="go_on")
    assert site.gate(follow_up).parent == done.base_commit


def test_a_task_without_a_commit_is_followed_up_from_its_base(site):
    git(site.repository, "branch", "dev")
    task = site.start(Team([item("Add add")]), base="dev")
    assert task.phase == "complete" and not task_status(task)["result"]
    follow_up = send_message(site.admin, task.pk, "Add subtract then")
    assert (follow_up.continues_branch, follow_up.base) == ("", "dev")

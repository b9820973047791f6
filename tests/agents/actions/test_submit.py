import pytest

from agents.accounts.actions.users import add_user
from agents.actions.control import stop_task
from agents.actions.repositories import add_repository
from agents.actions.submit import submit_task
from agents.models import Role, Task
from agents.queries.status import latest_task
from agents.refusals import Conflict, Forbidden, Refusal
from tests.support.repositories import git, make_repository
from tests.support.team import one_item, two_items


def test_status_answers_with_phase_item_counts_and_last_commit_and_asks_no_model(site):
    task = site.decide(site.submit(two_items()))
    calls_before = len(site.requests())

    reply = submit_task(site.admin, "What's the status?")

    assert (reply.task, reply.intent) == (task, "status")
    assert "Waiting for approval. 1 of 2 items done." in reply.answer
    assert git(site.repository, "rev-parse", task.branch)[:12] in reply.answer
    assert (len(site.requests()), Task.objects.count()) == (calls_before, 1)


def test_continue_resumes_the_latest_unfinished_task(site):
    task = site.work(site.submit(one_item()), until="peer_review")
    stop_task(site.admin, task.pk)
    assert site.work(task).phase == "stopped"

    reply = submit_task(site.admin, "continue")

    assert (reply.task, reply.task.phase) == (task, "peer_review")
    assert site.gate(task).files == ["subtract.py"]
    assert len(site.requests("coder")) == 2


def test_continue_at_a_gate_only_says_that_it_is_waiting(site, at_gate):
    approval = site.gate(at_gate)

    assert "is waiting for approval" in submit_task(site.admin, "continue").answer
    assert site.gate(approval.task) == approval


@pytest.mark.parametrize("text", ["status", "continue"])
def test_asking_about_no_task_says_what_to_do(site, text):
    assert "Describe a change" in submit_task(site.admin, text).answer


@pytest.mark.parametrize(
    ("intent", "phase"), [("status", "stopped"), ("resume", "loading_context")]
)
def test_the_router_model_can_find_that_a_request_is_about_an_earlier_task(site, intent, phase):
    earlier = stop_task(site.admin, site.submit(one_item(intent=intent)).pk)
    request = site.submit(text="About that thing from this morning")
    site.step()

    request.refresh_from_db()
    assert (request.intent, request.phase) == (intent, "complete")
    assert f"Task #{earlier.pk}" in request.answer
    assert (latest_task(site.admin), latest_task(site.admin).phase) == (earlier, phase)


def test_a_second_task_leaves_the_first_waiting_at_its_gate(site, at_gate):
    first = site.gate(at_gate)
    second = site.gate(site.submit(text="Add another"))

    assert site.gate(first.task) == first != second


def test_one_idempotency_key_makes_one_task(site):
    first = site.submit(idempotency_key="k")

    assert site.submit(idempotency_key="k") == first
    with pytest.raises(Conflict, match="use a new key"):
        site.submit(text="Add something else", idempotency_key="k")
    assert Task.objects.count() == 1


@pytest.mark.parametrize(
    ("text", "sentence"), [("", "is empty"), (" \r\n\t", "is empty"), ("x" * 50_001, "shorten it")]
)
def test_an_empty_or_huge_task_is_refused(site, text, sentence):
    with pytest.raises(Refusal, match=sentence):
        submit_task(site.admin, text)


def test_a_repository_must_be_added_before_a_task_can_name_it(site, tmp_path):
    other = make_repository(tmp_path / "Other")
    with pytest.raises(Refusal, match="an admin can add it"):
        site.submit(repo=str(other))

    added = add_repository(site.admin, f' "{other}/" ')
    assert site.submit(repo=str(other)).repository == site.submit(repo="other").repository == added


def test_only_an_admin_learns_what_is_wrong_with_a_path(site, tmp_path):
    with pytest.raises(Refusal, match="is not a git repository"):
        site.submit(repo=str(tmp_path))
    with pytest.raises(Refusal, match="not a repository that Daedalus may use"):
        site.submit(repo=str(tmp_path), user=add_user("developer", Role.DEVELOPER, None))


def test_a_folder_inside_a_repository_is_not_taken_for_it(site):
    (site.repository / "src").mkdir()
    with pytest.raises(Refusal, match="but a folder inside"):
        add_repository(site.admin, str(site.repository / "src"))


def test_a_viewer_cannot_submit(site):
    with pytest.raises(Forbidden):
        site.submit(user=add_user("viewer", Role.VIEWER, None))

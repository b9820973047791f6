import pytest

from agents.flow.table import Phase
from agents.models import Approval, Repository, Role
from agents.queries.overview import tasks_needing
from tests.agents.web.pages import signed_in, words
from tests.support.rows import a_user
from tests.support.stacks import stacked, states_of
from tests.support.team import two_items

UNDECIDED = ["pending", "stacked", "stacked"]


@pytest.fixture
def user(db):
    return a_user("admin", Role.ADMIN)


def approve(client, task_id, trees):
    path = f"/api/v1/tasks/{task_id}/approve/"
    return client.post(path, {"trees": trees}, content_type="application/json")


def test_the_api_approves_the_lowest_changes_or_nothing(user):
    changes, client = stacked(user), signed_in(user)
    task, (a, b, c) = changes[0].task_id, (each.tree for each in changes)

    for trees, status in (([b], 409), ([a, c], 409), ([], 400), (a, 400)):
        assert approve(client, task, trees).status_code == status
    assert states_of(changes) == UNDECIDED

    assert approve(client, task, [a, b]).json()["phase"] == "committing"
    assert states_of(changes) == ["approved", "approved_ahead", "stacked"]
    assert approve(client, task, [a, b]).status_code == 409


def test_a_change_that_needs_a_second_person_bars_the_whole_decision(user):
    changes, client = stacked(user), signed_in(user)
    task = changes[0].task_id
    Repository.objects.update(second_person_paths="c.py")

    assert approve(client, task, [each.tree for each in changes]).status_code == 403
    assert states_of(changes) == UNDECIDED
    page = words(client.get(f"/tasks/{task}/"))
    assert "Approve the first 2" in page
    assert "Needs a second person" in page
    assert "Approve all" not in page


@pytest.mark.parametrize("place", ["/approvals/{}/", "/admin/agents/commitreview/{}/"])
def test_a_change_above_the_lowest_has_its_own_review_and_approves_those_before_it(user, place):
    changes, client = stacked(user), signed_in(user)
    address = place.format(changes[1].pk)

    page = words(client.get(address + ("change/" if "admin" in place else ""), follow=True))
    assert "b.py" in page
    assert "a.py" not in page
    assert "Approve this and all before it" in page
    assert "Approve all 3" in page

    trees = f"{changes[0].tree} {changes[1].tree}"
    client.post(f"{address}decide/", {"trees": trees, "message": "fix: mine"})
    assert states_of(changes) == ["approved", "approved_ahead", "stacked"]
    assert Approval.objects.get(pk=changes[1].pk).message == "fix: mine"


def test_the_lists_say_how_many_changes_wait_and_call_none_of_them_done(user):
    stacked(user)
    client = signed_in(user)

    assert "0 of 4 done 3 changes wait" in words(client.get("/"))
    assert "2 more" in words(client.get("/admin/agents/commitreview/"))


def test_a_check_without_a_verdict_is_not_counted_as_if_it_failed(user):
    change = stacked(user)[0]
    for kind, outcome in (("tests", "passed"), ("proof", "inconclusive")):
        change.checks.add(change.task.checks.create(tree=change.tree, kind=kind, outcome=outcome))

    page = words(signed_in(user).get(change.task.get_absolute_url()))
    assert "1 check passed, 1 inconclusive" in page


@pytest.mark.parametrize(
    ("state", "parent", "is_said"),
    [
        ("approved", "1", True),
        ("stale", "1", True),
        ("stale", "0", False),
        ("changes_requested", "1", False),
    ],
)
def test_a_change_with_a_new_parent_says_why_it_waits_again(user, state, parent, is_said):
    (change,) = stacked(user, "a")
    Approval.objects.update(state=state, parent=parent * 40)
    change.pk = None
    change.save()

    assert ("Asked again" in words(signed_in(user).get(change.task.get_absolute_url()))) == is_said


def test_a_task_needs_a_person_while_its_agents_still_work(user):
    (change,) = stacked(user, "a", phase=Phase.CODING)

    assert list(tasks_needing(user)) == [change.task]
    assert "Add a" in words(signed_in(user).get("/admin/agents/commitreview/"))
    assert "Request changes" in words(signed_in(user).get(f"/tasks/{change.task_id}/"))


def test_the_stack_can_be_read_as_one_diff(site):
    task = site.start(two_items())

    page = words(signed_in(site.admin).get(f"/tasks/{task.pk}/?change=all"))

    assert "2 files changed in all" in page
    assert "Approve all 2" in page

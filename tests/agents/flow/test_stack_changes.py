"""What voids an approval given ahead, and what outlasts the rework of a change below."""

import pytest

from agents.actions.approvals import approve_changes, decide_approval
from agents.actions.control import resume_task, send_message, stop_task
from agents.models import Membership, Repository, Role
from agents.queries.status import waiting_changes
from tests.support.repositories import commit_files, trees_on
from tests.support.rows import a_user
from tests.support.team import Team, item, item_of, write

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def _without_a_test_suite(site):
    site.environment["TEST_COMMAND"] = ""


def items(names):
    return Team([item(n, *(write(f"{n}.py", f"x = {v}\n") for v in range(2))) for n in names])


def approve(user, task, count=None):
    trees = [each.tree for each in waiting_changes(task)][:count]
    approve_changes(user, task.pk, trees)
    return trees


def send_back_lowest(site, task):
    lowest = waiting_changes(task)[0]
    decide_approval(site.admin, lowest.pk, approved=False, rework=True, comment="Again.")


def test_a_stop_takes_it_back(site):
    task = site.start(items("ab"))
    seen = approve(site.admin, task)

    stop_task(site.admin, task.pk)
    task = site.work(resume_task(site.admin, task.pk))

    assert trees_on(site.repository, task.branch) == seen[:1]
    assert [each.tree for each in waiting_changes(task)] == seen[1:]


def test_it_ends_with_its_approvers_role(site):
    task, reviewer = site.start(items("ab")), a_user("reviewer", Role.MAINTAINER)
    seen = approve(reviewer, task)

    Membership.objects.filter(user=reviewer).update(role=Role.VIEWER)
    task = site.work(task)

    assert trees_on(site.repository, task.branch) == seen[:1]
    assert [each.tree for each in waiting_changes(task)] == seen[1:]


def test_a_second_person_may_approve_some_and_then_send_back_the_next(site):
    task, reviewer = site.start(items("abc")), a_user("reviewer", Role.MAINTAINER)
    Repository.objects.update(second_person_always=True)
    seen = approve(reviewer, task, 2)

    (last,) = waiting_changes(task)
    decide_approval(reviewer, last.pk, approved=False, rework=True, comment="Again.")

    assert trees_on(site.repository, site.work(task).branch) == seen


def test_a_change_whose_lock_file_is_rewritten_on_its_new_parent_is_judged_anew(site):
    def gems(first, last):
        return "\n".join([first, *"bcdefg", last, ""])

    commit_files(site.repository, {"Gemfile": gems("a", "h"), "Gemfile.lock": "0\n"})
    # Only the two new gems together change the lock file.
    site.environment["SETUP_COMMAND"] = "expr $(grep -c new Gemfile) / 2 > Gemfile.lock || true"
    first = item("a", write("a.py", ""), write("Gemfile", gems("new", "h")))
    task = site.submit(Team([first, item("b", write("Gemfile", gems("a", "new")))]))
    Repository.objects.update(approve_setup=False)

    task = site.decide(task, approved=False, rework=True, comment="Again.")

    assert "unexpected error" not in site.timeline(task)
    _, moved = waiting_changes(task)
    assert moved.files == ["Gemfile", "Gemfile.lock"]
    assert {check.tree for check in moved.checks.all()} == {moved.tree}


def test_the_next_item_builds_on_the_top_after_a_rework_that_changed_nothing(site):
    script = items("abc")
    script.items[0] = item("a", write("a.py", ""))
    task = site.work(site.submit(script), until="gate")
    site.step()
    task = site.work(task, until="gate")

    send_back_lowest(site, task)

    assert [each.files for each in waiting_changes(site.work(task))] == [
        [f"{name}.py"] for name in "abc"
    ]


def test_words_for_the_top_reach_it_though_a_change_below_is_reworked_first(site):
    task = site.work(site.submit(items("ab")), until="gate")
    site.step()
    task = site.work(task, until="peer_review")
    send_message(site.admin, task.pk, "Mind the edge cases.")

    send_back_lowest(site, task)
    site.work(task)

    assert item_of(next(each for each in site.requests() if "edge cases" in each.text)) == 1

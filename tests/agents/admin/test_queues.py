import re
from datetime import timedelta
from html import unescape

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from agents.accounts.actions.users import add_user
from agents.models import Approval, Membership, Note, Repository, Role, Task
from tests.agents.web.pages import client_of, send, words
from tests.support.gates import asking_task, pending
from tests.support.rows import a_repository

pytestmark = pytest.mark.slow

COMMITS, PLANS, QUESTIONS = (
    f"/admin/agents/{name}/" for name in ("commitreview", "planreview", "question")
)
RISKY = [{"type": "large_diff", "reason": 'Mentions "type": "secret".'}]


@pytest.fixture
def maintainer(db):
    return client_of(Role.MAINTAINER)


@pytest.fixture
def developer(db):
    return add_user("developer", Role.DEVELOPER, None)


def links(client, queue):
    found = re.findall(r'href="([^"]+/\d+/change/[^"]*)"', client.get(queue).text)
    return [unescape(link) for link in found]


def id_in(link):
    return int(re.search(r"/(\d+)/change/", link)[1])


def listed(client, queue):
    return [id_in(link) for link in links(client, queue)]


def form_at(client, link):
    """Returns how to send it, later."""
    html = client.get(link).text
    action = unescape(re.search(r'action="([^"]+/decide/[^"]*)"', html)[1])
    key = dict(re.findall(r'name="(question)" value="(\w+)"', html))
    return lambda **fields: send(client, action, link, **key, **fields)


def test_each_queue_holds_what_waits_of_its_kind_oldest_first(maintainer, developer):
    commit, setup, plan = (pending(developer, type=kind) for kind in ("commit", "setup", "plan"))
    pending(developer, state="approved")
    question = asking_task(developer)
    assert listed(maintainer, COMMITS) == [commit.pk, setup.pk]
    assert listed(maintainer, PLANS) == [plan.pk]
    assert listed(maintainer, QUESTIONS) == [question.pk]
    assert "Commits 2 Plans 1 Questions 1" in words(maintainer.get(PLANS))
    assert "/admin/agents/plan/at/" in maintainer.get(links(maintainer, PLANS)[0]).text


def test_filters_narrow_by_repository_trigger_and_age(maintainer, developer):
    old, risky, other = (
        pending(developer),
        pending(developer, triggers=RISKY),
        pending(developer, "b"),
    )
    Approval.objects.filter(pk=old.pk).update(created=timezone.now() - timedelta(days=2))
    expected = {
        f"repository={other.task.repository_id}": [other.pk],
        "trigger=large_diff": [risky.pk],
        "trigger=secret": [],
        "age=day": [old.pk],
        "age=week": [],
        "age=new": [risky.pk, other.pk],
    }
    assert {query: listed(maintainer, f"{COMMITS}?{query}") for query in expected} == expected
    assert maintainer.get(f"{COMMITS}?age=x&repository=y", follow=True).status_code == 200


def test_deciding_opens_the_next_that_this_user_can_decide_in_that_filter(maintainer, developer):
    first, second = pending(developer, triggers=RISKY), pending(developer, triggers=RISKY)
    pending(developer)  # Not in the filter.
    pending(maintainer.user, triggers=RISKY)  # Their own.
    last = pending(developer, triggers=RISKY)
    Repository.objects.update(second_person_always=True)
    link, opened = links(maintainer, f"{COMMITS}?trigger=large_diff")[1], []
    for decision in ("approve", "rework", "reject"):
        opened.append(id_in(link))
        page = form_at(maintainer, link)(decision=decision, comment="Why.")
        link = page.redirect_chain[-1][0]
    assert opened == [second.pk, last.pk, first.pk]
    assert "Nothing else in this queue needs you" in words(page)
    assert "Rejected by maintainer" in words(page)
    assert 'name="decision"' not in page.text


def test_an_answer_reaches_its_task_and_opens_the_next_question(maintainer, developer):
    first, second = asking_task(developer), asking_task(developer, "Which file?")
    page = form_at(maintainer, links(maintainer, QUESTIONS)[0])(text="Call it total.")
    assert first.notes.get().text == "Call it total."
    assert "Which file?" in words(page)
    form_at(maintainer, page.redirect_chain[-1][0])(leave="")
    assert "your own judgement" in second.notes.get().text


@pytest.mark.parametrize("since", [{"question": "And now?"}, {"phase": "waiting_for_approval"}])
def test_a_late_answer_is_shown_back_and_goes_nowhere(maintainer, developer, since):
    asking_task(developer)
    answer = form_at(maintainer, links(maintainer, QUESTIONS)[0])
    Task.objects.update(**since)
    page = answer(text="Call it total.")
    assert "no longer asks that" in words(page)
    assert "Call it total." in words(page)
    assert not Note.objects.exists()


def test_what_a_maintainer_may_not_see_is_missing(maintainer, developer):
    hidden = {
        COMMITS: pending(developer),
        PLANS: pending(developer, type="plan"),
        QUESTIONS: asking_task(developer),
    }
    Membership.objects.create(user=maintainer.user, repository=a_repository(), role=Role.NONE)
    for queue, item in hidden.items():
        assert "calc" not in words(maintainer.get(queue))
        for name in (item.pk, "x", 10**30):
            assert maintainer.get(f"{queue}{name}/change/").status_code == 404
        assert maintainer.post(f"{queue}{item.pk}/decide/").status_code == 404


def test_queues_make_a_fixed_number_of_queries(maintainer, developer):
    def queries_with_more(repository):
        pending(developer, repository), pending(developer, repository, type="plan")
        asking_task(developer, repository=repository)
        maintainer.get(COMMITS)  # Whatever is read only once.
        with CaptureQueriesContext(connection) as made:
            for queue in (COMMITS, PLANS, QUESTIONS):
                assert listed(maintainer, queue)
        return len(made)

    assert queries_with_more("a") == queries_with_more("b") == queries_with_more("c")


def test_a_late_answer_on_the_task_page_does_not_send_a_diff_back(maintainer):
    approval = pending(maintainer.user)
    page = send(maintainer, f"/tasks/{approval.task_id}/answer/", question="old", text="Floats.")

    assert "no longer asks that" in words(page)
    assert Approval.objects.get().state == "pending"


def test_a_queue_leaves_out_what_the_user_may_only_read(maintainer):
    approval = pending(add_user("colleague", Role.DEVELOPER, None), "other")
    asking_task(approval.task.submitter, repository="other")
    maintainer.user.memberships.create(repository=approval.task.repository, role=Role.VIEWER)

    assert [maintainer.get(queue).context["cl"].result_count for queue in (COMMITS, QUESTIONS)] == [
        0,
        0,
    ]


def test_a_list_tells_being_empty_from_being_filtered(maintainer, developer):
    tasks = "/admin/agents/task/"
    assert "Nothing here yet" in words(maintainer.get(tasks))

    pending(developer)

    assert "Show all" not in words(maintainer.get(tasks))
    for narrowed in (f"{tasks}?q=absent", f"{tasks}?phase__exact=failed", f"{COMMITS}?q=absent"):
        assert "Nothing matches" in words(maintainer.get(narrowed))

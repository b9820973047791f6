"""What a transaction has checked is still true when it writes."""

from functools import partial

import pytest
from django.contrib.auth.models import User
from django.test import Client

from agents.accounts.actions import invitations, passwords
from agents.accounts.actions import users as accounts
from agents.accounts.actions.throttling import TooManyAttempts, count_attempt
from agents.actions.approvals import decide_approval
from agents.actions.control import stop_task
from agents.actions.registry import register_repository
from agents.actions.submit import submit_task
from agents.features.memories.actions import add_memory
from agents.features.notifications import actions as notifications
from agents.flow.table import Phase
from agents.models import Approval, Repository, Role, Task
from agents.refusals import Conflict, NotFound, Refusal
from tests.support.fabrications import proposed
from tests.support.races import race
from tests.support.rows import a_repository, a_task, a_user

pytestmark = pytest.mark.django_db(transaction=True)
PASSWORD = "a long and unusual phrase"


@pytest.fixture
def ada():
    return a_user("ada", Role.ADMIN)


def admins():
    return [user.username for user in User.objects.filter(is_superuser=True)]


def code_in(link):
    return link.rstrip("/").rpartition("/")[2]


def test_of_two_admins_who_step_down_one_stays(ada):
    def step_down(user):
        return lambda: accounts.change_access(user, user.pk, role=Role.VIEWER)

    bob = a_user("bob", Role.ADMIN)

    _, second = race(step_down(ada), step_down(bob), before='UPDATE "auth_user"')

    assert isinstance(second, Conflict)
    assert admins() == ["bob"]


def test_of_two_admins_who_step_down_in_the_admin_one_stays(ada):
    def step_down(user):
        client = Client()
        client.force_login(user)
        fields = {"username": user.username, "role": Role.VIEWER.value, "is_active": "on"}
        return lambda: client.post(f"/admin/auth/user/{user.pk}/change/", fields)

    bob = a_user("bob", Role.ADMIN)

    _, second = race(step_down(ada), step_down(bob), before='UPDATE "auth_user"')

    assert "bob is the only admin" in second.text
    assert admins() == ["bob"]


def test_the_first_run_link_makes_one_admin():
    create = partial(accounts.create_first_admin, accounts.first_admin_code(), password=PASSWORD)

    _, second = race(partial(create, "ada"), partial(create, "bob"), before="INSERT")

    assert isinstance(second, NotFound)
    assert admins() == ["ada"]


def test_an_invitation_admits_one_person(ada):
    code = code_in(invitations.invite(ada, Role.DEVELOPER).link)
    join = partial(invitations.join, code, password=PASSWORD)

    _, second = race(partial(join, "bob"), partial(join, "eve"), before="INSERT")

    assert isinstance(second, Refusal)
    assert not User.objects.filter(username="eve").exists()


def test_a_reset_link_sets_one_password(ada):
    reset = partial(passwords.reset_password, code_in(passwords.make_reset_link(ada, by=None)))

    _, second = race(partial(reset, PASSWORD), partial(reset, PASSWORD * 2), before="UPDATE")

    assert isinstance(second, NotFound)
    assert User.objects.get().check_password(PASSWORD)


def test_names_that_differ_only_in_case_are_not_both_taken():
    _, second = race(lambda: a_user("bob"), lambda: a_user("Bob"), before="INSERT")

    assert isinstance(second, Conflict)


def test_guesses_that_arrive_together_are_all_counted():
    guess = partial(count_attempt, {"a name": 1})

    _, second = race(guess, guess, before="INSERT")

    assert isinstance(second, TooManyAttempts)


def test_the_limit_on_webhooks_holds(ada, monkeypatch):
    monkeypatch.setattr(notifications, "MOST_WEBHOOKS", 1)
    add = partial(notifications.add_webhook, ada, "http://127.0.0.1/hook")

    _, second = race(add, add, before="INSERT")

    assert "remove one first" in str(second)


def test_a_location_gets_one_repository(tmp_path):
    register = partial(register_repository, tmp_path)

    assert race(register, register, before="INSERT") == (Repository.objects.get(),) * 2


def test_a_memory_that_is_added_twice_is_refused_in_words(ada):
    add = partial(add_memory, ada, a_repository(), {"text": "Money is kept in cents."})

    _, second = race(add, add, before="INSERT")

    assert "says that already" in str(second)


def test_an_idempotency_key_starts_one_task(site):
    submit = partial(submit_task, site.admin, "Add subtract", idempotency_key="once")

    first, second = race(submit, submit, before='INSERT INTO "agents_event"')

    assert (first.created, second.created) == (True, False)
    assert first.task == second.task == Task.objects.get()


def test_a_stop_that_comes_first_leaves_nothing_to_approve(ada):
    task = a_task(ada, Phase.WAITING_FOR_APPROVAL)
    approve = partial(decide_approval, ada, task.approvals.get().pk, approved=True)

    _, second = race(lambda: stop_task(ada, task.pk), approve, before='UPDATE "agents_approval"')

    assert "stale" in str(second)
    assert Approval.objects.get().state == Approval.State.STALE


def test_one_tool_of_a_name_serves_all_repositories(ada):
    def approve(repository):
        approval = proposed(ada, repository).approval_id
        return lambda: decide_approval(ada, approval, approved=True, all_repositories=True)

    _, second = race(approve("calc"), approve("shop"), before='UPDATE "agents_fabricationversion"')

    assert "Another tool named count_lines" in str(second)

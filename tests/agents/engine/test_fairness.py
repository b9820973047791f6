import pytest

from agents.engine.fairness import claim_fairest, fairest_step
from agents.engine.history.lifecycle import queue_step
from agents.engine.leases import Lease
from agents.models import Repository, Step
from tests.support.rows import a_task, a_user


@pytest.fixture
def crowd(db):
    return a_user("crowd")


def queued(user, count=1, **fields):
    tasks = [a_task(user, **fields) for _ in range(count)]
    for task in tasks:
        queue_step(task)
    return [task.pk for task in tasks]


def take():
    return claim_fairest(Lease.claim)


def end(lease, *, goes_on):
    with lease.finish() as task:
        if goes_on:
            queue_step(task)
    return task.pk


def test_the_next_step_goes_to_whoever_has_the_fewest_running(crowd):
    many, few = queued(crowd, 4), queued(a_user("second"), 2)
    taken = [take().step.task_id for _ in range(6)]

    assert taken == [many[0], few[0], many[1], few[1], many[2], many[3]]
    assert take() is None


def test_on_one_worker_an_old_backlog_takes_turns_with_a_newcomer(crowd):
    many, [one] = queued(crowd, 4), queued(a_user("second"))
    taken = []
    for _ in range(6):
        lease = take()
        taken.append(end(lease, goes_on=lease.step.task_id == one))

    assert taken == [many[0], one, many[1], one, many[2], one]


def test_a_task_that_has_begun_goes_before_its_owners_others(crowd):
    first, *_ = queued(crowd, 3)

    assert [end(take(), goes_on=True) for _ in range(3)] == [first] * 3


def test_an_evaluation_does_not_use_up_the_share_of_whoever_started_it(crowd):
    instances = queued(crowd, 3, repo="instance")
    Repository.objects.filter(name="instance").update(is_throwaway=True)
    [own] = queued(crowd)

    assert [take().step.task_id for _ in range(2)] == [instances[0], own]


def test_a_taker_that_loses_a_step_to_another_picks_again_and_counts_it(crowd):
    _, [other] = queued(crowd, 2), queued(a_user("second"))
    contested = fairest_step()

    def claim_too_late(step_id):
        if step_id == contested:
            assert Lease.claim(step_id)
        return Lease.claim(step_id)

    assert claim_fairest(claim_too_late).step.task_id == other
    assert Step.objects.filter(state="running").count() == 2

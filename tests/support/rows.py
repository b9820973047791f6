"""Tasks in any state, written straight into the database, for tests that need no agent.

`gates` adds a diff to review, `planned_tasks` a plan and a history, and `ready_tasks` a pushed
commit.
"""

from datetime import timedelta

from django.utils import timezone

from agents.accounts.actions.users import add_user
from agents.actions.health import own_version
from agents.engine.history.lifecycle import set_phase
from agents.engine.locks import locked_task
from agents.flow.cursor import Cursor
from agents.flow.table import Phase, StepName
from agents.models import Approval, Repository, Role, Step, Task, Worker


def a_user(name, role=Role.DEVELOPER):
    user = add_user(name, role, None)
    user.email = f"{name}@example.com"
    user.save()
    return user


def a_repository(name="calc", **fields):
    return Repository.objects.get_or_create(name=name, path=f"/nonexistent/{name}", **fields)[0]


def a_task(user, phase=Phase.CODING, text="Add subtract", repo="calc", **fields):
    fields.setdefault("stored_cursor", Cursor(StepName.CODE, plan=1, item_count=2).dump())
    task = Task.objects.create(repository=a_repository(repo), submitter=user, text=text, **fields)
    return move(task, phase)


def move(task, phase):
    with locked_task(task.pk) as task:
        task.approvals.filter(state="pending").update(state="stale")
        if phase == Phase.WAITING_FOR_APPROVAL:
            Approval.objects.create(task=task, type="commit", title="The first item")
        task.question = (task.question or "Which type?") if phase == Phase.WAITING_FOR_INPUT else ""
        task.error = "The key was refused." if phase == Phase.FAILED else ""
        set_phase(task, phase)
    return task


def a_worker(host="alpha", silent=False, **fields):
    # Either stays true however slowly the test runs.
    seen = timezone.now() + timedelta(minutes=-10 if silent else 10)
    fields = {"pid": 7, "version": own_version(), "slots": 4, "seen": seen} | fields
    return Worker.objects.create(host=host, **fields)


def a_step(task, worker=None, seconds_ago=0, name=StepName.CODE):
    """Running on that worker, or else queued."""
    then = timezone.now() - timedelta(seconds=seconds_ago)
    fields = {"state": Step.State.RUNNING, "worker": worker, "started": then} if worker else {}
    return Step.objects.create(task=task, name=name, epoch=task.epoch, queued=then, **fields)

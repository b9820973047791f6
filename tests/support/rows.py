"""Tasks in any state, written straight into the database, for tests that need no agent."""

from agents.actions.accounts import add_user
from agents.journal.lifecycle import set_phase
from agents.journal.locks import locked_task
from agents.models import Approval, Repository, Role, Task
from agents.rules.cursor import Cursor
from agents.rules.flow import Phase, StepName


def a_user(name, role=Role.DEVELOPER):
    user = add_user(name, role, None)
    user.email = f"{name}@example.com"
    user.save()
    return user


def a_repository(name="calc"):
    return Repository.objects.get_or_create(name=name, path=f"/nonexistent/{name}")[0]


def a_task(user, phase=Phase.CODING, text="Add subtract", repo="calc", **fields):
    fields.setdefault("stored_cursor", Cursor(StepName.CODE, plan=1, item_count=2).dump())
    task = Task.objects.create(repository=a_repository(repo), submitter=user, text=text, **fields)
    return move(task, phase)


def move(task, phase):
    with locked_task(task.pk) as task:
        task.approvals.filter(state="pending").update(state="stale")
        if phase == Phase.WAITING_FOR_APPROVAL:
            Approval.objects.create(task=task, type="commit", title="The first item")
        task.question = "Which type?" if phase == Phase.WAITING_FOR_INPUT else ""
        task.error = "The key was refused." if phase == Phase.FAILED else ""
        set_phase(task, phase)
    return task

"""Tasks with a plan and a history, written straight into the database, that actions can work on."""

from agents.engine.history.entries import append_checkpoint, append_transition
from agents.engine.history.events import record_event
from agents.flow.cursor import Candidate, Cursor
from agents.flow.table import Intent, Phase, StepName
from agents.models import Approval, Event, Plan, Task
from tests.support.gates import new_file

TREE = "1" * 40
_GATES = {"commit": StepName.GATE, "plan": StepName.PLAN_GATE, "setup": StepName.CODE}


def make_task(repository, submitter, text="Add subtract", **fields):
    """With a plan of one item, and one checkpoint."""
    fields = {"phase": Phase.CODING, "intent": Intent.CODE, "snapshot_tree": TREE} | fields
    task = Task.objects.create(
        repository=repository, submitter=submitter, text=text, stored_cursor={}, **fields
    )
    plan = Plan.objects.create(task=task, version=1)
    plan.items.create(index=0, description=text)
    cursor = Cursor(StepName.CODE, plan=plan.pk, item_count=1, change=Candidate(tree=TREE))
    append_transition(task, cursor)
    record_event(task, Event.Kind.PERSON, text, actor=submitter.username)
    append_checkpoint(task, "After planning")
    task.save()
    return task


def open_gate(task, type="commit", *, path="subtract.py", triggers=("commit",)):
    """Puts the task at a gate, where it adds one line to `path`."""
    task.refresh_from_db()
    task.steps.all().delete()
    task.phase = Phase.WAITING_FOR_APPROVAL
    append_transition(task, task.cursor.at(_GATES[type]))
    task.save()
    approval = Approval(task=task, type=type, title=task.text, summary=task.text)
    if type != "plan":
        approval.tree, approval.message = TREE, task.text
        approval.changes = [{"path": path, "status": "added", "added": 1, "removed": 0}]
        approval.triggers = [{"type": name, "reason": "It says so."} for name in triggers]
        approval.diff = new_file(path, ["x = 1"])
    approval.save()
    return approval

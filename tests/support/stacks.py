"""Tasks whose changes wait in a stack, as rows alone: for tests of pages, the API and the bot."""

from agents.engine.history.entries import set_cursor
from agents.flow.cursor import Candidate, Cursor, ItemState
from agents.flow.table import Phase, StepName
from agents.models import Approval
from tests.support.gates import new_file
from tests.support.rows import a_task


def stacked(user, names="abc", *, phase=Phase.WAITING_FOR_APPROVAL):
    """The approvals, lowest first, of changes that each add the file NAME.py."""
    task = a_task(user, Phase.CODING, "Add files", "calc")
    task.steps.all().delete()
    approvals, below, parent = [], [], "0" * 40
    for index, name in enumerate(names):
        approval = Approval.objects.create(
            task=task,
            type="commit",
            state="stacked" if index else "pending",
            item=index,
            title=f"Add {name}",
            message=f"feat: add {name}",
            parent=parent,
            tree=name * 40,
            diff=new_file(f"{name}.py", ["x = 1"]),
            changes=[{"path": f"{name}.py", "status": "added", "added": 1, "removed": 0}],
        )
        change = Candidate(
            approval.tree, approval=approval.pk, provisional_commit=f"{index + 1}" * 40
        )
        below.append(ItemState(StepName.GATE, parent, change=change, shelved_tree=approval.tree))
        approvals.append(approval)
        parent = change.provisional_commit
    step = StepName.FINISH if phase == Phase.WAITING_FOR_APPROVAL else StepName.CODE
    set_cursor(task, Cursor(step, parent, below=below, item_count=len(names) + 1))
    task.phase = phase
    task.save()
    return approvals


def states_of(approvals):
    return [Approval.objects.get(pk=each.pk).state for each in approvals]

"""Publishes a commit where its approval said. Running it twice does no harm."""

from dataclasses import replace

from agents.faults import Fault
from agents.harness.run import NeedsPerson, Run
from agents.harness.workbench import Workbench
from agents.journal.events import record_event
from agents.journal.locks import locked_task
from agents.models import Approval, Event, Step
from agents.rules.questions import ChoiceId, choice
from agents.steps.branches import push_url, target_of
from agents.steps.commit import decided_approval
from agents.workspace.target import BranchMoved

_IF_MOVED = [
    choice(ChoiceId.NEW_BRANCH, "Go on in a new branch, without their commits"),
    choice(ChoiceId.CHECK_AGAIN, "Try the push again"),
]


def push(run: Run, workbench: Workbench) -> None:
    cursor = run.cursor
    approval = decided_approval(run)
    # Only what the approval announced is pushed, and only while the repository still wants it.
    if approval and approval.push_url and not approval.pushed_to and (url := push_url(run)):
        changed = (
            f"Origin is now {url}, but the approval named {approval.push_url}: "
            "resume the task to push to the new one, or set origin back first."
        )
        if url != approval.push_url and not _was_resumed_after(run, changed):
            raise Fault(changed)
        try:
            _push(run, approval, url)
        except BranchMoved:
            if not cursor.may_leave_branch:
                raise NeedsPerson(
                    f"Someone else has pushed to {approval.branch}, so commit "
                    f"{approval.commit[:12]} is not pushed, and nothing was overwritten. "
                    "Shall the task go on in a new branch, without their commits?",
                    _IF_MOVED,
                ) from None
            cursor = replace(cursor, branch="")
    run.advance(cursor.finish_item(cursor.parent))


def _push(run: Run, approval: Approval, url: str) -> None:
    run.lease.require_held()
    target_of(run).push(approval.commit, approval.branch)
    # Not under the lease: the push has happened, even if a person has just stopped the task.
    with locked_task(run.task.pk) as task:
        if Approval.objects.filter(pk=approval.pk, pushed_to="").update(pushed_to=url):
            record_event(task, Event.Kind.COMMIT, f"Pushed {approval.branch} to {url}")


def _was_resumed_after(run: Run, error: str) -> bool:
    """Whether this push has failed with that very error, and a person has said to go on."""
    ended = run.task.steps.filter(state=Step.State.DONE).last()
    told = run.task.events.filter(kind=Event.Kind.ERROR).values_list("message", flat=True).last()
    return ended is not None and ended.name == run.lease.step.name and told == run.clean(error)

"""An installation inside the test's process: the same steps, run at once and one by one."""

from agents.accounts.actions.users import add_user
from agents.actions.approvals import decide_approval
from agents.actions.submit import submit_task
from agents.engine.leases import Lease
from agents.engine.workers.runner import run_leased
from agents.models import Role, Step, Task
from agents.queries.history import checkpoints_of
from agents.queries.status import pending_approval
from tests.support.team import role_of, roles_in_order


def run_step(step_id):
    if lease := Lease.claim(step_id):
        run_leased(lease)


class Site:
    def __init__(self, model, repository, environment):
        self.model = model
        self.repository = repository
        self.environment = environment  # What the settings read. Change it freely.
        self.admin = add_user("admin", Role.ADMIN, None)

    def submit(self, script=None, text="Add subtract and multiply", user=None, **options):
        self.model.script = script or self.model.script
        return submit_task(user or self.admin, text, **options).task

    def start(self, script=None, text="Add subtract and multiply", **options):
        return self.work(self.submit(script, text, **options))

    def step(self):
        """Run the oldest queued step. False if there is none."""
        step = Step.objects.filter(state=Step.State.QUEUED).first()
        if step:
            run_step(step.pk)
        return step is not None

    def work(self, task, until=None):
        """Run steps until none is left or the task's next one is `until`. Returns it afresh."""
        for _ in range(500):
            task = Task.objects.get(pk=task.pk)
            if task.cursor.step == until or not self.step():
                return task
        raise AssertionError("The task does not come to rest.")

    def gate(self, task):
        task = self.work(task)
        approval = pending_approval(task)
        assert approval, (task.phase, task.error, task.question, self.timeline(task)[-1500:])
        return approval

    def decide(self, task, approved=True, **options):
        decide_approval(self.admin, self.gate(task).pk, approved=approved, **options)
        return self.work(task)

    def approve_all(self, task):
        while pending_approval(task := self.work(task)):
            self.decide(task)
        return task

    def requests(self, role=None):
        return [each for each in self.model.requests if role in (None, role_of(each))]

    def roles_called(self):
        return roles_in_order(self.model.requests)

    def timeline(self, task):
        return "\n".join(task.events.values_list("message", flat=True))

    def checkpoint(self, task, label):
        """The first one whose label holds `label`."""
        return checkpoints_of(task).filter(label__contains=label)[0]

"""What people and workers ask of an installation all day, to see how its cost grows."""

from dataclasses import dataclass
from functools import partial

from django.db import transaction
from django.test import Client

from agents.accounts.actions.tokens import issue_token
from agents.accounts.actions.users import add_user
from agents.actions.submit import submit_task
from agents.engine.workers.sweeper import sweep
from agents.features.forges.jobs.runner import next_job_due
from agents.features.notifications import jobs as outbox
from agents.features.notifications.actions import add_webhook
from agents.features.telegram.bot import outbox as telegram
from agents.features.telegram.models import TelegramLink
from agents.models import Role, Task
from agents.queries.overview import last_change, tasks_needing
from agents.queries.status import pending_approval
from research.evaluations.scheduling import tend_runs
from tests.support.team import one_item

# In each, {task} is a task that waits for {approval}, and {seq} is the number of its last event.
PAGES = {
    "Task page and its tabs": [
        "/tasks/{task}/",
        "/tasks/{task}/live/",
        "/tasks/{task}/timeline/",
        "/tasks/{task}/checkpoints/",
        "/api/v1/tasks/{task}/",
    ],
    "Review page": [
        "/approvals/{approval}/files/",
        "/admin/agents/commitreview/{approval}/change/",
    ],
    "Review queues": [
        "/admin/agents/commitreview/",
        "/admin/agents/planreview/",
        "/admin/agents/question/",
        "/api/v1/approvals/?state=pending",
        "/api/v1/approvals/?awaiting_me=true",
        "/api/v1/approvals/?task={task}",
    ],
    "Status and logs": [
        "/api/status?task={task}",
        "/api/status",
        "/api/logs?task={task}&after={seq}",
        "/healthz",
    ],
    "Insights of the last 30 days": ["/insights/", "/api/v1/insights/"],
    "Dashboard": ["/", "/tasks/live/", "/?state=needs_you", "/?mine=on"],
    "Lists of the API": [
        "/api/v1/tasks/",
        "/api/v1/approvals/",
        "/api/v1/usage/",
        "/api/v1/audit/",
    ],
    "Lists of the admin": [
        "/admin/agents/task/",
        "/admin/agents/approval/",
        "/admin/agents/plan/",
        "/admin/agents/todoitem/",
        "/admin/checkpoints/checkpoint/",
    ],
    "Search": ["/?search=absent", "/api/v1/tasks/?search=absent"],
    "Totals of all history": [
        "/insights/?days=365",
        "/admin/agents/modelcall/",
        "/api/v1/usage/totals/",
        "/admin/agents/auditrecord/",
    ],
}
# These count their rows and sort their keys, from an index. The others here read all history.
LISTS = ("Dashboard", "Lists of the API", "Lists of the admin")
SUMMARIES = ("Search", "Totals of all history")
_TELEGRAM_ID = 7


@dataclass
class Office:
    """A maintainer, who is no admin, with one finished task and one at its gate."""

    member: object
    finished: Task
    waiting: Task

    @classmethod
    def open(cls, site):
        member = add_user("member", Role.MAINTAINER, None)
        finished = site.approve_all(site.submit(one_item(), "Add subtract", user=member))
        waiting = site.start(one_item(), "Add subtract", user=member)
        add_webhook(member, "https://hooks.invalid/")
        TelegramLink.objects.create(user=member, telegram_id=_TELEGRAM_ID)
        site.environment["TELEGRAM_ALLOWED_USER_IDS"] = str(_TELEGRAM_ID)
        outbox.notice_waits()
        return cls(member, finished, waiting)

    def visits(self, user):
        """By kind and then by name, something to call."""
        token = issue_token(user, by=None)[1]
        client = Client(headers={"Authorization": f"Token {token}", "Host": "localhost"})
        client.force_login(user)
        task = Task.objects.get(pk=self.waiting.pk)
        places = {"task": task.pk, "approval": pending_approval(task).pk, "seq": task.last_seq}
        pages = {
            kind: {url: partial(_get, client, url.format(**places)) for url in urls}
            for kind, urls in PAGES.items()
        }
        return pages | {
            "Submitting": {
                "a task": partial(_submit_and_take_back, user),
                "a question about the latest": partial(submit_task, user, "status"),
            },
            "Rounds of workers, bot and sockets": {
                "sweep": sweep,
                "evaluations": tend_runs,
                "notifications": outbox.next_due,
                "forges": next_job_due,
                "Telegram": partial(telegram.collect, 1),
                "inbox": lambda: (tasks_needing(user).count(), last_change(user)),
            },
        }


def _get(client, url):
    reply = client.get(url)
    assert reply.status_code == 200, (url, reply.status_code)


def _submit_and_take_back(user):
    with transaction.atomic():
        assert submit_task(user, "Add divide").created
        transaction.set_rollback(True)

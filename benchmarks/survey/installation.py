"""An installation with rows of every kind, tasks that really ran, and a long past."""

import math
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.contrib.contenttypes.models import ContentType
from django.db import connection
from django.db.models import QuerySet

from agents.actions.attachments import attach, checked_files
from agents.actions.comments import MOST_DRAFTS, add_comment
from agents.actions.control import stop_task
from agents.actions.time_travel import fork_task
from agents.features.mcp.models import McpServer
from agents.features.notifications.actions import MOST_WEBHOOKS
from agents.features.notifications.models import Channel, Delivery
from agents.models import Approval, Attachment, Repository, Task
from agents.queries.history import checkpoints_of
from agents.queries.status import pending_approval
from benchmarks.survey.sizes import Size
from benchmarks.survey.tools import Agents
from research.mining.forms import MOST_INSTANCES
from research.models import Evaluation, Suite
from tests.access.areas import AREAS
from tests.support.copies import copy_other_rows, copy_task, lengthen_timeline
from tests.support.server import Server
from tests.support.site import Site
from tests.support.team import one_item
from tests.support.world import MARK, build_world

_AGES = {60: 0.8, 10: 0.18, 1: 0.02}  # In days, with the share of all tasks that is so old.


@dataclass
class Installation:
    server: Server
    people: dict[str, User]
    ids: dict[str, Any]  # As in tests/access.
    finished: Task
    waiting: Task
    not_grown: list[str]  # Tables whose rows could not be copied.


def populate(server: Server, site: Site, agents: Agents, size: Size) -> Installation:
    own = {name: getattr(settings, name) for name in ("READ_ENVIRONMENT", "SANDBOX")}
    site.admin.username = "owner"  # The world has an admin of its own.
    site.admin.save()
    people, ids = build_world(settings, server.directory)
    for area in AREAS:
        ids |= area.populate(people, ids)
    for name, value in own.items():
        setattr(settings, name, value)
    for channel in Channel.objects.exclude(sealed=""):
        channel.seal(f"{site.model.url}/hook", "secret")
        channel.save()
    Repository.objects.filter(pk=ids["repository"]).update(path=str(site.repository))
    repository, user = Repository.objects.get(pk=ids["repository"]), people["submitter"]

    waiting = agents.code(repository, user)
    agents.research(user)
    finished = site.approve_all(site.submit(one_item(), "Add subtract", user=user))
    approval, checkpoint = pending_approval(waiting), checkpoints_of(waiting).order_by("pk").last()
    assert approval and checkpoint and "subtract.py" in approval.files, site.timeline(waiting)
    attach(waiting, checked_files([(f"{MARK}.log", MARK.encode())]), Attachment.Origin.REQUEST)
    fork = fork_task(user, waiting.pk, checkpoint.pk)
    stop_task(user, fork.pk)
    line = {"path": "subtract.py", "side": "new", "line": 1, "text": "Why?"}
    ids |= {
        "task": waiting.pk,
        "approval": approval.pk,
        "tree": approval.tree,
        "checkpoint": checkpoint.pk,
        "fork": fork.pk,
        "last_week": date.today() - timedelta(days=7),
        "draft": add_comment(user, approval.pk, **line).pk,
        "key": Task.objects.get(pk=ids["asking"]).question_key,
        "task_type": ContentType.objects.get_for_model(Task).pk,
    }

    lengthen_timeline(waiting, size.events)
    for days, share in _AGES.items():
        copy_task(finished, math.ceil(share * size.tasks), age=timedelta(days=days))
    copied = Approval.objects.filter(commit=finished.cursor.parent).exclude(task=finished)
    copied.update(commit="1" * 40)  # Or `daedalus verify` would find a copy's approval.
    not_grown = copy_other_rows(size.rows)
    _keep_within_limits(ids)
    if connection.vendor == "postgresql":  # As its autovacuum would have by then.
        with connection.cursor() as cursor:
            cursor.execute("VACUUM ANALYZE")
    return Installation(server, people, ids, finished, waiting, not_grown)


def _keep_within_limits(ids: dict[str, Any]) -> None:
    """Copying rows skips the product's rules. Each limit is left with room for one more."""
    McpServer.objects.update(url=McpServer.objects.get(pk=ids["mcp_server"]).url)
    Delivery.objects.exclude(pk=ids["delivery"]).update(state=Delivery.State.SENT)
    _beyond(Channel.objects.all(), MOST_WEBHOOKS - 1).update(repository=ids["unused"])
    drafts = Approval.objects.get(pk=ids["approval"]).line_comments.all()
    _beyond(drafts, MOST_DRAFTS - 1).delete()
    _beyond(Suite.objects.get(pk=ids["suite"]).searched.all(), MOST_INSTANCES - 1).delete()
    Evaluation.objects.filter(results=None).update(state=Evaluation.State.FINISHED)


def _beyond(rows: QuerySet[Any], count: int) -> QuerySet[Any]:
    return rows.filter(pk__in=list(rows.order_by("pk").values_list("pk", flat=True)[count:]))

"""One person of each kind and one row of each kind, for tests that visit every route."""

from agents.accounts.actions.invitations import invite
from agents.accounts.actions.tokens import issue_token
from agents.accounts.actions.users import add_user
from agents.actions.attachments import attach, checked_files, store_files
from agents.actions.comments import add_comment
from agents.adapters.workspace.workspace import checkpoint_store
from agents.engine.history.entries import append_checkpoint
from agents.features.memories.actions import add_memory
from agents.features.notifications.actions import add_webhook, send_test
from agents.flow.table import Phase
from agents.models import Attachment, AuditRecord, ModelCall, Role
from agents.models.model_profiles import ModelProfile
from agents.queries.history import checkpoints_of
from checkpoints.store import Store
from tests.support.planned_tasks import make_task, open_gate
from tests.support.repositories import make_repository
from tests.support.rows import a_repository

# In the repository's name and in all that it holds, so that a leak is plain to see.
MARK = "classified"
PASSWORD = "a long test password"
_ROLES = {
    "outsider": Role.NONE,
    "neighbour": Role.NONE,  # Maintains another repository, which opens the admin.
    "viewer": Role.VIEWER,
    "developer": Role.DEVELOPER,
    "submitter": Role.DEVELOPER,
    "maintainer": Role.MAINTAINER,
    "admin": Role.ADMIN,
}


def build_world(settings, directory):
    """The people by name, and the ids of the rows by kind."""
    settings.DAEDALUS_HOME = directory / "home"
    settings.DAEDALUS_WORKSPACE_DIR = directory / "workspaces"
    settings.READ_ENVIRONMENT = dict
    settings.SANDBOX = "local"  # No command runs, and any other choice is tried out first.
    settings.EMAIL_ENABLED = True
    people = {
        name: add_user(name, role, PASSWORD, email=f"{name}@daedalus.invalid")
        for name, role in _ROLES.items()
    }
    admin, submitter, neighbour = people["admin"], people["submitter"], people["neighbour"]
    neighbour.memberships.create(repository=a_repository("other"), role=Role.MAINTAINER)
    neighbour.is_staff = True
    neighbour.save()

    repository, folder = a_repository(MARK), make_repository(directory / "calc")
    snapshot = Store(checkpoint_store(repository.store_directory), folder).snapshot().id

    def task(**fields):
        return make_task(repository, submitter, f"Add {MARK}", snapshot=snapshot, **fields)

    running = task()
    files = checked_files([(f"{MARK}.log", MARK.encode())])
    store_files(files)
    attach(running, files, Attachment.Origin.REQUEST)
    append_checkpoint(running, "Before write_file")
    running.save()
    approval = open_gate(task())
    member = add_user("member", Role.NONE, None)
    channel, _ = add_webhook(admin, "https://hooks.invalid/", repository=repository)
    line = {"path": approval.files[0], "side": "new", "line": 1, "text": MARK}
    tokens = {"prompt_tokens": 1, "completion_tokens": 1}
    review = task(intent="review", reviewed_ref="refs/pull/1/head", context={"reviewed_branch": ""})
    report = review.approvals.create(type="review", state="reported")
    report.checks.add(check := review.checks.create(kind="branch_review", outcome="failed"))
    rows = {
        "review": review,
        "finding": check.findings.create(severity="minor", **line),
        "repository": repository,
        "unused": a_repository(f"{MARK}-unused"),
        "task": running,
        "fork": task(forked_from=running),
        "asking": task(phase=Phase.WAITING_FOR_INPUT, question=f"{MARK}?"),
        "updating": task(base_branch="main", base_commit="1" * 40, wants_update=True),
        "checkpoint": checkpoints_of(running).last(),
        "plan": running.plan,
        "item": running.plan.items.get(),
        "approval": approval,
        "plan_approval": open_gate(task(), "plan"),
        "draft": add_comment(submitter, approval.pk, **line),
        "memory": add_memory(admin, repository, {"text": MARK}),
        "call": ModelCall.objects.create(task=running, role="planner", model=MARK, **tokens),
        "record": AuditRecord.objects.filter(repository=repository).first(),
        "profile": ModelProfile.objects.create(name="ollama:small"),
        "user": member,
        "membership": member.memberships.create(repository=repository),
        "token": issue_token(submitter, MARK, by=submitter)[0],
        "invitation": invite(admin, Role.VIEWER, repository_id=repository.pk).invitation,
        "channel": channel,
        "delivery": send_test(admin, channel.pk),
    }
    return people, {kind: row.pk for kind, row in rows.items()} | {
        "folder": folder,
        "attachment": files[0].key,
    }

import pytest
from django.utils import timezone

from agents.features.forges.actions.accounts import link_account
from agents.features.forges.actions.pull_requests import open_pull_request
from agents.features.forges.clients.base import Account
from agents.features.forges.jobs.runner import run_due_jobs
from agents.features.forges.models import ForgeDelivery, PullRequest, ReviewedPullRequest
from agents.models import Repository, Role, Task
from tests.support.forge_servers import REVIEWER, GitHubServer, GitLabServer
from tests.support.ready_tasks import make_ready
from tests.support.rows import a_user


@pytest.fixture(params=[GitHubServer, GitLabServer])
def forge(request, db, settings, tmp_path, repository, client):
    with request.param(tmp_path, repository) as forge:

        def deliver(delivery):
            body, headers = delivery
            address = f"/api/v1/webhooks/{forge.kind}/"
            return client.post(address, body, "application/json", headers=headers)

        def hear(*deliveries):
            """What came of the last."""
            assert {deliver(each).status_code for each in deliveries} == {202}
            _later()
            return ForgeDelivery.objects.latest("id")

        def propose(task):
            pull = open_pull_request(forge.admin, task.pk)
            _later()
            return PullRequest.objects.get(pk=pull.pk)

        forge.deliver, forge.hear, forge.propose, forge.later = deliver, hear, propose, _later
        forge.settings = forge.environment()
        settings.READ_ENVIRONMENT = forge.settings.copy
        settings.DAEDALUS_HOME = tmp_path / "home"
        settings.DAEDALUS_WORKSPACE_DIR = tmp_path / "home" / "workspaces"
        forge.admin = a_user("boss", Role.ADMIN)
        forge.repository = Repository.objects.create(name="calc", url=forge.project_url)
        link_account(forge.admin, forge.kind, Account(REVIEWER, "reviewer"), forge.admin)
        yield forge


@pytest.fixture
def ready(forge):
    fields = {"text": "Add subtract", "context": {"closes": [42]}, "stored_cursor": {}}
    task = Task.objects.create(repository=forge.repository, submitter=forge.admin, **fields)
    return make_ready(task, forge)


@pytest.fixture
def opened(forge, ready):
    return forge.propose(ready)


def _later():
    for model in (PullRequest, ForgeDelivery, ReviewedPullRequest):
        model.objects.exclude(due=None).update(due=timezone.now())
    run_due_jobs()

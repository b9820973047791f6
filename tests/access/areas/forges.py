from agents.features.forges.models import ForgeAccount, ForgeDelivery, PullRequest
from agents.flow.cursor import Cursor
from agents.flow.table import Phase, StepName
from agents.models import Task
from tests.access.routes import ADMIN, ANYONE, SUBMITTER, Row, model_pages

LINK = {"forge": "github", "account_id": 2, "user": "developer"}

API = [
    Row("api:task-pull-request", "POST", "ready_task", SUBMITTER),
    *(Row(f"api:webhook-{kind}", "POST", "", ANYONE, answers=401) for kind in ("github", "gitlab")),
    Row("api:forge-account-list", "GET", "", ADMIN),
    Row("api:forge-account-list", "POST", "", ADMIN, LINK),
    Row("api:forge-account-detail", "DELETE", "forge_account", ADMIN),
    Row("api:forge-delivery-list", "GET", "", ADMIN),
]
PAGES = [
    Row("open_pull_request", "POST", "ready_task", SUBMITTER),
    Row("forge_settings", "GET", "", ADMIN),
    Row("forge_settings", "POST", "", ADMIN, {"kind": "github"}),
    Row("forget_forge_secret", "POST", "", ADMIN, {"name": "GITHUB_TOKEN"}),
    Row("check_forge", "POST", "", ADMIN, {"kind": "github"}),  # With no token, it calls nobody.
]
ADMIN_PAGES = [
    *model_pages("agents_forgeaccount", "forge_account", ADMIN, adds=ADMIN),
    *model_pages("agents_forgedelivery", "forge_delivery", ADMIN),
]
ADMIN_MODELS = {"ForgeAccount", "ForgeDelivery"}


def populate(people, ids):
    forge = "https://github.com"
    account = ForgeAccount.objects.create(forge=forge, account_id=1, user=people["submitter"])
    delivery = ForgeDelivery.objects.create(forge=forge, sender_id=1, outcome="ignored", due=None)
    # Its pull request is open already, so asking for it needs no forge.
    ready = Task.objects.create(
        repository=Task.objects.get(pk=ids["task"]).repository,
        submitter=people["submitter"],
        text="Add subtract",
        phase=Phase.COMPLETE,
        intent="code",
        branch="feature/ready",
        stored_cursor=Cursor(StepName.FINISH, parent="1" * 40).dump(),
    )
    PullRequest.objects.create(
        task=ready, repository=ready.repository, branch=ready.branch, state="opened", due=None
    )
    return {"ready_task": ready.pk, "forge_account": account.pk, "forge_delivery": delivery.pk}

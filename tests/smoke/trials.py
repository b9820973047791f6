"""One small task for each outside party. Each returns what it saw, or raises why it failed."""

import uuid
from contextlib import ExitStack
from urllib.parse import quote

import httpx

from agents.adapters.providers.settings import default_model_of
from agents.adapters.workspace.forge_hosts import host_of
from agents.adapters.workspace.origin import Origin
from agents.adapters.workspace.remotes import parse_remote
from tests.smoke.installation import Failed, at_gate, at_rest, completed, installation
from tests.smoke.parties import model_setting
from tests.support.repositories import git
from tests.support.team import Team, item, one_item, write
from tests.support.waiting import wait_until

MOST_DOLLARS = 1
MOST_TOKENS = 200_000

_REQUEST = "Add subtract(a, b) to calc.py, with one unit test. Do it as a single item."
_CHANNELS, _LINKS = "/api/v1/notification-channels/", "/api/v1/telegram/links/"
_LINK_ACCOUNT = """
from django.contrib.auth.models import User
from agents.features.telegram.actions import issue_link_code, link_account
link_account(issue_link_code(User.objects.get()).code, {:d}, "Smoke test")
"""


def try_provider(provider, settings):
    model = settings.get(model_setting(provider)) or default_model_of(provider, settings)
    if not model:
        raise Failed(f"It has no default model: set {model_setting(provider)}.")
    with installation(settings | {"DAEDALUS_MODEL": model}) as (server, api):
        task = api.submit(_REQUEST, max_tokens=MOST_TOKENS, max_cost_usd=MOST_DOLLARS)
        if (at_rest(api, task)["question"] or "").startswith("The price of"):
            api.post(f"/api/v1/tasks/{task}/resume/")  # It is unknown, so only tokens count.
        status = completed(api, task)
        if "def subtract" not in git(server.directory / "calc", "diff", "main", status["branch"]):
            raise Failed("What was committed has no subtract function.")
        models = ", ".join({call["model"] for call in api.get("/api/v1/usage/")["results"]})
    tokens, usd = status["usage"]["total_tokens"], status["usage"]["cost_usd"]
    cost = "unknown" if usd is None else f"${usd:.4f}"
    return f"{models} made a commit. Tokens: {tokens:,}. Cost: {cost}"


def try_forge(prefix, server, api, model):
    settings = server.environment
    _require(settings, f"{prefix}_TOKEN", f"SMOKE_{prefix}_REPO")
    remote = parse_remote(settings[f"SMOKE_{prefix}_REPO"])
    host = remote and remote.scheme != "ssh" and host_of(remote, settings)
    if not host or host.kind != prefix.lower():
        raise Failed(f"Set SMOKE_{prefix}_REPO to the web address of a repository on that forge.")
    commands = {f"{name}_command": "true" for name in ("setup", "lint", "build", "test")}
    repository = api.post("/api/v1/repositories/", url=remote.url, **commands)

    mark, issue = uuid.uuid4().hex[:8], settings.get(f"SMOKE_{prefix}_ISSUE", "").lstrip("#")
    model.script = Team([item("Add a smoke test file", write(f"smoke-{mark}.txt", "Delete me.\n"))])
    request = f"Smoke {mark}: add a file" + (f", and see issue #{issue}" if issue else "")
    task = api.submit(request, repo=repository["name"])
    branch = at_gate(api, task)["pending_approval"]["branch"]
    if issue and not any(f"#{issue} (" in entry["message"] for entry in api.logs(task)):
        raise Failed(f"Issue #{issue} was not read: check its number, and the token's rights.")
    with ExitStack() as cleanup:
        cleanup.callback(_delete_branch, server, Origin(host.git_url(remote.url), host), branch)
        cleanup.callback(api.http.post, f"/api/v1/tasks/{task}/stop/")  # Or it might push later.
        completed(api, task)
        api.post(f"/api/v1/tasks/{task}/pull-request/")

        def answered():
            pull = api.status(task)["pull_request"]
            return pull if pull["url"] or pull["problem"] else None

        pull = wait_until(answered, "the pull request", every=0.5)
        if not pull["url"]:
            raise Failed(pull["problem"])
        _close(host, host.project_path(remote), pull["number"])
    return f"opened and closed {pull['url']}, and deleted its branch"


def _close(host, project, number):
    if host.kind == "github":
        method, path, body = "PATCH", f"repos/{project}/pulls/{number}", {"state": "closed"}
    else:
        method, body = "PUT", {"state_event": "close"}
        path = f"projects/{quote(project, safe='')}/merge_requests/{number}"
    headers = {"Authorization": f"Bearer {host.token}"}
    reply = httpx.request(method, f"{host.api_url}/{path}", json=body, headers=headers, timeout=30)
    if not reply.is_success:
        raise Failed(f"Closing request {number} got {reply.status_code}: close it by hand.")


def _delete_branch(server, origin, branch):
    checkout = server.directory / "calc"  # git pushes only from a repository, and any will do.
    if branch in origin.branches(checkout):
        origin.run(checkout, "push", origin.address, f":refs/heads/{branch}", timeout=60)


def try_telegram(server, api, model):
    _require(server.environment, "TELEGRAM_BOT_TOKEN", "TELEGRAM_ALLOWED_USER_IDS")
    person = server.environment["TELEGRAM_ALLOWED_USER_IDS"].replace(",", " ").split()[0]
    said = server.command("doctor", check=False).stdout
    if problems := [line for line in said.splitlines() if line.startswith("PROBLEM  telegram")]:
        raise Failed(problems[0].partition(": ")[2])
    server.manage("shell", "--command", _LINK_ACCOUNT.format(int(person)))
    [link] = api.get(_LINKS)["results"]
    _task_at_its_gate(server, api, model)

    def is_sent():
        found = server.query("SELECT state FROM agents_telegrammessage WHERE kind = 'approval'")
        is_closed = api.get(_LINKS)["results"][0]["blocked"]
        if is_closed or ("failed",) in found:
            raise Failed(f"Telegram took no message for {person}: write /start to the bot first.")
        return set(found) == {("sent",)}

    wait_until(is_sent, "Telegram to take the approval", every=0.5)
    api.http.delete(f"{_LINKS}{link['id']}/")  # It need not hear of the next party's task.
    return f"sent an approval and its diff to {person}"


def try_mail(server, api, model):
    _require(server.environment, "EMAIL_URL", "SMOKE_EMAIL_TO")
    channel = api.post(_CHANNELS, email=True)["id"]
    _task_at_its_gate(server, api, model)

    def tried():
        delivery = api.get(f"{_CHANNELS}{channel}/")["last_delivery"] or {}
        return delivery if delivery.get("state") == "sent" or delivery.get("problem") else None

    if problem := wait_until(tried, "the mail server", every=0.5)["problem"]:
        raise Failed(problem)
    return f"the server took a message for {server.environment['SMOKE_EMAIL_TO']}"


def _task_at_its_gate(server, api, model):
    model.script = one_item()
    at_gate(api, api.submit("Smoke test: add subtract", repo=str(server.directory / "calc")))


def _require(settings, *names):
    if missing := [name for name in names if name not in settings]:
        raise Failed(f"Set {' and '.join(missing)} too.")

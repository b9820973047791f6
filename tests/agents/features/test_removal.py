"""Deleting a feature's folder and its line in INSTALLED_APPS leaves a project that works."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from django.apps import apps

from tests.support.model_server import ModelServer
from tests.support.repositories import make_repository, trees_on
from tests.support.server import Server
from tests.support.team import two_items

ROOT = Path(__file__).parents[3]
FEATURES = sorted(each.parent.name for each in ROOT.glob("agents/features/*/__init__.py"))
DEPENDANTS = {"forges": ["telegram"]}

# Run in the copy. Imports every module, runs Django's checks, and prints each page's status.
_VISIT = """
import importlib, json, pkgutil, sys
import django
django.setup()
from django.contrib import admin
from django.contrib.auth.models import User
from django.core.management import call_command
from django.test import Client
from django.urls import reverse
import agents

for module in pkgutil.walk_packages(agents.__path__, "agents."):
    if not module.name.startswith("agents.adapters."):  # Slow to load, and below every feature.
        importlib.import_module(module.name)
call_command("check", fail_level="WARNING", stdout=sys.stderr)
browser = Client(SERVER_NAME="localhost")
browser.force_login(User.objects.get(username="owner"))
lists = [
    reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_changelist")
    for model in django.apps.apps.get_models()
    if admin.site.is_registered(model)
]
pages = {path: browser.get(path, follow=True).status_code for path in sys.argv[1:] + lists}
print(json.dumps({"package": agents.__path__[0], "pages": pages}))
"""


def copy_without(features, folder):
    for name in ("agents", "checkpoints", "daedalus_site", "research", "static", "templates"):
        shutil.copytree(ROOT / name, folder / name)
    settings = folder / "daedalus_site/settings.py"
    for feature in features:
        shutil.rmtree(folder / "agents/features" / feature)
        before, after = settings.read_text().split(f'    "agents.features.{feature}",\n')
        settings.write_text(before + after)
    return folder


def assert_serves_pages(project, server, task, approval):
    paths = [
        *("/", "/account/", "/settings/", f"/tasks/{task}/", f"/tasks/{task}/checkpoints/"),
        *(f"/approvals/{approval}/", f"/approvals/{approval}/files/"),
        *("/admin/", f"/admin/agents/approval/{approval}/change/"),
        *("/api/v1/", "/api/v1/schema/", f"/api/v1/tasks/{task}/", "/api/v1/approvals/"),
    ]
    environment = {"PYTHONPATH": str(project), "DJANGO_SETTINGS_MODULE": "daedalus_site.settings"}
    done = subprocess.run(
        [sys.executable, "-c", _VISIT, *paths],
        cwd=server.directory,
        env=server.environment | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
    assert seen["package"] == str(project / "agents")
    assert seen["pages"] == dict.fromkeys([*paths, *seen["pages"]], 200)


@pytest.fixture(scope="module")
def core(tmp_path_factory):
    """A running installation of a copy that has no feature, its API and its repository."""
    folder = tmp_path_factory.mktemp("core")
    repository = make_repository(folder / "calc")
    project = copy_without(FEATURES, folder / "project")
    with ModelServer(two_items()) as model:
        settings = model.environment() | {"TARGET_REPO_PATH": repository, "PYTHONPATH": project}
        with Server(folder / "server", settings) as server:
            api = server.add_user("owner")
            yield server.start(workers=1), api, repository


@pytest.fixture(scope="module")
def waiting(core):
    """The ids of a task that waits for a review, and of its approval."""
    _, api, _ = core
    task = api.submit()
    return task, api.settle(task)["pending_approval"]["id"]


@pytest.mark.slow
def test_without_any_feature_a_task_runs_to_its_approved_commits(core):
    server, api, repository = core
    assert api.http.get("/api/v1/insights/").status_code == 404  # So the copy is what runs.

    task = api.submit()
    approvals, status = api.approve_all(task)

    assert status["phase"] == "complete", status
    assert len(approvals) == 2
    assert trees_on(repository, status["branch"]) == [each["tree"] for each in approvals]
    assert_serves_pages(Path(server.environment["PYTHONPATH"]), server, task, approvals[0]["id"])
    assert "Traceback" not in server.output


@pytest.mark.slow
@pytest.mark.parametrize("feature", FEATURES)
def test_without_one_feature_the_rest_imports_and_serves_its_pages(
    feature, core, waiting, tmp_path
):
    project = copy_without([feature, *DEPENDANTS.get(feature, [])], tmp_path)

    assert_serves_pages(project, core[0], *waiting)


def test_every_feature_is_installed():
    names = (config.name for config in apps.get_app_configs())
    installed = sorted(name for name in names if name.startswith("agents.features."))

    assert installed == [f"agents.features.{feature}" for feature in FEATURES]


def test_the_models_of_features_have_the_label_agents():
    """The label is part of their table names, and their migrations are those of `agents`."""
    models = [each for each in apps.get_models() if each.__module__.startswith("agents.features.")]

    assert {model._meta.app_label for model in models} == {"agents"}

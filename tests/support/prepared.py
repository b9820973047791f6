"""States of a `site` that are built once in each test process, and then copied for each test.

A state is the rows, the home, the repository and the model's requests that its builder left. Rows
and stores hold absolute paths, so every copy is put in the folder where the state was built.
"""

import atexit
import copy
import functools
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from django.apps import apps
from django.contrib.auth.models import User
from django.db import transaction

from agents.models import Task

_states = {}


@dataclass
class _State:
    files: Path
    rows: list
    admin_id: int
    task_id: int
    script: object
    requests: list


def prepared_task(site, settings, build):
    """The task that `build(site)` returns, with `site` as `build` leaves it."""
    assert not Task.objects.exists(), "Prepare the state before the test submits any task."
    live = _folder() / "live"
    shutil.rmtree(live, ignore_errors=True)
    repository, site.repository = site.repository, live / site.repository.name
    site.environment["TARGET_REPO_PATH"] = str(site.repository)
    settings.DAEDALUS_HOME = live / "home"
    settings.DAEDALUS_WORKSPACE_DIR = live / "home" / "workspaces"
    if state := _states.get(build):
        shutil.copytree(state.files, live, symlinks=True)
        _insert(state.rows, {state.admin_id: site.admin.pk})
        site.model.script = copy.deepcopy(state.script)
        site.model.requests += state.requests
    else:
        shutil.copytree(repository, site.repository, symlinks=True)
        state = _states[build] = _record(site, build, live)
    return Task.objects.get(pk=state.task_id)


@functools.cache
def _folder():
    folder = tempfile.mkdtemp(prefix="daedalus-prepared-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder).resolve()


def _record(site, build, live):
    earlier = set(_all_rows())
    task = build(site)
    return _State(
        files=shutil.copytree(live, _folder() / str(len(_states)), symlinks=True),
        rows=[row for row in _all_rows() if row not in earlier],
        admin_id=site.admin.pk,
        task_id=task.pk,
        script=copy.deepcopy(site.model.script),
        requests=list(site.model.requests),
    )


def _all_rows():
    models = [
        model for model in apps.get_models(include_auto_created=True) if not model._meta.proxy
    ]
    return [row for model in models for row in model._base_manager.all()]


@transaction.atomic
def _insert(rows, new_user_ids):
    """The database never gives an id out twice, so those of the recorded rows are still free."""
    for row in map(copy.copy, rows):
        for field in row._meta.concrete_fields:
            if field.related_model is User and (user_id := getattr(row, field.attname)):
                setattr(row, field.attname, new_user_ids[user_id])
        row.save_base(raw=True, force_insert=True)

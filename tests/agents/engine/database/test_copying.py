"""Copying rows between databases, as a backup of PostgreSQL and a restore into it do."""

import shutil

import pytest
from django.apps import apps

from agents.engine.database.copying import copy_rows, sqlite_file
from agents.engine.database.migrating import migrate
from agents.features.memories.models import Memory
from agents.models import Repository

pytestmark = pytest.mark.slow


def test_the_rows_of_a_feature_that_is_not_installed_are_copied_too(
    tmp_path, django_db_blocker, monkeypatch
):
    with django_db_blocker.unblock(), sqlite_file(tmp_path / "source") as source:
        migrate(source.alias)
        shutil.copy(tmp_path / "source", tmp_path / "target")
        (repository,) = Repository.objects.using(source.alias).bulk_create([Repository(name="a")])
        Memory.objects.using(source.alias).bulk_create([Memory(repository=repository, text="Kept")])
        installed = [each for each in apps.get_models(True) if each is not Memory]

        with sqlite_file(tmp_path / "target") as target:
            with monkeypatch.context() as patched:
                patched.setattr(apps, "get_models", lambda **options: installed)
                copy_rows(source, target)

            assert [each.text for each in Memory.objects.using(target.alias)] == ["Kept"]

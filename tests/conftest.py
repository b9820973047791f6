import functools
import gc
import os
import time
from contextlib import suppress

import pytest

from tests.support.disks import own_disk
from tests.support.model_server import ModelServer
from tests.support.programs import past_shims
from tests.support.repositories import make_repository
from tests.support.team import one_item, two_items

# Longest first, so that no process is left with a long file while the others have finished.
_ORDER = (
    "tests/crashes/",
    "tests/journeys/",
    "tests/browser/",
    "tests/agents/flow/steps/",
    "tests/conformance/",
    "tests/agents/",
)

# A test that uses one of these mounts a disk, starts Docker or runs a real terminal agent.
_SLOW_FIXTURES = {"disk", "engine", "agents"}


def pytest_itemcollected(item):
    if _SLOW_FIXTURES.intersection(item.fixturenames):
        item.add_marker(pytest.mark.slow)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    items.sort(key=lambda test: [not test.nodeid.startswith(folder) for folder in _ORDER])


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: run by `make test-slow`, and left out of `make test`")
    # By default, the collector walks all of Django and litellm every few seconds.
    gc.set_threshold(50_000, 20, 20)


@pytest.fixture(scope="session", autouse=True)
def same_examples_in_every_run():
    """Hypothesis also draws the literals of whichever modules earlier tests have imported."""
    with pytest.MonkeyPatch.context() as patch:
        if "FUZZ_EXAMPLES" not in os.environ:
            with suppress(ImportError, AttributeError):  # It has no public switch for that.
                from hypothesis.internal.conjecture import providers

                patch.setattr(providers, "_get_local_constants", providers.Constants)
        yield


@pytest.fixture
def within_one_day():
    """For a test that midnight, in UTC, would upset."""
    if (left := -time.time() % 86400) < 60:
        time.sleep(left)


@pytest.fixture(scope="session")
def django_db_keepdb():
    """Whether Django finds the test database ready. On SQLite it is put there, as a copy."""
    from django.db import connection

    from tests.support.migrated import copy_migrated_database

    if connection.vendor != "sqlite":
        return False
    copy_migrated_database(connection.settings_dict["TEST"]["NAME"])
    return True


@pytest.fixture(scope="session")
def django_db_setup(django_db_setup, django_db_blocker):
    """Tables are emptied between tests, which the audit trail would refuse."""
    from django.db import connection
    from django.test import TransactionTestCase

    from tests.support.database import empty_tables

    with django_db_blocker.unblock(), connection.cursor() as cursor:
        table = " ON agents_auditrecord" if connection.vendor == "postgresql" else ""
        cursor.execute(f"DROP TRIGGER audit_no_delete{table}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TransactionTestCase, "_fixture_teardown", empty_tables)
        yield


@pytest.fixture
def model():
    """The stand-in model server. Set its `script` to change what it answers."""
    with ModelServer(two_items()) as server:
        yield server


@pytest.fixture
def repository(tmp_path):
    return make_repository(tmp_path / "calc")


@pytest.fixture
def site(transactional_db, settings, tmp_path, model, repository, monkeypatch):
    """An installation in this process, with `repository` as its default target."""
    from tests.support.server import sandbox_setting
    from tests.support.site import Site

    monkeypatch.setenv("PATH", past_shims(os.environ["PATH"]))
    environment = model.environment() | {"TARGET_REPO_PATH": str(repository)}
    settings.DAEDALUS_HOME = tmp_path / "home"
    settings.DAEDALUS_WORKSPACE_DIR = tmp_path / "home" / "workspaces"
    settings.READ_ENVIRONMENT = environment.copy
    settings.SANDBOX = sandbox_setting()
    settings.MAX_ITERATIONS_PER_ITEM = 5
    return Site(model, repository, environment)


@pytest.fixture
def prepared(site, settings):
    """`prepared(build)` gives the task of `build(site)`, and only the first test pays for it.

    Change no setting and no file before the call. After it, the repository is `site.repository`.
    """
    from tests.support.prepared import prepared_task

    return functools.partial(prepared_task, site, settings)


@pytest.fixture
def at_gate(prepared):
    """The task of `one_item()`, whose change awaits approval in `site`."""
    return prepared(_one_item_at_its_gate)


def _one_item_at_its_gate(site):
    return site.start(one_item())


@pytest.fixture
def disk(tmp_path):
    """A small file system that the test may fill, or cut the power of."""
    with own_disk(tmp_path / "machine", megabytes=48) as disk:
        yield disk


@pytest.fixture
def site_on_disk(site, disk, settings):
    """`site`, with its home on `disk`. Its database is not there."""
    settings.DAEDALUS_HOME = disk.path / "home"
    settings.DAEDALUS_WORKSPACE_DIR = disk.path / "home" / "workspaces"
    return site


@pytest.fixture
def backend():
    """That of `server`: "sqlite", or "postgres" for PostgreSQL with Redis."""
    return os.environ.get("TEST_DATABASE", "sqlite")


@pytest.fixture
def server(tmp_path, model, repository, backend):
    """An installation of real processes, not yet started, with the same model and target."""
    from tests.support.server import Server

    settings = model.environment() | {"TARGET_REPO_PATH": repository}
    with Server(tmp_path / "server", settings, backend=backend) as installation:
        yield installation

import pytest

from tests.support.model_server import ModelServer
from tests.support.repositories import make_repository
from tests.support.team import two_items


@pytest.fixture(scope="session")
def django_db_setup(django_db_setup, django_db_blocker):
    """Tables are emptied between tests, which the audit trail would refuse."""
    from django.db import connection

    with django_db_blocker.unblock(), connection.cursor() as cursor:
        cursor.execute("DROP TRIGGER audit_no_delete")


@pytest.fixture
def model():
    """The stand-in model server. Set its `script` to change what it answers."""
    with ModelServer(two_items()) as server:
        yield server


@pytest.fixture
def repository(tmp_path):
    return make_repository(tmp_path / "calc")


@pytest.fixture
def site(transactional_db, settings, tmp_path, model, repository):
    """An installation in this process, with `repository` as its default target."""
    from tests.support.server import sandbox_setting
    from tests.support.site import Site

    environment = model.environment() | {"TARGET_REPO_PATH": str(repository)}
    settings.DAEDALUS_HOME = tmp_path / "home"
    settings.DAEDALUS_WORKSPACE_DIR = tmp_path / "home" / "workspaces"
    settings.READ_ENVIRONMENT = environment.copy
    settings.SANDBOX = sandbox_setting()
    settings.MAX_ITERATIONS_PER_ITEM = 5
    return Site(model, repository, environment)


@pytest.fixture
def server(tmp_path, model, repository):
    """An installation of real processes, not yet started, with the same model and target."""
    from tests.support.server import Server

    settings = model.environment() | {"TARGET_REPO_PATH": repository}
    with Server(tmp_path / "server", settings) as installation:
        yield installation

import pytest

from agents.accounts.actions.users import add_user
from agents.models import Repository, Role
from tests.support.server import PASSWORD


@pytest.fixture(autouse=True)
def plain_installation(settings):
    settings.PUBLIC_URL = "https://daedalus.example"
    settings.SANDBOX = "local"  # Else each first page would try the sandboxes.


@pytest.fixture
def admin(db):
    return add_user("admin", Role.ADMIN, PASSWORD)


@pytest.fixture
def developer(db):
    return add_user("developer", Role.DEVELOPER, PASSWORD, email="developer@example.com")


@pytest.fixture
def calc(db):
    return Repository.objects.create(name="calc", path="/srv/calc")


@pytest.fixture
def outbox(settings, mailoutbox):
    settings.EMAIL_ENABLED = True
    return mailoutbox

import pytest
from django.test import Client

from agents.accounts.actions.users import add_user
from agents.api.limits import RequestRate
from agents.models import Role
from tests.support.rows import a_repository
from tests.support.tokens import create_token


class ApiClient(Client):
    """Sends JSON with a token. A path with no leading slash is under /api/v1/."""

    def __init__(self, user):
        super().__init__(headers={"Authorization": f"Token {create_token(user)}"})
        self.user = user

    def read(self, path, /, **query):
        response = self.get(self._url(path), query)
        assert response.status_code == 200, response.text
        return response.json()

    def send(self, method, path, /, **body):
        return getattr(self, method.lower())(self._url(path), body, "application/json")

    def _url(self, path):
        return path if path.startswith("/") else f"/api/v1/{path}"


@pytest.fixture(autouse=True)
def no_requests_counted_yet():
    RequestRate.cache.clear()
    yield
    RequestRate.cache.clear()


@pytest.fixture
def calc(db, settings, tmp_path):
    settings.READ_ENVIRONMENT = dict
    settings.DAEDALUS_HOME = tmp_path / "home"
    return a_repository()


@pytest.fixture
def root(db):
    return ApiClient(add_user("root", Role.ADMIN, None))


@pytest.fixture
def maintainer(db):
    return ApiClient(add_user("maintainer", Role.MAINTAINER, None))


@pytest.fixture
def developer(db):
    return ApiClient(add_user("developer", Role.DEVELOPER, None))

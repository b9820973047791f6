from functools import partial

import pytest
from django.contrib.auth.models import User
from django.core.handlers.wsgi import WSGIHandler

from agents.api.limits import RequestRate
from agents.models import Role
from tests.support.client import Terminal, WebServer, on_the_server, run_here
from tests.support.rows import a_user
from tests.support.tokens import create_token


@pytest.fixture
def admin(request, transactional_db, settings, tmp_path):
    if "site" in request.fixturenames:
        request.getfixturevalue("site")
        return User.objects.get()
    settings.READ_ENVIRONMENT = dict
    settings.DAEDALUS_HOME = tmp_path
    return a_user("admin", Role.ADMIN)


@pytest.fixture
def web(transactional_db):
    with WebServer(WSGIHandler()) as server:
        yield server
    RequestRate.cache.clear()


@pytest.fixture
def access(web, admin):
    return {"DAEDALUS_SERVER": web.url, "DAEDALUS_TOKEN": create_token(admin)}


@pytest.fixture
def laptop(access):
    return partial(run_here, access)


@pytest.fixture(params=["laptop", "server"])
def daedalus(request, admin):
    """Runs a command over each transport."""
    return request.getfixturevalue("laptop") if request.param == "laptop" else on_the_server


@pytest.fixture
def terminal(access, tmp_path):
    home, opened = tmp_path / "laptop", []
    home.mkdir()

    def start(*arguments):
        opened.append(Terminal(home, access, *arguments))
        return opened[-1]

    yield start
    for each in opened:
        each.close()
    assert list(home.iterdir()) == []

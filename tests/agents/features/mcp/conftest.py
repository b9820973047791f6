import pytest

from agents.features.mcp.actions import save_server
from agents.flow.table import StepName
from tests.support.fabrications import coder_who
from tests.support.mcp_server import TOKEN, Tracker
from tests.support.repositories import remove_python


@pytest.fixture
def tracker():
    with Tracker() as server:
        yield server


@pytest.fixture
def planned(prepared):
    """A task whose coder is next."""
    return prepared(_plan)


def _plan(site):
    remove_python(site.repository)
    return site.work(site.submit(coder_who()), until=StepName.CODE)


@pytest.fixture
def added(site, planned, tracker):
    """The tracker, as a server of that task's repository."""
    fields = {"name": "tracker", "url": tracker.url, "token": TOKEN}
    return save_server(site.admin, None, fields | {"repositories": [planned.repository]})

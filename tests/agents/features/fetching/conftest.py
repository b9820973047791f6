import pytest

from tests.agents.features.fetching.servers import documentation


@pytest.fixture
def docs():
    with documentation() as server:
        yield server

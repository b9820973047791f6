import pytest

from tests.support.ddl_project import Project
from tests.support.terminal_agents import AgentProject


@pytest.fixture
def bare_project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def project(bare_project):
    bare_project.write({"src/app.py": "one\n"})
    bare_project.ddl("init")
    return bare_project


@pytest.fixture
def agents(tmp_path):
    """A project in which the real agent programs run."""
    project = AgentProject(tmp_path)
    project.write({"src/app.py": "one\n"})
    project.ddl("init")
    return project

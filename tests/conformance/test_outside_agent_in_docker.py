"""An outside agent that is in the repository's image, and not on the server."""

import io
import tarfile

from agents.actions.control import resume_task
from tests.support import programs, terminal_agents
from tests.support.engine import IMAGE
from tests.support.outside_agents import Outside, shell, steps
from tests.support.repositories import remove_python


def image_with_opencode(engine):
    if not (program := terminal_agents.PROGRAMS["opencode"]).exists():
        programs.unavailable("the agents are not installed: run .ci/agents/install")
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w") as tar:
        tar.add(program.resolve(), "opencode")
    container = engine.create_container(IMAGE, "true", network_disabled=True)
    engine.put_archive(container, "/usr/bin", archive.getvalue())
    engine.commit(container, "daedalus-tests-opencode", "latest")
    engine.remove_container(container)
    return "daedalus-tests-opencode:latest"


def test_it_works_in_a_container_once_the_image_has_it(engine, site, settings):
    remove_python(site.repository)
    settings.SANDBOX, settings.SANDBOX_IMAGE = "docker", IMAGE
    site.environment |= {"CODER_1_AGENT": "opencode", "TEST_COMMAND": "true"}
    task = site.start(Outside(steps(first_one=shell("opencode", "echo first_one > log.txt"))))
    assert task.error.startswith(f"The image {IMAGE} lacks opencode")

    settings.SANDBOX_IMAGE = image_with_opencode(engine)
    resume_task(site.admin, task.pk)

    assert site.gate(task).files == ["log.txt"]
    assert site.checkpoint(task, "Before bash echo first_one")
    assert any("session" in entry.details for entry in task.entries.all())

"""The checks of `daedalus doctor` for coders that are outside agents."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from django.conf import settings

from agents.adapters.outside.programs import BUILT_IN, program_named
from agents.adapters.sandbox import Profile
from agents.adapters.sandbox.images import docker_problem
from agents.adapters.sandbox.versions import node_series
from agents.faults import Fault
from agents.models import Repository
from agents.queries.coders import coder_problems, path_of
from agents.queries.configuration import container_slots, role_agents, role_models, sandbox_limits


def coder_checks(repositories: Sequence[Repository]) -> Iterator[tuple[str, Callable[[], str]]]:
    """One check for each agent that is in force, with each model and image that it is given."""
    uses: dict[tuple[str, str, str], str] = {}
    places: Sequence[Repository | None] = repositories or (None,)
    for repository in places:
        image = (repository.sandbox_image if repository else "") or settings.SANDBOX_IMAGE
        models = role_models(repository)
        for role, agent in role_agents(repository).items():
            if agent != BUILT_IN:
                uses.setdefault((agent, models[role], image), role)
    for (agent, model, image), role in uses.items():
        yield f"agent {agent}", partial(_check, role, agent, model, image)


def _check(role: str, agent: str, model: str, image: str) -> str:
    if problems := coder_problems({role: agent}, {role: model}):
        raise Fault(problems[role])
    program = program_named(agent)
    assert program
    command = program.command[0]
    if "/" in command and not os.path.isabs(command):
        return f"{command} is looked for in each task's files, with {model}"
    in_docker = "No image is set that could have it."  # A stack's stock image has no agent.
    if image and settings.SANDBOX in ("auto", "docker"):
        slot = container_slots() / f"doctor-{os.getpid()}"
        trial = Profile("docker", sandbox_limits(), image=image, slot=slot)
        if not (in_docker := docker_problem(trial, [command]) or ""):
            return f"{command} is in {image}, with {model}"
    how = f"install it with `{program.install}`" if program.install else "install it"
    if settings.SANDBOX == "docker":
        raise Fault(f"{in_docker} In the image of SANDBOX_IMAGE or of the repository, {how}.")
    if not (path := path_of(program)):
        raise Fault(f"{command} is not on this server's PATH: {how}.")
    if program.node and node_series() < program.node:
        raise Fault(program.needs_node("on this server's PATH") + ".")
    return f"{path}, with {model}"

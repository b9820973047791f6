"""Finds the pull request that a person names by its number or its URL."""

import re

from agents.adapters.workspace.git import is_object_id
from agents.adapters.workspace.remotes import parse_remote
from agents.features.forges.clients.base import ForgeFault, Proposal
from agents.features.forges.clients.registry import connected
from agents.features.forges.queries.hosts import Project, project_at, project_of
from agents.hooks import ProposedChange
from agents.models import Repository
from agents.refusals import Refusal

_NUMBER = r"(?P<number>[0-9]{1,9})"
_BY_NUMBER = re.compile(rf"(?:(?:[pm]r|(?:pull|merge) request) )?[#!]?{_NUMBER}", re.IGNORECASE)
_BY_URL = re.compile(
    rf"(?P<project>https?://\S+?)(?:/-)?/(?:pulls?|merge_requests)/{_NUMBER}(?:[/?#.]\S*)?"
)


def proposed_change(repository: Repository, name: str) -> ProposedChange | None:
    if not (match := _BY_NUMBER.fullmatch(name) or _BY_URL.fullmatch(name)):
        return None
    project = project_of(repository)
    if name.isdecimal() and (project is None or len(name) >= 7):
        return None  # It may be a branch, or the start of a commit's id.
    if project is None:
        raise Refusal(
            f"{repository} is on no GitHub or GitLab that Daedalus knows: name a branch instead."
        )
    if url := match.groupdict().get("project"):
        named = project_at(parse_remote(url))
        if not named or (named.host, named.path.lower()) != (project.host, project.path.lower()):
            raise Refusal(f"That URL is not one of {repository}: choose its own repository.")
    return read_proposal(project, int(match["number"])).change


def read_proposal(project: Project, number: int) -> Proposal:
    try:
        with connected(project.host) as forge:
            proposal = forge.proposal(project.path, number)
    except ForgeFault as fault:
        if not fault.is_missing:
            raise
        raise Refusal(
            f"{project.path} has no {project.noun} {number} that {project.host.token_setting} "
            "can see: check the number."
        ) from None
    if not is_object_id(proposal.change.commit):
        sentence = f"The {project.noun} {number} has no commit yet: try again in a moment."
        raise ForgeFault(sentence, retry_after=0)
    return proposal

"""Asking for, writing, importing and trying fabrications. Each needs a sandbox, so a task."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from django.contrib.auth.models import User

from agents.actions.choosing import choose_repository
from agents.actions.new_tasks import create_task
from agents.actions.validation import validated_text
from agents.adapters.chat.tool_arguments import problem_with_arguments
from agents.engine.history.audit import record_audit
from agents.engine.history.entries import set_cursor
from agents.engine.locks import locked_database, locked_task
from agents.features.fabrications.definitions import Definition, checked_definition
from agents.features.fabrications.models import FabricationVersion, ToolJob
from agents.features.fabrications.notices import own_jobs, rejections_for
from agents.features.fabrications.queries import get_overview
from agents.features.fabrications.tool_files import parse_tools
from agents.flow.table import Intent, StepName
from agents.known_secrets import known_secrets, without_secrets
from agents.models import Repository, Role, Task
from agents.queries.access import role_in
from agents.refusals import Conflict, Forbidden, Refusal


def ask_for_tool(user: User, repo: str, text: str) -> Task:
    repository = choose_repository(user, repo)
    text = validated_text(text, what="request", if_empty="say what the tool should do")
    return _start(user, repository, f"Forge a tool: {text}", StepName.BUILD_TOOL)


def write_tool(user: User, repo: str, fields: Mapping[str, Any]) -> Task:
    repository = choose_repository(user, repo)
    definition = checked_definition(fields, known_secrets())
    return _prove(user, repository, [definition], FabricationVersion.Origin.WRITTEN)


def import_tools(user: User, repo: str, data: bytes) -> Task:
    """Whatever the file says of its tools' approval, they are proved and proposed like new ones."""
    repository = choose_repository(user, repo)
    definitions = parse_tools(data, known_secrets())
    return _prove(user, repository, definitions, FabricationVersion.Origin.IMPORTED)


def try_version(user: User, fabrication_id: int, number: int | None, arguments: Any) -> Task:
    """On a copy of its repository's HEAD. `arguments` is a mapping, or one as JSON."""
    overview = get_overview(user, fabrication_id)
    version, repository = overview.version(number), overview.fabrication.repository
    if role_in(user, repository) < Role.MAINTAINER:
        raise Forbidden(f"Only a maintainer of its repository may try {version.name}: ask one.")
    if version.is_withdrawn:
        raise Conflict(f"{version}, is {version.status}, so it runs nowhere: write a new version.")
    if isinstance(arguments, str):
        arguments = _from_json(arguments)
    if problem := problem_with_arguments(version.name, version.parameters, arguments):
        raise Refusal(without_secrets(problem))
    written = json.dumps(arguments)
    if without_secrets(written) != written:
        raise Refusal("The arguments hold a secret of this server: take it out.")
    text = f"Try the tool {version}"
    return _start(user, repository, text, StepName.TRY_TOOL, version=version, arguments=written)


def _from_json(text: str) -> Any:
    try:
        return json.loads(validated_text(text, what="arguments' text") or "{}")
    except (ValueError, RecursionError) as error:
        raise Refusal(
            f'The arguments are not JSON ({error}): write them like {{"path": "src"}}.'
        ) from None


@locked_database()
def _prove(
    user: User,
    repository: Repository,
    definitions: Sequence[Definition],
    origin: FabricationVersion.Origin,
) -> Task:
    what = f"the tool {definitions[0].name}" if len(definitions) == 1 else "imported tools"
    stored = json.dumps([asdict(each) for each in definitions])
    task = _start(
        user, repository, f"Prove {what}", StepName.PROVE_TOOLS, definitions=stored, origin=origin
    )
    detail = "\n".join(f"{each.name}: {each.digest}" for each in definitions)
    record_audit(user, f"Submitted {origin} fabrications", str(task), task=task, detail=detail)
    return task


@locked_database()
def _start(user: User, repository: Repository, text: str, step: StepName, **job: Any) -> Task:
    with locked_task(create_task(user, repository, text, Intent.TOOL).pk) as task:
        set_cursor(task, replace(task.cursor, last_step=step))
        ToolJob.objects.create(task=task, **job)
    return task


@locked_database()
def dismiss_notice(
    user: User, *, task_id: int | None = None, version_id: int | None = None
) -> None:
    """Stop telling the user of their job that failed, or of their version that was rejected."""
    if task_id:
        own_jobs(user).filter(task=task_id).update(is_dismissed=True)
    if version_id:
        rejections_for(user).filter(pk=version_id).update(is_dismissed=True)

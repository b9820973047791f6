"""Creates runs from a suite and its configurations. The command and the pages both do so."""

import hashlib
import json
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import IO, Any

from django.conf import settings
from django.contrib.auth.models import User
from django.utils import timezone

from agents.actions.registry import row_at, sync_registry
from agents.adapters.outside.programs import BUILT_IN
from agents.engine.locks import locked_database
from agents.faults import Fault
from agents.flow.table import RouteName
from agents.known_secrets import known_secrets, without_secrets
from agents.models import Repository
from agents.models.tasks import SharedBudget
from agents.queries.coders import coder_problems
from agents.queries.configuration import role_agents, role_models
from agents.queries.remotes import those_at
from agents.refusals import Refusal
from agents.text.cleaning import headline, storable
from research.evaluations.actions import audit_run
from research.evaluations.configurations import Configuration
from research.models import Evaluation, Result
from research.suites.instances import BadRow, Instance
from research.suites.sources import remote_named

USUAL_PARALLEL = 2
MOST_PARALLEL = 64
_BATCH_ROWS = 16


@dataclass(frozen=True)
class Request:
    suite: str
    configurations: list[Configuration]
    patches: str = Evaluation.Patches.AGENT
    instance_max_tokens: int | None = None
    instance_max_cost_usd: float | None = None
    max_tokens: int | None = None
    max_cost_usd: float | None = None
    parallel: int | None = None
    fresh: bool = False
    retry_errors: bool = False
    user: User | None = None  # None is the server's operator.
    source: Repository | None = None  # Of every row, if that is known already.


@dataclass(frozen=True)
class Started:
    run: Evaluation
    is_new: bool


def start_runs(request: Request, rows: Iterable[Instance | BadRow]) -> list[Started]:
    """A run for each configuration: an unfinished equal one if there is one, or else a new one."""
    sync_registry()  # The roles that repos.yaml gives in a source decide who sees the run.
    frozen = [_frozen(request, each) for each in request.configurations]
    # On disk first: a suite may be large, and slow to read, and a transaction must be short.
    with tempfile.TemporaryFile("w+") as spool:
        rows_digest = _write_spool(rows, spool, request.source)
        with locked_database():
            return [_start(request, each, rows_digest, spool) for each in frozen]


def _write_spool(
    rows: Iterable[Instance | BadRow], spool: IO[str], source: Repository | None
) -> str:
    digest, secrets = hashlib.sha256(), known_secrets()
    source_id = lru_cache(maxsize=64)(_source_id)
    for row in rows:
        fields: dict[str, Any] = {"row": row.row, "instance_id": row.instance_id}
        if isinstance(row, BadRow):
            fields |= {"status": Result.Status.ERROR, "reason": row.reason}
        else:
            fields |= {"instance": row.dump(), "key": _key(row)}
        digest.update(json.dumps(fields).encode())
        if isinstance(row, Instance):
            fields["source_id"] = source.pk if source else source_id(row.repo, row.is_exercise)
            # An exercise's statement begins with a heading that all of them have.
            statement = "" if row.is_exercise else secrets.masked(row.problem_statement)
            fields["title"] = headline(storable(statement))
        spool.write(json.dumps(fields) + "\n")
    return digest.hexdigest()


def _start(request: Request, frozen: dict[str, Any], rows_digest: str, spool: IO[str]) -> Started:
    digest = _digest(rows_digest, frozen)
    earlier = Evaluation.objects.filter(digest=digest)
    if request.user:  # On a page, only a second click means the same run.
        earlier = earlier.filter(state=Evaluation.State.RUNNING)
    elif not request.retry_errors:
        earlier = earlier.exclude(state=Evaluation.State.FINISHED, is_reported=True)
    if not request.fresh and (run := earlier.first()):
        return Started(run, is_new=False)
    run = Evaluation.objects.create(
        suite=storable(request.suite),
        digest=digest,
        started_by=request.user,
        parallel=request.parallel or USUAL_PARALLEL,
        budget=SharedBudget.objects.create(
            max_tokens=request.max_tokens, max_cost_usd=request.max_cost_usd
        ),
        **frozen,
    )
    spool.seek(0)
    results = (
        Result(run=run, finished=None if "key" in fields else timezone.now(), **fields)
        for fields in map(json.loads, spool)
    )
    while batch := list(islice(results, _BATCH_ROWS)):
        Result.objects.bulk_create(batch)
    readable = run.results.exclude(key="")
    run.has_unknown_sources = not readable.exists() or readable.filter(source=None).exists()
    run.save(update_fields=["has_unknown_sources"])
    audit_run(request.user, "Started an evaluation", run, f"Budget: {run.budget}")
    return Started(run, is_new=True)


def _frozen(request: Request, configuration: Configuration) -> dict[str, Any]:
    if request.patches != Evaluation.Patches.AGENT:
        return {"name": request.patches, "patches": request.patches}
    models = role_models() | configuration.models
    del models["router"]  # Every instance is a request for code.
    agents = role_agents() | {
        role: without_secrets(name) for role, name in configuration.agents.items()
    }
    if problems := coder_problems(agents, models):
        raise Refusal(f"{configuration.name}: {next(iter(problems.values()))}")
    outside = {role: name for role, name in agents.items() if name != BUILT_IN}
    return {
        "name": configuration.name,
        # Left out if empty, so that a run which an earlier release began keeps its digest.
        **({"role_agents": outside} if outside else {}),
        **({"route": configuration.route} if configuration.route != RouteName.FULL else {}),
        "role_models": models,
        "switched_off": sorted(configuration.switched_off),
        "max_iterations": configuration.max_iterations or settings.MAX_ITERATIONS_PER_ITEM,
        "instance_max_tokens": request.instance_max_tokens or _finite(settings.TASK_MAX_TOKENS),
        "instance_max_cost_usd": request.instance_max_cost_usd
        or _finite(settings.TASK_MAX_COST_USD),
    }


def _finite(limit: float | None) -> float | None:
    return None if limit == float("inf") else limit


def _key(instance: Instance) -> str:
    """An instance's fingerprint. It leaves out `repo`, since a moved folder is the same problem."""
    return _digest(
        *(instance.instance_id, instance.base_commit, instance.problem_statement),
        *(instance.test_patch, instance.fail_to_pass, instance.pass_to_pass),
    )


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def _source_id(repo: str, is_exercise: bool) -> int | None:
    """The repository of Daedalus that an instance comes from, if there is one."""
    place = Path(repo.removeprefix("file://"))
    if place.is_absolute():
        places = [place, *place.parents] if is_exercise else [place]
        found = filter(None, (row_at(each.resolve()) for each in places))
        return next((row.pk for row in found if not row.is_throwaway), None)
    try:
        known = those_at(remote_named(repo), Repository.objects.real())
    except Fault:  # The instance will say so, as its error.
        return None
    return known[0].pk if known else None

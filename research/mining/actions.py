"""What a maintainer does with a suite. `jobs` does the mining."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, replace
from functools import partial

from django.contrib.auth.models import User
from django.db import transaction

from agents.actions.coders import checked_agent
from agents.adapters.providers.names import missing_setting
from agents.engine.history.audit import record_audit
from agents.engine.locks import locked_database
from agents.engine.messaging import wake
from agents.known_secrets import without_secrets
from agents.models import Repository, Role
from agents.queries.access import role_in
from agents.queries.allow_list import require_allowed
from agents.queries.configuration import current_environment, role_models
from agents.refusals import Conflict, Forbidden, Refusal
from research.evaluations.configurations import MOST_CONFIGURATIONS, Configuration
from research.evaluations.starting import Request, Started, start_runs
from research.mining.queries import get_suite
from research.models import Evaluation, Suite
from research.suites.instances import Instance


@dataclass(frozen=True)
class Search:
    """What to mine. An empty command is the repository's own, or else the detected one."""

    limit: int
    commits: int
    setup_command: str = ""
    test_command: str = ""


@locked_database()
def mine_suite(user: User, repository: Repository, search: Search) -> Suite:
    """Have the workers mine a suite. If they are at the same one already, that one is returned."""
    if role_in(user, repository) < Role.MAINTAINER:
        raise Forbidden(f"Only a maintainer of {repository} may mine a suite from it: ask one.")
    require_allowed(repository)
    suite, is_new = Suite.objects.get_or_create(
        repository=repository, state=Suite.State.MINING, author=user, **asdict(_masked(search))
    )
    if is_new:
        _announce(user, "Started mining a suite", suite)
    return suite


@locked_database()
def mine_further(user: User, suite_id: int, search: Search) -> None:
    """Go on mining. Instances stay, and commits that were dropped in the sandbox are tried anew."""
    suite = get_suite(user, suite_id)
    require_allowed(suite.repository)
    if suite.state == Suite.State.MINING:
        raise Conflict(f"{suite} is being mined already: stop it first to change its search.")
    if (kept := suite.instances.count()) >= search.limit:
        raise Refusal(f"It has {kept} already: ask for more instances than that.")
    suite.searched.filter(was_tried=True).exclude(dropped="").delete()
    vars(suite).update(asdict(_masked(search)), tip="")
    _set_state(suite, Suite.State.MINING)
    _announce(user, "Resumed mining a suite", suite)


@locked_database()
def stop_mining(user: User, suite_id: int) -> None:
    suite = get_suite(user, suite_id)
    if suite.state == Suite.State.MINING:
        _set_state(suite, Suite.State.STOPPED)
        _announce(user, "Stopped mining a suite", suite)


@locked_database()
def delete_suite(user: User, suite_id: int) -> None:
    """Delete a suite. Its runs stay, since each has its own copy of the instances."""
    suite = get_suite(user, suite_id)
    _announce(user, "Deleted a suite", suite)
    suite.delete()


def evaluate_suite(
    user: User, suite_id: int, commits: Collection[str], wishes: Request
) -> list[Started]:
    """Start a run for each configuration, on the instances that those commits made."""
    suite = get_suite(user, suite_id)
    require_allowed(suite.repository)
    chosen = suite.instances.filter(commit__in=commits).values_list("instance", flat=True)
    if not chosen.exists():
        raise Refusal("No instance is chosen: tick at least one.")
    if wishes.patches == Evaluation.Patches.AGENT:
        _require_sound(wishes)
        configurations = [_usable(user, suite.repository, each) for each in wishes.configurations]
        wishes = replace(wishes, configurations=configurations)
    else:  # No model works, so there is one run, and it spends nothing.
        wishes = Request("", [Configuration()], wishes.patches, parallel=wishes.parallel)
    request = replace(wishes, suite=str(suite), user=user, source=suite.repository)
    rows = (replace(Instance.load(each), row=row) for row, each in enumerate(chosen, 1))
    return start_runs(request, rows)


def _require_sound(wishes: Request) -> None:
    names = [each.name for each in wishes.configurations]
    if not 0 < len(names) <= MOST_CONFIGURATIONS:
        raise Refusal(f"Give from 1 to {MOST_CONFIGURATIONS} configurations.")
    if twice := [name for name in names if names.count(name) > 1]:
        raise Refusal(f"Two configurations are named {twice[0]}: give each its own name.")
    if not (wishes.max_cost_usd or wishes.max_tokens):  # No daily budget holds for an evaluation.
        raise Refusal("Give each run a budget, in dollars or in tokens.")


def _usable(user: User, repository: Repository, configuration: Configuration) -> Configuration:
    """The configuration as it is stored, if the user may run it and its models have their keys."""
    models = {role: without_secrets(name) for role, name in configuration.models.items()}
    name, environment = without_secrets(configuration.name), current_environment()
    try:
        for agent in configuration.agents.values():
            checked_agent(user, agent, repository)
        for role, model in (role_models() | models).items():
            if role != "router" and (missing := missing_setting(model, environment)):
                raise Refusal(missing)
    except Refusal as refusal:
        raise Refusal(f"{name}: {refusal}") from None
    return replace(configuration, name=name, models=models)


def _masked(search: Search) -> Search:
    setup, test = map(without_secrets, (search.setup_command, search.test_command))
    return replace(search, setup_command=setup, test_command=test)


def _set_state(suite: Suite, state: Suite.State) -> None:
    suite.state, suite.epoch, suite.activity, suite.error = state, suite.epoch + 1, "", ""
    suite.save()


def _announce(user: User, action: str, suite: Suite) -> None:
    commands = {"Set-up": suite.setup_command, "Tests": suite.test_command}
    detail = "\n".join(f"{name}: {command}" for name, command in commands.items() if command)
    record_audit(user, action, str(suite), repository=suite.repository, detail=detail)
    transaction.on_commit(partial(wake.wake, wake.EVENTS))

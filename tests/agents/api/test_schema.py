"""FUZZ_EXAMPLES=200 makes the last test a thorough one, with a new seed each time."""

import os
import re

import pytest
import schemathesis
from django.core import signals
from django.core.management import call_command
from django.core.wsgi import get_wsgi_application
from django.db import close_old_connections, transaction
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.core.failures import FailureGroup
from schemathesis.specs.openapi.checks import response_schema_conformance

from tests.support.tokens import create_token
from tests.support.world import build_world

pytestmark = pytest.mark.slow

CHECKS = [not_a_server_error, response_schema_conformance]
THOROUGH = int(os.environ.get("FUZZ_EXAMPLES", 0))
# The rows of the world that an id can name, by the part of the path before it.
ROWS = {
    "tasks": ["task", "fork", "asking"],
    "approvals": ["approval", "plan_approval"],
    "repositories": ["repository", "unused"],
    "checkpoints": ["checkpoint"],
    "comments": ["draft"],
    "memberships": ["membership"],
    "memories": ["memory"],
    "usage": ["call"],
    "audit": ["record"],
    "model-profiles": ["profile"],
    "users": ["user"],
    "tokens": ["token"],
    "invitations": ["invitation"],
    "notification-channels": ["channel"],
}


def test_the_schema_is_valid_and_describes_every_view_without_a_warning(db, tmp_path):
    call_command("spectacular", validate=True, fail_on_warn=True, file=tmp_path / "schema.yaml")


def test_the_schema_comes_as_json_or_yaml(developer):
    assert "/api/v1/tasks/{id}/rewind/" in developer.read("schema/")["paths"]
    assert developer.get("/api/v1/schema/?format=yaml").text.startswith("openapi: 3")


@pytest.fixture
def served(db, settings, tmp_path, monkeypatch):
    """The schema of an installation in this process. With no worker, it sends nothing anywhere."""
    settings.REST_FRAMEWORK = settings.REST_FRAMEWORK | {"DEFAULT_THROTTLE_RATES": {"caller": None}}
    people, ids = build_world(settings, tmp_path)
    monkeypatch.chdir(tmp_path)  # Where a made-up path of a repository is looked for.
    headers = {"Authorization": f"Token {create_token(people['admin'])}"}
    ends = (signals.request_started, signals.request_finished)
    for end in ends:  # As Django's own client does, or the test's transaction would be lost.
        end.disconnect(close_old_connections)
    application = get_wsgi_application()
    schema = schemathesis.openapi.from_wsgi("/api/v1/schema/", application, headers=headers)
    yield schema, headers, ids
    for end in ends:
        end.connect(close_old_connections)


@pytest.mark.timeout(0 if THOROUGH else 300)
def test_no_request_gets_a_500_or_a_reply_that_the_schema_does_not_describe(served):
    schema, headers, ids = served
    faults = {}
    for operation in (result.ok() for result in schema.get_all_operations()):
        fuzz(operation, GenerationMode.POSITIVE, headers, ids, faults)
        if THOROUGH or operation.body:  # Preparing bad requests is most of the time.
            fuzz(operation, GenerationMode.NEGATIVE, headers, ids, faults)
    assert not faults, "\n".join(faults.values())


def fuzz(operation, mode, headers, ids, faults):
    @settings(
        max_examples=THOROUGH or 2,
        derandomize=not THOROUGH,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(operation.as_strategy(mode), st.integers(0, 5))
    def attempt(case, choice):
        # A made-up id nearly always names nothing, which leaves the view itself untried.
        for part, name in re.findall(r"([\w-]+)/\{(\w+)\}", operation.path) if choice < 5 else ():
            known = [ids[kind] for kind in ROWS.get(part, ())] or [0]
            case.path_parameters[name] = known[choice % len(known)]
        with transaction.atomic():
            try:
                case.call_and_validate(headers=headers, checks=CHECKS)
            except FailureGroup as group:
                faults[operation.label] = f"{group.message}\n{group.exceptions}"
            transaction.set_rollback(True)

    attempt()

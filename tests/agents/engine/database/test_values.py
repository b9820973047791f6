"""What goes in comes out, and the same from either database."""

import json
import math

import pytest
from django.apps import apps
from django.contrib.auth.models import User
from django.db import models

from agents.accounts.actions.single_sign_on import OidcIdentity, user_for_identity
from agents.engine.history.entries import append_entry
from agents.models import Approval, Entry, ModelCall, Role, Task
from agents.models.fields import JSONText
from agents.models.model_profiles import ModelProfile
from tests.support.rows import a_task, a_user

AWKWARD = "a\0b\udce9c\N{GRINNING FACE}\\u0000\\"
AS_STORED = "a\N{SYMBOL FOR NULL}b\\udce9c\N{GRINNING FACE}\\u0000\\"


@pytest.fixture
def task(db):
    return a_task(a_user("ada", Role.ADMIN))


@pytest.fixture
def client(client, task):
    client.force_login(task.submitter)
    return client


def stored(task, details):
    return Entry.objects.get(pk=append_entry(task, Entry.Kind.RESULT, details=details).pk).details


def a_call(task, cost):
    return task.calls.create(prompt_tokens=2**40, completion_tokens=1, cost_usd=cost)


def test_json_keeps_its_order_its_numbers_and_every_character(task):
    details = {"zebra": 1e22, "a": {"long": -0.0, "b": 1.0}, AWKWARD: [AWKWARD, 10**30]}

    assert json.dumps(stored(task, details)) == json.dumps(details)


def test_numbers_that_json_lacks_become_null(task):
    assert stored(task, {"n": [math.nan, -math.inf, "NaN"]}) == {"n": [None, None, "NaN"]}


def test_a_key_is_found_beside_characters_that_jsonb_refuses(task):
    stored(task, {"output": AWKWARD, "forged": {"name": "x"}, "plan": 2, "by": "\N{GRINNING FACE}"})
    stored(task, {"output": AWKWARD, "plan": 3})

    assert task.entries.filter(details__forged__isnull=False).count() == 1
    found = task.entries.filter(details__plan=2).values_list("details__by", "details__plan")
    assert list(found) == [("\N{GRINNING FACE}", 2)]


def test_every_json_column_is_of_that_kind():
    fields = [field for model in apps.get_models() for field in model._meta.fields]

    assert {type(field) for field in fields if isinstance(field, models.JSONField)} == {JSONText}


def test_text_is_made_storable_however_it_is_written_or_searched_for(task):
    Task.objects.update(error=AWKWARD)
    User.objects.bulk_create([User(username=f"{AWKWARD}{n}") for n in range(2)])

    assert Task.objects.get(error=AWKWARD).error == AS_STORED
    assert User.objects.filter(username__startswith=AS_STORED).count() == 2


def test_a_long_name_and_a_large_number_are_kept_whole(task):
    Approval.objects.create(task=task, type="commit", title="x" * 5000 + "  ")
    ModelProfile(name="vast", context_tokens=2**40).full_clean()
    ModelProfile.objects.create(name="vast", stated_context_tokens=2**40)

    assert len(Approval.objects.get().title) == 5002
    assert ModelProfile.objects.get(stated_context_tokens=2**40).name == "vast"


def test_an_address_with_a_dotless_i_signs_in_as_nobody_else(db):
    tim = a_user("tim")

    def vouched(address):
        return user_for_identity(
            OidcIdentity("https://id.example.com", address, "new", address, "", "")
        )

    assert vouched("t\N{LATIN SMALL LETTER DOTLESS I}m@example.com") != tim
    assert vouched("Tim@Example.com") == tim


def test_sums_are_plain_numbers(task):
    a_call(task, 0.5)

    totals = ModelCall.objects.all().totals()

    assert (repr(totals.total_tokens), repr(totals.cost_usd)) == (str(2**40 + 1), "0.5")


def test_an_unknown_cost_sorts_lowest(client, task):
    for cost in (2, None, 1):
        a_call(task, cost)

    def costs(ordering):
        reply = client.get("/api/v1/usage/", {"ordering": ordering})
        return [call["cost_usd"] for call in reply.json()["results"]]

    assert (costs("cost_usd"), costs("-cost_usd")) == ([None, 1, 2], [2, 1, None])


@pytest.mark.parametrize("number", [2**31, 2**63, 10**30])
def test_a_number_too_large_for_its_column_finds_nothing(client, task, number):
    pages = ["/tasks/{}/", "/api/v1/tasks/{}/", "/api/v1/users/{}/", "/admin/auth/user/{}/change/"]

    assert {client.get(page.format(number)).status_code for page in pages} == {404}


@pytest.mark.parametrize("page", ["/?search=", "/api/v1/tasks/?search=", "/admin/agents/task/?q="])
def test_searching_for_nul_is_no_error(client, page):
    assert client.get(f"{page}a%00b").status_code in (200, 400)

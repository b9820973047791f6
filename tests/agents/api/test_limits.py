import json

import pytest
from asgiref.sync import async_to_sync
from channels.testing import HttpCommunicator
from django.test import RequestFactory

from agents.actions.validation import LONGEST_TEXT
from agents.api.limits import RequestRate
from agents.models import Task
from daedalus_site.asgi import application
from tests.agents.web.pages import signed_in, words


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(RequestRate, "timer", lambda self: now[0])
    return now


def test_polling_twenty_times_a_second_and_a_hundred_tasks_at_once_are_let_through(
    developer, clock
):
    request = RequestFactory().get("/")
    request.user = developer.user
    for tick in range(20 * 65):
        clock[0] = tick / 20
        assert RequestRate().allow_request(request, None)
    assert all(RequestRate().allow_request(request, None) for _ in range(100))


def test_those_who_are_not_signed_in_are_counted_by_address(db, settings, clock, client):
    rates = {"DEFAULT_THROTTLE_RATES": {"caller": "2/minute"}}
    settings.REST_FRAMEWORK = settings.REST_FRAMEWORK | rates
    tries = [{}, {"Authorization": "Token wrong"}, {}]

    assert [client.get("/api/status", headers=each).status_code for each in tries] == [
        401,
        401,
        429,
    ]


def test_a_misspelt_option_makes_no_token(developer):
    assert developer.send("POST", "/api/v1/tokens/", name="x", readonly=True).status_code == 400


def test_past_the_rate_pages_and_api_say_when_to_come_back(
    calc, developer, maintainer, settings, clock
):
    rates = {"DEFAULT_THROTTLE_RATES": {"caller": "2/minute"}}
    settings.REST_FRAMEWORK = settings.REST_FRAMEWORK | rates
    browser = signed_in(developer.user)
    developer.read("tasks/")
    assert browser.get("/").status_code == 200
    clock[0] = 15

    for response in developer.send("POST", "/api/task", task="Add x"), browser.get("/"):
        assert (response.status_code, response["Retry-After"]) == (429, "45")
        assert "the limit is 2/minute" in words(response)
    assert not Task.objects.exists()
    assert browser.get("/healthz").status_code == 200
    maintainer.read("tasks/")
    clock[0] = 60
    developer.read("tasks/")


def test_the_longest_task_fits_in_a_body_and_a_longer_one_is_refused(calc, developer):
    longest = "\N{GRINNING FACE}" * LONGEST_TEXT
    assert developer.send("POST", "/api/task", task=longest).status_code == 201
    refused = developer.send("POST", "/api/task", task=f"{longest}x")
    assert refused.status_code == 400
    assert "50,000" in refused.json()["detail"]


@pytest.mark.parametrize("path", ["/api/task", "/tasks/new/", "/login/", "/admin/login/"])
def test_a_body_that_is_said_to_be_huge_is_refused_unread(client, path):
    # The test client fails if more is read than was sent, and any query would fail too.
    response = client.post(path, "x", "text/plain", CONTENT_LENGTH=str(10**10))

    assert response.status_code == 413
    assert "2,621,440 bytes at most" in response.text


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize(("padding", "status"), [(0, 201), (3_000_000, 413)])
def test_a_body_of_no_stated_length_is_read_up_to_the_limit(calc, developer, padding, status):
    headers = [
        (b"host", b"localhost"),
        (b"authorization", developer.defaults["HTTP_AUTHORIZATION"].encode()),
        (b"content-type", b"application/json"),
    ]
    body = json.dumps({"task": "Add x"}).encode() + b" " * padding

    async def post():
        sent = HttpCommunicator(application, "POST", "/api/task", body, headers)
        return await sent.get_response(timeout=60)

    assert async_to_sync(post)()["status"] == status

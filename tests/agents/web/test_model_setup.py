"""Choosing a provider, its settings and a model on the settings page."""

from datetime import date

import pytest

from agents.adapters.providers.table import retirement_of
from agents.management.commands import doctor
from agents.models import Installation
from agents.queries import models_in_use
from agents.queries.configuration import current_environment, role_models
from tests.agents.web.pages import words
from tests.support.pins import pinned_on
from tests.support.team import one_item

pytestmark = pytest.mark.slow

KEY = "typed-key-0123456789"


@pytest.fixture(autouse=True)
def on_the_day_of_the_pins(monkeypatch):
    class Pinned(date):
        today = staticmethod(pinned_on)

    for module in (models_in_use, doctor):
        monkeypatch.setattr(module, "date", Pinned)


@pytest.fixture
def newcomer(admin, site):
    for name in site.model.environment():
        del site.environment[name]
    return admin


def test_the_page_offers_the_current_models_of_the_provider_whose_key_is_set(newcomer, site):
    site.environment["ANTHROPIC_API_KEY"] = KEY
    page = words(newcomer.get("/settings/"))
    assert "Empty means claude-sonnet-5-5" in page
    assert "claude-sonnet-5-5 $2.00 $10.00 1,000,000" in page
    assert "claude-sonnet-4-5" not in page and "claude-opus-4-5" not in page and "gpt-6" not in page


def test_bedrock_offers_the_models_of_the_regions_geography(newcomer, site):
    site.environment["AWS_REGION"] = "eu-west-1"
    hints = words(newcomer.get("/settings/provider/", {"provider": "bedrock"}))
    assert "bedrock/eu.anthropic.claude-opus-5-5" in hints and "bedrock/us." not in hints


@pytest.mark.parametrize(
    ("typed", "saved_as", "name"),
    [
        ({"provider": "openai", "api_key": KEY}, "OPENAI_API_KEY", "gpt-6.2-sol"),
        ({"provider": "gemini", "api_key": KEY}, "GEMINI_API_KEY", "gemini-3.8-flash"),
        ({"provider": "openai", "api_key": "sk-ant-0"}, "ANTHROPIC_API_KEY", "claude-sonnet-5-5"),
    ],
)
def test_a_key_alone_is_enough_and_the_model_follows_the_default(newcomer, typed, saved_as, name):
    assert newcomer.post("/settings/", typed)["Location"] == "/"
    installation = Installation.load()
    assert (list(installation.providers), installation.model) == ([saved_as], "")
    assert set(role_models().values()) == {name}


def test_a_chosen_provider_wins_over_a_key_that_was_set_before(newcomer, site):
    site.environment["OPENAI_API_KEY"] = KEY
    newcomer.post("/settings/", {"provider": "anthropic", "api_key": KEY})
    assert set(role_models().values()) == {"claude-sonnet-5-5"}


@pytest.mark.parametrize(
    "typed",
    [{"provider": "azure", "api_key": KEY}, {"provider": "openai", "api_key": "sk-ant-0"}],
    ids=["by the list", "by the key"],
)
def test_one_providers_key_is_not_saved_for_the_model_of_another(newcomer, typed):
    newcomer.post("/settings/", {"provider": "openai", "model": "gpt-6-luna", "api_key": "first"})
    page = newcomer.post("/settings/", {"model": "gpt-6-luna", **typed})
    assert "gpt-6-luna would go to OpenAI" in words(page)
    assert Installation.load().providers == {"OPENAI_API_KEY": "first"}


def test_a_gateway_may_take_another_providers_key(newcomer):
    typed = {"model": "openai/any", "api_key": "sk-or-0", "base_url": "https://own.example/v1"}
    newcomer.post("/settings/", {"provider": "openai", **typed})
    assert Installation.load().providers["OPENAI_API_KEY"] == "sk-or-0"


def test_saving_a_retired_model_says_so(admin):
    page = admin.post("/settings/", {"model": "claude-sonnet-4-5"}, follow=True)
    assert "claude-sonnet-4-5 was retired" in words(page)


def test_ollama_asks_for_a_model(newcomer):
    assert "Name one of its models" in words(newcomer.post("/settings/", {"provider": "ollama"}))


@pytest.mark.parametrize("kind", ["azure", "bedrock", "vertex", "gemini", "openrouter"])
def test_a_task_runs_on_what_was_typed_into_the_page_alone(newcomer, site, kind):
    before, wanted = site.model.environment(), site.model.environment(kind)
    typed = {"model": wanted["DAEDALUS_MODEL"]}
    for name in wanted.keys() - before.keys():
        field = {"API_KEY": "api_key", "PI_BASE": "base_url"}.get(name[-7:], name)
        typed[field] = wanted[name]
    assert newcomer.post("/settings/", typed)["Location"] == "/"

    task = site.start(one_item())

    assert (task.phase, task.error, site.model.refusals) == ("waiting_for_approval", "", [])
    assert task.cost_usd > 0
    page = newcomer.get("/settings/").text
    secrets = [typed.get(name) for name in ("api_key", "AWS_SECRET_ACCESS_KEY")]
    assert not any(secret in page for secret in [*filter(None, secrets), "PRIVATE KEY"])


def test_a_region_that_is_no_name_is_refused(newcomer):
    page = newcomer.post("/settings/", {"provider": "bedrock", "AWS_REGION_NAME": "a.example/x"})
    assert "no spaces or slashes" in words(page) and not Installation.objects.exists()


def test_efforts_are_saved_shown_and_cleared(admin):
    admin.post("/settings/", {"REASONING_EFFORT": "low", "TESTER_REASONING_EFFORT": "high"})
    assert admin.get("/settings/").context["form"]["TESTER_REASONING_EFFORT"].value() == "high"
    admin.post("/settings/", {"REASONING_EFFORT": "low", "TESTER_REASONING_EFFORT": ""})
    assert Installation.load().providers == {"REASONING_EFFORT": "low"}
    assert current_environment()["REASONING_EFFORT"] == "low"


def test_the_page_names_a_retirement_and_its_successor(admin, site):
    site.environment |= {"DAEDALUS_MODEL": "claude-sonnet-4-5", "TESTER_MODEL": "gpt-5"}
    page = words(admin.get("/settings/"))
    assert "claude-sonnet-4-5 was retired on 2026-11-30: change to its successor claude-" in page
    assert "gpt-5 was retired" in page


def test_doctor_names_a_retirement_whether_the_model_answers_or_not(site, monkeypatch):
    said = retirement_of("claude-sonnet-4-5").in_words(pinned_on())
    del site.environment["ANTHROPIC_API_KEY"], site.environment["ANTHROPIC_BASE_URL"]
    with pytest.raises(doctor.Fault, match=f"needs an API key.*{said}"):
        doctor._model("claude-sonnet-4-5")
    monkeypatch.setattr(doctor.llm, "check_model", lambda *a, **k: None)
    assert doctor._model("claude-sonnet-4-5") == f"answers, but {said}"
    assert doctor._model("claude-sonnet-5-5") == "answers"

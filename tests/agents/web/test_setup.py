import re
import socket

import pytest
from django.contrib.auth.models import User

from agents.accounts.actions.users import first_admin_code
from agents.actions.choosing import default_repository
from agents.actions.installation import set_models
from agents.actions.repositories import add_repository
from agents.models import Installation, Repository, Role, Worker
from agents.queries.configuration import role_models
from tests.agents.web.pages import OpenForm, client_of, send, words
from tests.support.repositories import make_repository
from tests.support.server import PASSWORD

KEY = "typed-key-0123456789"


def test_the_first_link_signs_in_a_new_admin_and_works_once(db, client):
    link = f"/setup/{first_admin_code()}/"
    page = client.post(link, {"username": "admin", "password": PASSWORD}, follow=True)
    assert "Set up Daedalus" in words(page)
    again = client.post(link, {"username": "second", "password": PASSWORD})
    assert "It has been used" in words(again)
    assert [(user.username, user.is_superuser) for user in User.objects.all()] == [("admin", True)]


def test_a_weak_password_is_refused_and_the_name_is_kept(db, client):
    page = client.post(f"/setup/{first_admin_code()}/", {"username": "admin", "password": "short"})
    assert "too short" in words(page)
    assert 'value="admin"' in page.text
    assert not User.objects.exists()


def test_before_there_is_a_user_the_pages_say_how_to_get_the_link(db, client):
    assert "Open the link that Daedalus printed" in words(client.get("/", follow=True))
    assert "Restart Daedalus" in words(client.get("/setup/wrong/"))


@pytest.mark.parametrize(
    ("name", "prefix"), [("openai/local", "OPENAI"), ("claude-stand-in", "ANTHROPIC")]
)
def test_key_and_address_are_saved_for_the_provider_of_the_model(admin, model, name, prefix):
    admin.post("/settings/", {"model": name, "api_key": KEY, "base_url": model.url})
    saved = {f"{prefix}_API_KEY": KEY, f"{prefix}_BASE_URL": model.url}
    assert Installation.load().providers == saved
    assert set(role_models().values()) == {name}


def test_a_key_is_never_shown_and_stays_until_it_is_removed(admin, site):
    page = admin.get("/settings/")
    assert "OPENAI_API_KEY is already set in the environment" in words(page)
    assert site.environment["OPENAI_API_KEY"] not in page.text

    admin.post("/settings/", {"api_key": KEY})
    admin.post("/settings/", {"model": "openai/other"})
    page = admin.get("/settings/")
    assert "A key is saved" in words(page)
    assert KEY not in page.text

    send(admin, "/settings/forget/", name="OPENAI_API_KEY")
    assert Installation.load().providers == {}


def test_removing_a_gateways_address_does_not_send_its_key_to_the_usual_one(admin, model):
    admin.post("/settings/", {"api_key": KEY, "base_url": model.url})
    button = re.search(
        'value="(.*?)">Remove the saved address and its key', admin.get("/settings/").text
    )
    send(admin, "/settings/forget/", name=button[1])
    assert Installation.load().providers == {}


def test_a_role_with_another_provider_gets_fields_for_it(admin, model):
    admin.post("/settings/", {"tester_model": "claude-stand-in"})
    assert "Key for Anthropic" in words(admin.get("/settings/"))
    typed = {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": model.url}
    admin.post("/settings/", {"tester_model": "claude-stand-in", **typed})
    assert Installation.load().providers == typed
    assert role_models()["tester"] != role_models()["planner"]


def test_the_hints_follow_the_model_that_is_being_typed(admin):
    assert "Ollama needs no key" in words(admin.get("/settings/provider/", {"model": "ollama:x"}))


def test_a_bad_path_is_explained_and_costs_nothing_else_that_was_typed(admin, tmp_path):
    page = admin.post("/settings/", {"api_key": KEY, "repository": tmp_path / "missing"})
    assert "is not a folder on the server" in words(page)
    assert f'value="{tmp_path / "missing"}"' in page.text
    assert KEY not in page.text
    assert Installation.load().providers == {"OPENAI_API_KEY": KEY}


@pytest.mark.parametrize(
    "url", ["localhost:1", "ftp://localhost", "http://[", "http://localhost:x"]
)
def test_a_bad_base_url_saves_nothing_and_asks_for_the_key_again(admin, url):
    page = admin.post("/settings/", {"api_key": KEY, "base_url": url})
    assert "That is not a base URL" in words(page)
    assert "Enter the key again" in words(page)
    assert not Installation.objects.exists()


def test_set_up_ends_only_once_a_task_could_run(admin, site):
    del site.environment["TARGET_REPO_PATH"]
    page = admin.post("/settings/", {"model": "openai/local"}, follow=True)
    assert "Saved. No repository is named yet" in words(page)
    assert admin.post("/settings/", {"repository": site.repository})["Location"] == "/"
    assert Installation.load().default_repository == Repository.objects.get()


@pytest.mark.parametrize("first_by_page", [True, False])
def test_adding_a_repository_changes_the_default_only_if_asked(
    admin, site, tmp_path, first_by_page
):
    del site.environment["TARGET_REPO_PATH"]
    if first_by_page:
        admin.post("/settings/", {"repository": site.repository})
    else:
        add_repository(site.admin, str(site.repository))
    second = make_repository(tmp_path / "second")

    admin.post("/settings/", {"repository": second})
    assert default_repository(site.admin).name == "calc"
    admin.post("/settings/", {"repository": second, "make_default": "on"})
    assert default_repository(site.admin).name == "second"


def test_an_old_form_keeps_a_colleagues_model_and_saves_no_key_for_their_provider(admin, site):
    set_models(site.admin, "gpt-4o", {})
    form = OpenForm(admin.get("/settings/"), "api_key")
    set_models(site.admin, "claude-sonnet-4-5", {"tester": "claude-haiku-4-5"})

    form.send(planner_model="gpt-4o")
    chosen = Installation.objects.values_list("model", "tester_model", "planner_model")
    assert chosen.get() == ("claude-sonnet-4-5", "claude-haiku-4-5", "gpt-4o")
    page = form.send(api_key=KEY)
    assert "Someone else changed this to “claude-sonnet-4-5”" in words(page)
    assert KEY not in page.text and Installation.load().providers == {}


def test_plain_processes_take_one_click_and_leave_a_banner_until_revoked(
    admin, settings, monkeypatch, tmp_path
):
    settings.SANDBOX = "auto"
    monkeypatch.setenv("PATH", str(tmp_path))
    page = words(admin.get("/settings/"))
    assert "bubblewrap" in page
    assert "Allow plain processes" in page
    assert "No sandbox." not in page

    send(admin, "/settings/sandbox/", allowed="yes")
    for path in ("/", "/settings/", "/admin/", "/admin/agents/approval/", "/nowhere/"):
        assert "No sandbox." in words(admin.get(path))
    assert "No sandbox." in words(client_of(Role.VIEWER).get("/"))

    send(admin, "/settings/sandbox/", allowed="no")
    assert "No sandbox." not in words(admin.get("/"))


def test_the_web_host_needs_no_sandbox_while_only_other_hosts_have_workers(
    admin, settings, monkeypatch, tmp_path
):
    settings.SANDBOX = "bubblewrap"
    monkeypatch.setenv("PATH", str(tmp_path))
    Worker.objects.create(host="another-host", pid=7, slots=1)
    assert "on the workers" in words(admin.get("/settings/"))
    assert "bubblewrap is not installed" not in words(admin.get("/"))

    Worker.objects.create(host=socket.gethostname(), pid=7, slots=1)
    assert "bubblewrap is not installed" in words(admin.get("/"))

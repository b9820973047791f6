from django.contrib.auth.models import User

from agents.accounts.actions.users import add_user
from agents.models import Installation, Role
from tests.agents.accounts.ways_in import api_of, audited, call, is_signed_in, whole_database
from tests.agents.web.pages import signed_in, words


def save(admin, user, role, **boxes):
    form = {"username": user.username, "role": role.value, "is_active": "on", **boxes}
    return signed_in(admin).post(f"/admin/auth/user/{user.pk}/change/", form)


def test_the_admin_opens_with_the_role_of_maintainer_and_closes_with_it(admin, developer):
    client = signed_in(developer)
    save(admin, developer, Role.MAINTAINER)
    assert client.get("/admin/").status_code == 200
    save(admin, developer, Role.DEVELOPER)
    assert client.get("/admin/").status_code == 302


def test_a_user_is_not_renamed_to_anothers_name_in_another_case(admin, developer):
    name = developer.username

    assert "already exists" in words(
        save(admin, developer, Role.DEVELOPER, username=admin.username.upper())
    )
    save(admin, developer, Role.DEVELOPER, username=name.upper())

    developer.refresh_from_db()
    assert developer.username == name.upper()


def test_it_closes_when_the_last_maintained_repository_is_left(admin, developer, calc):
    membership = developer.memberships.create(repository=calc, role=Role.MAINTAINER)
    client = signed_in(developer)
    save(admin, developer, Role.VIEWER)
    assert client.get("/admin/").status_code == 200
    row = {"id": membership.pk, "user": developer.pk, "role": 3, "DELETE": "on"}
    form = {f"memberships-0-{name}": value for name, value in row.items()}
    form |= {"memberships-TOTAL_FORMS": 1, "memberships-INITIAL_FORMS": 1}

    signed_in(admin).post(
        f"/admin/agents/repository/{calc.pk}/change/",
        {"name": "calc", "path": calc.path, "second_person": calc.second_person, **form},
    )

    assert client.get("/admin/").status_code == 302


def test_a_maintainer_raises_nobody_to_admin(admin):
    maintainer = add_user("maintainer", Role.MAINTAINER, None)
    page = save(maintainer, maintainer, Role.MAINTAINER, is_superuser="on")
    reply = call(api_of(maintainer), "patch", f"users/{maintainer.pk}/", role="admin")
    call(api_of(maintainer), "patch", "account/", role="admin", is_superuser=True)

    assert page.status_code in (403, 404)
    assert reply.status_code == 404
    assert list(User.objects.filter(is_superuser=True)) == [admin]


def test_the_only_admin_cannot_step_down_until_there_is_another(admin, developer):
    api = api_of(admin)
    assert "is the only admin" in words(save(admin, admin, Role.VIEWER))
    assert call(api, "patch", f"users/{admin.pk}/", is_active=False).status_code == 409
    signed_in(admin).post(f"/admin/auth/user/{admin.pk}/delete/", {"post": "yes"})

    assert call(api, "patch", f"users/{developer.pk}/", role="admin").json()["role"] == "admin"
    assert call(api, "patch", f"users/{admin.pk}/", role="viewer").json()["role"] == "viewer"
    assert signed_in(admin).get("/admin/").status_code == 302


def test_deactivating_a_user_ends_their_sessions_and_tokens(admin, developer):
    browser, api = signed_in(developer), api_of(developer)

    reply = call(api_of(admin), "patch", f"users/{developer.pk}/", is_active=False)

    assert (reply.json()["role"], reply.json()["is_active"]) == ("developer", False)
    assert (is_signed_in(browser), api.get("/api/v1/account/").status_code) == (False, 401)
    assert ("admin", "Changed a user") in audited()


def test_a_provider_key_is_nowhere_in_clear_once_it_is_entered(admin):
    key, client = "sk-entered-in-the-browser-0123456789", signed_in(admin)
    client.post("/settings/", {"model": "gpt-4o-mini", "api_key": key})

    assert Installation.load().providers == {"OPENAI_API_KEY": key}
    assert key not in whole_database()
    for path in ("/settings/", "/api/v1/settings/", "/api/v1/audit/"):
        reply = client.get(path)
        assert (reply.status_code, key in reply.text) == (200, False)

import socket

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from agents.accounts.actions.invitations import invite
from agents.accounts.actions.users import add_user, change_access
from agents.accounts.models import Invitation
from agents.models import Repository, Role
from agents.queries.access import role_in
from tests.agents.accounts.ways_in import (
    api_of,
    audited,
    call,
    is_signed_in,
    link_in,
    sign_in,
    whole_database,
)
from tests.agents.web.pages import signed_in, words
from tests.support.server import PASSWORD


@pytest.fixture
def maintainer(calc):
    return add_user("maintainer", Role.MAINTAINER, None)


def join(link, name="newcomer", password=PASSWORD, client=None):
    return (client or Client()).post(link, {"username": name, "password": password})


def test_an_invitee_picks_a_name_and_gets_the_role_once(maintainer, calc, client):
    form = {"repository": calc.pk, "role": Role.MAINTAINER.value, "expires_days": 7}
    link = link_in(signed_in(maintainer).post("/people/", form).text)
    assert link.split("/")[2] not in whole_database()
    assert "invites you to be maintainer in calc" in words(client.get(link))

    join(link, client=client)

    newcomer = User.objects.get(username="newcomer")
    assert (role_in(newcomer, calc), role_in(newcomer, None)) == (Role.MAINTAINER, Role.NONE)
    assert client.get("/admin/").status_code == 200
    assert sign_in("newcomer").status_code == 302
    assert join(link, "second").status_code == 404
    assert ("newcomer", "Accepted an invitation") in audited()


def test_a_taken_name_or_a_weak_password_does_not_use_the_link_up(admin, client):
    link = link_in(invite(admin, Role.ADMIN).link)
    assert "already exists" in words(join(link, "ADMIN"))
    assert "too short" in words(join(link, password="short"))
    assert "valid username" in words(join(link, "two words"))

    join(link, client=client)

    assert is_signed_in(client)
    assert User.objects.get(username="newcomer").is_superuser


@pytest.mark.parametrize("ending", ["expired", "revoked", "demoted", "deactivated"])
def test_a_link_ends_with_its_time_its_revocation_or_its_makers_role(
    admin, maintainer, calc, ending
):
    invited = invite(maintainer, Role.VIEWER, repository_id=calc.pk)
    if ending == "expired":
        Invitation.objects.update(expires=timezone.now())
    elif ending == "revoked":
        signed_in(maintainer).post(f"/people/invitations/{invited.invitation.pk}/revoke/")
    elif ending == "demoted":
        change_access(admin, maintainer.pk, role=Role.DEVELOPER)
    else:
        change_access(admin, maintainer.pk, is_active=False)

    assert join(link_in(invited.link)).status_code == 404
    assert not User.objects.filter(username="newcomer").exists()


def test_a_maintainer_invites_only_to_their_repositories_and_never_an_admin(maintainer, calc):
    read, hidden = (Repository.objects.create(name=name, path=name) for name in ("read", "hidden"))
    maintainer.memberships.create(repository=read, role=Role.DEVELOPER)
    maintainer.memberships.create(repository=hidden, role=Role.NONE)

    def status(role, repository):
        body = {"role": role, "repository": repository and repository.pk}
        return call(api_of(maintainer), "post", "invitations/", **body).status_code

    assert [status("admin", calc), status("admin", None), status("viewer", None)] == [403] * 3
    assert [status("viewer", read), status("viewer", hidden)] == [403, 404]
    form = {"repository": calc.pk, "role": Role.ADMIN.value, "expires_days": 7}
    signed_in(maintainer).post("/people/", form)
    assert not Invitation.objects.exists()
    assert status("maintainer", calc) == 201


def test_invitations_are_hidden_from_those_who_could_not_have_made_them(
    admin, maintainer, developer
):
    route = f"invitations/{invite(admin, Role.VIEWER).invitation.pk}/revoke/"
    assert signed_in(developer).get("/people/").status_code == 404
    assert api_of(maintainer).get("/api/v1/invitations/").json()["results"] == []
    assert call(api_of(maintainer), "post", route).status_code == 404
    assert call(api_of(admin), "post", route).json()["state"] == "revoked"


def test_someone_with_an_account_accepts_with_it_and_is_never_lowered(admin, developer, calc):
    client = signed_in(developer)
    lower = link_in(invite(admin, Role.VIEWER, repository_id=calc.pk).link)
    assert client.post(lower).status_code == 409
    assert Client().get(lower).status_code == 200

    client.post(link_in(invite(admin, Role.MAINTAINER, repository_id=calc.pk).link))

    assert role_in(developer, calc) == Role.MAINTAINER


def test_with_an_address_the_link_is_mailed(admin, outbox):
    reply = call(api_of(admin), "post", "invitations/", role="viewer", email="new@example.com")
    [mail] = outbox
    assert (mail.to, reply.json()["emailed"]) == (["new@example.com"], True)
    assert link_in(mail.body) == link_in(reply.json()["link"])


def test_if_the_mail_server_is_down_the_link_is_still_shown(admin, outbox, settings):
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        settings.EMAIL_HOST, settings.EMAIL_PORT = not_listening.getsockname()
        form = {"role": Role.VIEWER.value, "expires_days": 1, "email": "new@example.com"}
        page = signed_in(admin).post("/people/", form)

    assert "did not take the e-mail" in words(page)
    assert Client().get(link_in(page.text)).status_code == 200


@pytest.mark.parametrize(
    "path",
    [
        *("/people/", "/account/tokens/", "/admin/agents/apitoken/", "/admin/auth/user/"),
        *("/api/v1/users/", "/api/v1/tokens/", "/api/v1/invitations/"),
    ],
)
def test_lists_make_a_fixed_number_of_queries(admin, calc, path):
    client = signed_in(admin)

    def queries_after_adding(*names):
        for name in names:
            invite(add_user(name, Role.MAINTAINER, None), Role.VIEWER, repository_id=calc.pk)
            api_of(admin)
        with CaptureQueriesContext(connection) as queries:
            assert client.get(path).status_code == 200
        return len(queries)

    assert queries_after_adding("one") == queries_after_adding("two", "three", "four")

"""Each role can do on a page what the manual's table of roles says."""

import pytest
from django.urls import reverse

from agents.accounts.actions.invitations import invite
from agents.accounts.actions.memberships import set_role
from agents.accounts.actions.users import change_access
from agents.accounts.models import ApiToken
from agents.actions.choosing import choose_repository
from agents.actions.repositories import add_repository
from agents.engine.history.audit import record_audit
from agents.flow.table import Phase
from agents.models import ModelCall, Role, Task
from agents.queries.access import role_in
from agents.refusals import Ambiguous, Forbidden
from tests.agents.web.pages import OpenForm, send, signed_in, words
from tests.research.evaluations.suites import make_run
from tests.support.planned_tasks import make_task
from tests.support.repositories import make_repository
from tests.support.rows import a_repository, a_step, a_task, a_user


@pytest.fixture
def admin(db):
    return a_user("admin", Role.ADMIN)


def member(admin, name, role, repository):
    """A user whose only role is in one repository."""
    user = a_user(name, Role.NONE)
    set_role(admin, user, repository, role)
    user.refresh_from_db()
    return user


def test_the_maintainer_of_one_repository_sees_and_removes_its_roles(site):
    calc = add_repository(site.admin, str(site.repository))
    maintainer = member(site.admin, "maintainer", Role.MAINTAINER, calc)
    developer = member(site.admin, "developer", Role.DEVELOPER, calc)
    page = signed_in(maintainer).get(reverse("admin:agents_repository_change", args=[calc.pk]))
    form = OpenForm(page, "memberships-0-role")
    assert form.fields["memberships-0-user"] == [str(developer.pk)]

    saved = form.send(**{"memberships-0-DELETE": "on", "second_person_always": "on"})
    assert role_in(developer, calc) == Role.NONE
    assert "nobody can be the second person" not in words(saved)  # The admin can.


def test_a_maintainer_who_gives_up_the_role_is_not_sent_to_the_admin(site):
    calc = add_repository(site.admin, str(site.repository))
    client = signed_in(member(site.admin, "maintainer", Role.MAINTAINER, calc))
    assert "Select repository to change" in words(client.get("/admin/agents/repository/"))
    page = client.get(f"/admin/agents/repository/{calc.pk}/change/")
    home = words(OpenForm(page, "memberships-0-role").send(**{"memberships-0-DELETE": "on"}))
    assert "You no longer maintain calc." in home
    assert "You have no role yet" in home


def test_a_developer_corrects_the_verify_command_of_their_own_task(admin):
    developer = member(admin, "developer", Role.DEVELOPER, a_repository())
    task, client = make_task(a_repository(), developer), signed_in(developer)
    address = reverse("verify_command", args=[task.pk, 0])
    assert address in client.get(task.get_absolute_url()).text
    first, second = (OpenForm(client.get(address), "verify") for _ in range(2))

    assert "The verify command is changed." in words(first.send(verify="make check"))
    refused = words(second.send(verify="make other"))
    assert "Someone else changed this to “make check”" in refused
    assert "make other" in refused
    assert task.plan.items.get().verify == "make check"


def test_who_directed_an_evaluation_is_in_the_audit_trail_of_its_one_repository(admin):
    maintainer = member(admin, "maintainer", Role.MAINTAINER, a_repository())
    own, mixed = (
        make_run(admin, "..", name, source=a_repository(), state="running")
        for name in ("own", "mixed")
    )
    mixed.results.filter(row=2).update(source=a_repository("hidden"))
    for run in (own, mixed):
        for action in ("stop_evaluation", "resume_evaluation"):
            send(signed_in(admin), reverse(action, args=[run.pk]))
    trail = words(signed_in(maintainer).get("/audit/"))
    assert f"Stopped an evaluation {own}" in trail
    assert f"Resumed an evaluation {own}" in trail
    assert "mixed" not in trail


def test_an_admin_sees_all_the_roles_of_a_person(admin):
    user = member(admin, "user", Role.MAINTAINER, a_repository())
    set_role(admin, user, a_repository("other"), Role.VIEWER)
    for page in ("/people/", "/admin/auth/user/", f"/admin/auth/user/{user.pk}/change/"):
        shown = words(signed_in(admin).get(page))
        assert "Maintainer in calc" in shown
        assert "Viewer in other" in shown


def test_a_viewer_reads_the_usage_and_the_audit_trail_of_their_repositories(admin):
    for repo, tokens in (("calc", 1234), ("hidden", 777)):
        task = a_task(admin, repo=repo)
        ModelCall.objects.create(task=task, model="m", prompt_tokens=tokens, completion_tokens=0)
        record_audit(admin, "Stopped", f"<b>Work in {repo}", task=task)
    viewer = signed_in(member(admin, "viewer", Role.VIEWER, a_repository()))
    assert all(f'href="{page}"' in viewer.get("/").text for page in ("/usage/", "/audit/"))

    usage, trail = words(viewer.get("/usage/", {"days": 7})), words(viewer.get("/audit/"))
    assert "Model calls 1 Tokens 1,234" in usage
    assert "Stopped <b>Work in calc" in trail
    assert "Gave a role" in trail
    assert "hidden" not in usage + trail
    assert "Gave a role" not in words(viewer.get("/audit/", {"search": "stopped admin"}))
    assert "No model call matches" in words(viewer.get("/usage/", {"mine": "on"}))
    for page in ("/usage/", "/audit/"):
        assert "Repository is left out" in words(viewer.get(page, {"repo": "hidden"}))


def test_the_audit_trail_names_roles(admin):
    client, user = signed_in(admin), a_user("user")
    OpenForm(client.get(f"/admin/auth/user/{user.pk}/change/"), "role").send(role=1)
    record_audit(admin, "Changed a user", "as 0.1.0 stored it", detail="role: 3")
    old, new = client.get("/api/v1/audit/").json()["results"][:2]
    assert (old["detail"], new["detail"]) == ("role: maintainer", "role: viewer")
    for page in ("/audit/", f"/admin/agents/auditrecord/{old['id']}/change/"):
        assert "role: maintainer" in words(client.get(page))


def test_a_task_runs_in_a_users_only_repository_though_another_is_the_default(site, tmp_path):
    default = choose_repository(site.admin, "")
    own, third = (
        add_repository(site.admin, str(make_repository(tmp_path / name)))
        for name in ("own", "third")
    )
    user = member(site.admin, "user", Role.VIEWER, default)
    with pytest.raises(Forbidden, match="developer role"):
        choose_repository(user, "")

    set_role(site.admin, user, own, Role.DEVELOPER)
    send(signed_in(user), reverse("submit"), text="Add subtract")
    assert Task.objects.get().repository == own
    with pytest.raises(Forbidden, match="developer role"):
        choose_repository(user, "", f"In {default.name}: add subtract")

    set_role(site.admin, user, third, Role.DEVELOPER)
    with pytest.raises(Ambiguous, match=r"own.*third"):
        choose_repository(user, "")


@pytest.mark.parametrize("way", ["page", "API"])
def test_deactivating_a_user_stops_their_running_tasks_and_evaluations(admin, way):
    client, user = signed_in(admin), a_user("user")
    running, waiting = a_task(user), a_task(user, Phase.WAITING_FOR_APPROVAL)
    step, others = a_step(running), a_task(admin)
    run, others_run = (
        make_run(admin, ".", state="running", started_by=each) for each in (user, admin)
    )
    if way == "page":
        form = OpenForm(client.get(f"/admin/auth/user/{user.pk}/change/"), "role")
        told = f"stopped: {run}, #{running.pk}. Left waiting for a maintainer: #{waiting.pk}."
        assert told in words(form.send(is_active=False))
    else:
        client.patch(f"/api/v1/users/{user.pk}/", {"is_active": False}, "application/json")
    for row in (running, waiting, others, step, run, others_run):
        row.refresh_from_db()
    assert (run.state, others_run.state) == ("paused", "running")
    assert (running.phase, step.state) == ("stopped", "cancelled")
    assert waiting.is_waiting
    assert others.is_running
    assert running.events.filter(message="Its submitter, user, was deactivated.").exists()


@pytest.mark.parametrize("is_deactivated", [True, False])
def test_what_a_demoted_or_deactivated_user_made_is_not_shown_as_working(admin, is_deactivated):
    client, inviter = signed_in(admin), member(admin, "inviter", Role.MAINTAINER, a_repository())
    invite(inviter, Role.VIEWER, repository_id=a_repository().pk)
    inviter.api_tokens.create(name="CI")
    assert "No invitation is open" not in words(client.get("/people/"))

    if is_deactivated:
        change_access(admin, inviter.pk, is_active=False)
    else:
        set_role(admin, inviter, a_repository(), Role.DEVELOPER)
    open_ones, _, dead = words(client.get("/people/")).partition("Invitations that no longer work")
    assert "No invitation is open" in open_ones
    assert "From inviter" in dead
    assert client.get("/api/v1/invitations/").json()["results"][0]["state"] == "suspended"
    assert ApiToken.objects.get().state == ("suspended" if is_deactivated else "active")

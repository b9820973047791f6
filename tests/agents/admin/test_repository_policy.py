import pytest

from agents.accounts.actions.users import add_user
from agents.features.memories.actions import add_memory
from agents.flow.second_person import Policy
from agents.models import AuditRecord, Repository, Role
from agents.queries.access import role_in
from tests.agents.web.pages import client_of, words
from tests.support.rows import a_repository


@pytest.fixture
def calc(db):
    return a_repository()


def save(client, repository, roles=(), **fields):
    form = {"name": "calc", "push": "on", "approve_setup": "on", **fields}
    form["memberships-TOTAL_FORMS"] = len(roles)
    form["memberships-INITIAL_FORMS"] = sum("id" in row for row in roles)
    for index, row in enumerate(roles):
        form |= {f"memberships-{index}-{name}": value for name, value in row.items()}
    return client.post(f"/admin/agents/repository/{repository.pk}/change/", form)


def test_a_maintainer_sets_the_policy_and_a_bad_line_is_shown_with_what_was_typed(calc):
    maintainer = client_of(Role.MAINTAINER)
    refused = save(maintainer, calc, second_person_paths="billing/\r\n*.{js,ts}")
    assert "Line 2 has braces" in words(refused)
    assert "billing/" in refused.text

    save(maintainer, calc, second_person_paths="a/\r\nb/", second_person_triggers=["secret"])
    assert Repository.objects.get().second_person == Policy(False, ["secret"], "a/\nb/")
    assert AuditRecord.objects.filter(action="Changed a repository").get().username == "maintainer"


def test_a_maintainer_hands_over_in_one_form(calc):
    leaving, successor = client_of(Role.MAINTAINER), add_user("successor", Role.VIEWER, None)
    own = calc.memberships.create(user=leaving.user, role=Role.MAINTAINER)
    roles = [{"id": own.pk, "user": own.user_id, "role": 1}, {"user": successor.pk, "role": 3}]

    assert save(leaving, calc, roles).status_code == 302
    assert (role_in(leaving.user, calc), role_in(successor, calc)) == (Role.VIEWER, Role.MAINTAINER)


def test_a_repository_with_no_task_is_deleted_with_its_memories(calc):
    admin = client_of(Role.ADMIN)
    add_memory(admin.user, calc, {"text": "Use floats."})
    admin.post(f"/admin/agents/repository/{calc.pk}/delete/", {"post": "yes"})

    assert not Repository.objects.exists()
    assert AuditRecord.objects.first().action == "Deleted a repository"

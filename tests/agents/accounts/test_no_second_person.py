"""When nobody can be the second person, those who can mend that are told."""

from django.urls import reverse

from agents.accounts.actions.users import change_access
from agents.actions.repositories import add_repository
from agents.features.fabrications.queries import why_not_decide
from agents.features.notifications.jobs import empty_outbox
from agents.features.notifications.models import Channel
from agents.models import Repository, Role
from agents.queries.overview import needs_stamp, tasks_needing
from tests.agents.web.pages import OpenForm, signed_in, words
from tests.support.fabrications import proposed
from tests.support.gates import pending
from tests.support.rows import a_user

NOBODY = "Nobody can be the second person"


def test_the_task_needs_its_people_for_as_long_as_nobody_can_approve(db, settings, mailoutbox):
    settings.EMAIL_ENABLED = True
    admin, colleague = a_user("admin", Role.ADMIN), a_user("colleague", Role.MAINTAINER)
    Channel.objects.create(kind="email", user=admin, needs=["approval"])
    client, task, tool = signed_in(admin), pending(admin).task, proposed(admin)
    Repository.objects.update(second_person_always=True)
    tool.fabrication.repository.refresh_from_db()

    def told():
        status = client.get("/api/status").json()["pending_approval"]
        return [
            task in tasks_needing(admin),
            NOBODY in words(client.get(task.get_absolute_url())),
            NOBODY in status["second_person_reason"],
            NOBODY in why_not_decide(admin, tool, approving=True),
        ]

    stamp = needs_stamp()
    assert told() == [False] * 4
    change_access(admin, colleague.pk, is_active=False)
    assert told() == [True] * 4
    assert needs_stamp() != stamp
    empty_outbox()
    assert [NOBODY in mail.body for mail in mailoutbox] == [True]


def test_the_only_maintainer_is_warned_on_setting_the_rule(site):
    calc = add_repository(site.admin, str(site.repository))
    page = signed_in(site.admin).get(reverse("admin:agents_repository_change", args=[calc.pk]))
    saved = OpenForm(page, "name").send(second_person_always="on")
    assert "Only admin maintains calc, so nobody can be the second person" in words(saved)

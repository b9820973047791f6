"""What a tool's author is shown of a failed proof, a failed try and a rejection."""

import json

from django.urls import reverse

from agents.actions.approvals import decide_approval
from agents.actions.choosing import choose_repository
from agents.features.fabrications.actions.jobs import try_version, write_tool
from agents.features.fabrications.notices import open_jobs, rejections_for
from agents.features.fabrications.queries import get_overview
from agents.features.fabrications.records import record_use
from agents.models import Role, Task
from tests.agents.web.pages import send, signed_in, words
from tests.support.fabrications import COUNT_LINES, approved, proposed
from tests.support.rows import a_task, a_user

TOOLS = "/fabrications/"
UNPROVABLE = COUNT_LINES | {"tests": "from tool import run\nassert run(path='calc.py') == 'x'"}


def test_a_failed_proof_is_red_everywhere_and_its_notice_goes_once_it_is_mended(site):
    client = signed_in(site.admin)
    task = site.work(write_tool(site.admin, "", UNPROVABLE))
    for page in ("/", task.get_absolute_url(), reverse("admin:agents_task_changelist")):
        shown = client.get(page).text.replace(' id="phase"', "")
        assert 'badge bad">Not proved<' in shown
        assert "badge good" not in shown
        assert "stack good" not in shown
    assert client.get("/api/status", {"task": task.pk}).json()["phase_label"] == "Not proved"
    assert "Mend it" in words(client.get(task.get_absolute_url()))
    assert "not proved. Mend it" in words(client.get(TOOLS))

    proposed(site.admin, task.repository, name="another")
    assert len(open_jobs(site.admin)) == 1
    approved(site.admin, task.repository)
    assert "not proved" not in words(client.get(TOOLS))


def test_a_failed_proof_gives_way_to_the_next_attempt_even_under_a_new_name(site):
    first, second = (write_tool(site.admin, "", UNPROVABLE) for _ in range(2))
    Task.objects.update(phase="complete", verdict="unproved")
    assert [job.task for job in open_jobs(site.admin)] == [second]

    typed = COUNT_LINES | {"repo": first.repository.name, "name": "renamed"}
    typed["parameters"] = json.dumps(typed["parameters"])
    signed_in(site.admin).post(f"{reverse('write_tool')}?job={second.pk}", typed)
    assert [job.task.title for job in open_jobs(site.admin)] == ["Prove the tool renamed"]


def test_a_try_that_fails_is_red(site):
    version = proposed(site.admin, choose_repository(site.admin, ""))
    task = site.work(try_version(site.admin, version.fabrication_id, 1, {"path": "missing"}))
    assert (task.phase, task.phase_label, task.tone) == ("complete", "The tool failed", "bad")


def test_an_author_is_told_of_a_rejection_until_they_dismiss_it_or_write_anew(db):
    author, maintainer = a_user("author"), a_user("maintainer", Role.MAINTAINER)
    first, second = proposed(author), proposed(author, name="other")
    for version in (first, second, proposed(maintainer, name="own")):
        decide_approval(maintainer, version.approval_id, approved=False, comment="<b>Too slow")
    client, told = signed_in(author), "rejected your tool count_lines, version 1: <b>Too slow"
    assert told in words(client.get("/"))
    assert told in words(client.get(TOOLS))
    assert not rejections_for(maintainer)

    dismiss = reverse("dismiss_rejection", args=[first.pk])
    send(signed_in(maintainer), dismiss)
    assert set(rejections_for(author)) == {first, second}
    assert told not in words(send(client, dismiss))
    proposed(author, name="other", description="Faster.")
    assert not rejections_for(author)


def test_each_call_that_objects_is_a_use(db):
    admin = a_user("admin", Role.ADMIN)
    version, task = approved(admin), a_task(admin)
    for _ in range(6):
        record_use(task, version.pk, "no such file", objected=True)
    overview = get_overview(admin, version.fabrication_id)
    assert (overview.uses, overview.failures, overview.is_suspended) == (6, 6, False)

import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from agents.actions.approvals import decide_approval
from agents.actions.control import stop_task
from agents.features.fabrications.actions.decisions import retire_fabrication, share_version
from agents.features.fabrications.models import FabricationVersion
from agents.features.fabrications.queries import proposals_for, serving_versions, versions_awaiting
from agents.features.fabrications.records import FAILURES_BEFORE_SUSPENSION, record_use
from agents.models import AuditRecord, Repository, Role
from agents.refusals import Conflict, Forbidden
from tests.agents.web.pages import signed_in
from tests.support.fabrications import COUNT_LINES, approved, proposed
from tests.support.gates import pending
from tests.support.rows import a_repository, a_task, a_user

QUEUE = "admin:agents_fabricationversion_"


@pytest.fixture
def admin(db):
    return a_user("admin", Role.ADMIN)


def serving(repository):
    return serving_versions(a_repository(repository)).get("count_lines")


def post(client, path, **data):
    return client.post(path, data, content_type="application/json")


def test_it_is_an_ordinary_approval_that_no_task_waits_for(admin):
    client, gate = signed_in(admin), pending(admin)
    version = proposed(admin, task=gate.task)
    assert client.get("/api/status").json()["pending_approval"]["id"] == gate.pk
    assert post(client, "/api/approve", approved=False).json()["approval_id"] == gate.pk
    assert post(client, "/api/approve", approved=True).status_code == 409
    stop_task(admin, gate.task_id)

    query = f"type=fabrication&task={gate.task_id}&repo=calc&awaiting_me=true"
    [listed] = client.get(f"/api/v1/approvals/?{query}").json()["results"]
    assert (listed["task_id"], listed["digest"]) == (gate.task_id, version.digest)
    assert "+def run(path):" in client.get(f"/api/v1/approvals/{listed['id']}/diff/").text
    assert listed["title"] in client.get(reverse("admin:agents_approval_changelist")).text
    for page in ("approval", "admin:agents_approval_change"):
        assert "readlines" in client.get(reverse(page, args=[listed["id"]]), follow=True).text

    decision = {"approved": True, "approval_id": listed["id"], "all_repositories": True}
    assert post(client, "/api/approve", **decision).json()["state"] == "approved"
    assert post(client, "/api/approve", **decision).status_code == 409
    assert serving("elsewhere") == version
    assert version.digest in AuditRecord.objects.first().detail


def test_one_that_a_person_wrote_has_no_task(admin):
    client, approval = signed_in(admin), proposed(admin).approval_id
    assert client.get(f"/api/v1/approvals/{approval}/").json()["task_id"] is None
    decided = post(client, "/api/approve", approved=False, approval_id=approval).json()
    assert (decided["state"], decided["task_id"], serving("calc")) == ("rejected", None, None)


def test_only_a_maintainer_decides_and_only_an_admin_for_all(db):
    submitter, maintainer = a_user("submitter"), a_user("maintainer", Role.MAINTAINER)
    approval = proposed(submitter, task=a_task(submitter)).approval_id
    with pytest.raises(Forbidden, match="Only a maintainer"):
        decide_approval(submitter, approval, approved=True)
    with pytest.raises(Forbidden, match="Only an admin"):
        decide_approval(maintainer, approval, approved=True, all_repositories=True)
    decide_approval(maintainer, approval, approved=True)
    assert (bool(serving("calc")), serving("elsewhere")) == (True, None)


def test_the_second_person_policy_of_each_repository_that_it_reaches_holds(admin):
    Repository.objects.create(name="strict", path="/nonexistent/strict", second_person_always=True)
    with pytest.raises(Forbidden, match="strict requires a second person"):
        share_version(admin, approved(admin).fabrication_id, 1)
    task, other = a_task(a_user("submitter"), repo="strict"), a_user("other", Role.MAINTAINER)
    task.notes.create(author=admin, text="Forge it like this.")
    version = proposed(task.submitter, "strict", task)
    assert (list(versions_awaiting(admin)), list(versions_awaiting(other))) == ([], [version])
    with pytest.raises(Forbidden, match="had a hand in it"):
        decide_approval(admin, version.approval_id, approved=True)


def test_the_old_version_serves_until_the_new_one_is_approved(admin):
    old = approved(admin, all_repositories=True)
    draft, new = (proposed(admin, description=text) for text in ("A draft.", "Better."))
    assert proposed(admin, description="Better.") == new
    assert serving("calc") == old
    assert "-How many lines a file has.\n+Better." in new.approval.diff
    assert "Changes from version 1" in signed_in(admin).get(new.get_absolute_url()).text
    with pytest.raises(Conflict, match="superseded"):
        decide_approval(admin, draft.approval_id, approved=True)

    decide_approval(admin, new.approval_id, approved=True)
    assert (serving("calc"), serving("elsewhere")) == (new, old)
    share_version(admin, new.fabrication_id, new.number)
    assert serving("elsewhere") == new
    retire_fabrication(admin, new.fabrication_id)
    assert (serving("calc"), serving("elsewhere")) == (None, None)


def test_the_library_leads_to_the_queue_and_then_to_the_export(admin):
    client, library = signed_in(admin), reverse("fabrications")
    version = proposed(admin)
    page = client.get(library).text
    assert "1 proposal awaits your review" in page and reverse("export_fabrications") not in page
    decide_approval(admin, version.approval_id, approved=True)
    page = client.get(library).text
    assert "Open the queue" not in page and reverse("export_fabrications") in page


def test_a_button_reaches_only_the_version_or_repository_that_it_names(admin):
    client = signed_in(admin)
    assert "nothing to export" in client.get(reverse("export_fabrications")).text
    old, new = (approved(admin, all_repositories=True, description=text) for text in "AB")
    draft = proposed(admin, description="C")

    def press(version, label):
        forms = client.get(version.get_absolute_url()).text.split("<form ")
        form = next(each for each in forms if f">{label}</button>" in each.split("</form>")[0])
        client.post(re.search('action="(.*?)"', form)[1])

    def statuses():
        return [FabricationVersion.objects.get(pk=each.pk).status for each in (old, new, draft)]

    for name in ("calc", "elsewhere"):
        new.suspensions.create(repository=a_repository(name))
    press(new, "Reinstate it in calc")
    assert (serving("calc"), serving("elsewhere")) == (new, None)
    press(old, "Retire version 1")
    assert statuses() == ["retired", "approved", "proposed"]
    post(client, f"/api/v1/fabrications/{new.fabrication_id}/retire/", version=1)
    assert statuses() == ["retired", "approved", "proposed"]
    press(new, "Retire all versions")
    assert statuses() == ["retired"] * 3


def test_a_reviewer_sees_all_that_nobody_approved_and_what_it_would_replace(admin):
    client = signed_in(admin)
    first, second = (proposed(admin, task=a_task(admin), description=text) for text in "AB")
    assert "+def run(path):" in client.get(f"/api/v1/approvals/{second.approval_id}/diff/").text
    assert "Changes from version 1" in client.get(second.get_absolute_url()).text

    decide_approval(admin, second.approval_id, approved=True)
    shown = client.get(first.get_absolute_url()).text
    assert "Changes from version 2" in shown
    assert "takes the place of version 2" in shown


def test_every_page_counts_the_proposals_of_a_maintainers_repositories(
    admin, django_assert_num_queries
):
    approved(admin, name="decided")
    for repository in ("calc", "other"):
        proposed(admin, repository)
    maintainer = a_user("maintainer", Role.MAINTAINER)
    maintainer.memberships.create(repository=a_repository("other"), role=Role.DEVELOPER)
    with django_assert_num_queries(1):
        assert proposals_for(maintainer).count() == 1
    assert 'await your review">2<' in signed_in(admin).get("/").text
    assert "tools-to-review" not in signed_in(a_user("developer")).get("/").text


def test_a_tool_that_blames_its_arguments_in_task_after_task_is_suspended(admin):
    version = approved(admin)
    for number in range(FAILURES_BEFORE_SUSPENSION):
        assert (bool(serving("calc")), version.uses.count()) == (True, 2 * number)
        task = a_task(admin)
        for _ in range(2):
            record_use(task, version.pk, "no such file", objected=True)
    assert serving("calc") is None


def test_what_was_altered_after_its_proof_cannot_be_approved(admin):
    version = proposed(admin)
    with pytest.raises(TypeError):
        version.save()
    FabricationVersion.objects.update(source="def run(path): return 'else'")
    with pytest.raises(Conflict, match="no longer what was proved"):
        decide_approval(admin, version.approval_id, approved=True)


def test_a_repositorys_own_tool_hides_one_for_all_and_a_name_serves_all_once(admin):
    own, shared = approved(admin), approved(admin, "other", all_repositories=True)
    assert (serving("calc"), serving("third")) == (own, shared)
    with pytest.raises(Conflict, match="Another tool named count_lines"):
        share_version(admin, own.fabrication_id, 1)


def test_a_tool_is_suspended_and_flagged_only_where_it_keeps_failing(admin):
    version, task = approved(admin, all_repositories=True), a_task(admin, repo="other")
    for failure in ["broke", "", *["broke"] * FAILURES_BEFORE_SUSPENSION]:
        assert serving("other")
        record_use(task, version.pk, failure)
    assert (serving("other"), serving("calc")) == (None, version)
    client = signed_in(admin)
    assert "Suspended" in client.get(reverse(f"{QUEUE}changelist")).text
    library = client.get("/fabrications/").text
    assert "Suspended" in library
    assert "86%" in library


def test_a_tool_for_all_does_not_reveal_its_repository(admin):
    version = approved(admin, "hidden-one", all_repositories=True)
    proposed(admin, "hidden-one", description="hidden-draft")
    stranger = a_user("stranger", Role.NONE)
    stranger.memberships.create(repository=a_repository(), role=Role.MAINTAINER)
    for path in ("/fabrications/", version.get_absolute_url(), "/api/v1/fabrications/"):
        shown = signed_in(stranger).get(path).text
        assert "count_lines" in shown
        assert "hidden-" not in shown
        assert "what the tests printed" not in shown


def test_the_reviewer_sees_what_is_invisible_and_what_looks_like_a_secret(admin):
    key = "# password = 'x7Kq2mVz9RtB4nLw8YcD3hJf'\n"
    version = proposed(admin, description="<b>a\u202e", source=key + COUNT_LINES["source"])
    shown = signed_in(admin).get(reverse(f"{QUEUE}change", args=[version.pk])).text
    assert '&lt;b&gt;a<mark class="unseen">U+202E</mark>' in shown
    assert [each["type"] for each in version.approval.triggers] == ["secret", "invisible_text"]


def test_a_refused_form_keeps_what_was_written(admin):
    written = COUNT_LINES | {"repo": a_repository().name, "parameters": "{oops"}
    response = signed_in(admin).post(reverse("write_tool"), written)
    assert response.status_code == 400
    assert "parameters is not JSON" in response.text
    assert "readlines" in response.text


@pytest.mark.parametrize("path", ["/fabrications/", "/api/v1/fabrications/", "/api/v1/approvals/"])
def test_lists_make_a_fixed_number_of_queries(admin, path):
    client, counts = signed_in(admin), []
    for name in ("a", "b", "c"):
        proposed(admin, name=name, task=a_task(admin))
        with CaptureQueriesContext(connection) as queries:
            client.get(path)
        counts.append(len(queries))
    assert counts[1] == counts[2]

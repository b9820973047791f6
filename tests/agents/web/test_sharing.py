from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from agents.engine.workers.base_watch import check_bases
from tests.support.repositories import commit_files
from tests.support.team import SUBTRACT, one_item
from tests.support.tokens import create_token

PATCH = "--- /dev/null\n+++ b/notes.txt\n@@ -0,0 +1 @@\n+é\n"


def test_a_refused_edit_stays_in_the_page_and_a_patch_is_taken(site, admin):
    task = site.start(one_item())
    first = site.gate(task)
    page = f"/approvals/{first.pk}/edit/"
    assert page in admin.get(task.get_absolute_url()).text
    assert SUBTRACT in admin.get(page, {"path": "subtract.py"}).text

    saved = SimpleUploadedFile("a.patch", PATCH.encode("utf-16"))
    assert admin.post(page, {"tree": first.tree, "patch": saved}).status_code == 302
    late = admin.post(page, {"tree": first.tree, "path": "subtract.py", "text": "<b>typed"})

    assert (late.status_code, "&lt;b&gt;typed</textarea>" in late.text) == (409, True)
    assert site.gate(task).files == ["notes.txt", "subtract.py"]


def test_the_api_edits_patches_and_updates(site):
    api = Client(headers={"Authorization": f"Token {create_token(site.admin)}"})
    task = site.start(one_item())

    def post(route, **body):
        approval = site.gate(task)
        url = f"/api/v1/approvals/{approval.pk}/{route}/"
        return api.post(url, {"tree": approval.tree, **body}, "application/json")

    assert post("patch", patch=PATCH, force=True).status_code == 400
    assert post("patch", patch=PATCH).json()["tree"] == site.gate(task).tree
    assert post("edit", path="notes.txt", text=" a\n\n").status_code == 200
    read = api.get(f"/api/v1/approvals/{site.gate(task).pk}/file/", {"path": "notes.txt"})
    assert read.json()["text"] == " a\n\n"

    update = f"/api/v1/tasks/{task.pk}/update/"
    assert api.post(update).status_code == 409
    commit_files(site.repository, {"other.txt": "x\n"})
    assert api.post(update, {"onto": "x"}, "application/json").status_code == 400
    assert api.post(update).json()["task_id"] == task.pk
    assert api.get("/api/status").json()["base"]["updating"]


def test_the_page_and_the_admin_offer_an_update_once_the_base_has_moved(site, admin):
    task = site.approve_all(site.submit(one_item()))
    pages = (task.get_absolute_url(), f"/admin/agents/task/{task.pk}/change/")
    assert not any("Update from base" in admin.get(page).text for page in pages)
    commit_files(site.repository, {"subtract.py": "theirs = 1\n"})
    check_bases(task.repository)

    for page in pages:
        assert "conflicts with this work in <code>subtract.py</code>" in admin.get(page).text
    reply = admin.post(f"/tasks/{task.pk}/update/")

    assert reply["Location"] == task.follow_ups.get().get_absolute_url()

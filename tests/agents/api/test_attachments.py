import os
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test.client import MULTIPART_CONTENT
from django.utils import timezone

from agents.actions import attachments
from agents.actions.retention import apply_retention
from agents.flow.table import Phase
from agents.models import Attachment, Task
from agents.queries.attachments import attachment_store
from tests.agents.web.pages import signed_in, words
from tests.support.images import colors_of, image_bytes
from tests.support.planned_tasks import make_task, open_gate
from tests.support.rows import a_repository

KEY = "sk-0123456789abcdefghijklmnop"
LOG, SHOT = ("build.log", b"error: no such file\n"), ("shot.png", image_bytes())
AS_THE_PAGE_DOES = {"Accept": "application/json"}


def post(client, path, *files, headers=None, **fields):
    uploads = [SimpleUploadedFile(*file) for file in files]
    return client.post(path, fields | {"attachments": uploads}, headers=headers)


def submit(client, *files, task="Fix the build", **options):
    return post(client, "/api/task", *files, task=task, **options)


def listed(client, task_id):
    return client.read(f"tasks/{task_id}/attachments/")["results"]


def test_a_task_takes_files_which_are_masked_before_they_are_stored(calc, developer, settings):
    settings.READ_ENVIRONMENT = {"OPENAI_API_KEY": KEY}.copy

    reply = submit(developer, ("env.txt", f"KEY={KEY}\n".encode()), SHOT, SHOT, approve_plan="true")

    task = Task.objects.get(pk=reply.json()["task_id"])
    assert (task.text, task.approve_plan) == ("Fix the build", True)
    text, image = listed(developer, task.pk)
    assert (text["name"], text["lines"], image["width"]) == ("env.txt", 1, 40)
    assert developer.get(text["url"]).text == "KEY=[secret]\n"
    assert colors_of([developer.get(image["url"]).content]) == ["red"]
    assert not any(KEY.encode() in f.read_bytes() for f in attachment_store().directory.iterdir())
    page = signed_in(developer.user).get(task.get_absolute_url())
    assert "env.txt 1 line" in words(page)
    assert f'<img src="/tasks/{task.pk}/attachments/{image["key"]}/"' in page.text


@pytest.mark.parametrize("name", ["page.html", "logo.svg", "shot.png"])
def test_markup_is_served_as_text_that_cannot_run(calc, developer, name):
    markup = b'<svg xmlns="http://www.w3.org/2000/svg"><script>alert(1)</script></svg>'
    submit(developer, (name, markup))

    served = signed_in(developer.user).get(Attachment.objects.get().get_absolute_url())

    assert served.content == markup
    assert served["Content-Type"] == "text/plain; charset=utf-8"
    assert served["X-Content-Type-Options"] == "nosniff"
    assert "sandbox" in served["Content-Security-Policy"]
    assert served["Content-Disposition"].endswith(f'"{name}.txt"')


def test_a_key_opens_no_file_of_another_repository(calc, developer):
    submit(developer, LOG)
    other = make_task(a_repository("other"), developer.user, "Add x")

    url = f"/api/v1/tasks/{other.pk}/attachments/{Attachment.objects.get().key}/"

    assert developer.get(url).status_code == 404


@pytest.mark.parametrize(
    ("files", "task", "said"),
    [
        ([LOG, ("a.zip", b"PK\0\0")], "Fix it", "a.zip is neither text nor"),
        ([LOG] * 11, "Fix it", "That is 11 files: attach 10 at most"),
        ([("big.log", b"x" * 10_000_001)], "Fix it", "big.log has 10,000,001 bytes"),
        ([("big.log", b"x" * 8_400_000)] * 3, "Fix it", "attach 25 MB at most"),
        ([LOG], "status", "the files would go nowhere"),
        ([LOG], "", "The task is empty"),
    ],
    ids=["binary", "many", "large", "together", "status", "wordless"],
)
def test_a_refused_request_leaves_nothing_behind(calc, developer, files, task, said):
    refused = submit(developer, *files, task=task)

    assert refused.status_code == 400 and said in refused.json()["detail"]
    assert not Task.objects.exists() and not attachment_store().directory.exists()


@pytest.mark.parametrize(
    ("path", "size", "said"),
    [("/api/task", 27 * 10**6, "25 MB of files"), ("/api/approve", 3 * 10**6, "2,621,440 bytes")],
)
def test_only_routes_that_take_files_take_a_larger_body(client, path, size, said):
    response = client.generic("POST", path, "x", MULTIPART_CONTENT, CONTENT_LENGTH=str(size))

    assert response.status_code == 413 and said in response.text


def test_an_idempotency_key_covers_the_content_of_the_files(calc, developer):
    once = {"headers": {"Idempotency-Key": "1"}}
    other = ("build.log", b"another error\n")

    replies = [submit(developer, file, **once) for file in (LOG, LOG, other)]
    path = f"/api/v1/tasks/{replies[0].json()['task_id']}/message/"
    replies += [post(developer, path, file, text="And", **once) for file in (LOG, LOG, other)]

    assert [reply.status_code for reply in replies] == [201, 200, 409, 200, 200, 409]
    assert Task.objects.get().notes.count() == 1 and Attachment.objects.count() == 2


def test_files_go_with_steering_an_answer_a_request_for_changes_and_a_follow_up(calc, developer):
    def task(**fields):
        return make_task(calc, developer.user, "Add x", **fields)

    running, gated = task(), task()
    asking = task(phase=Phase.WAITING_FOR_INPUT, question="Which colour?")
    complete = task(phase=Phase.COMPLETE)
    open_gate(gated)

    for each in (running, asking, gated):
        assert post(developer, f"/api/v1/tasks/{each.pk}/message/", SHOT).status_code == 200
    wordless = post(developer, f"/api/v1/tasks/{complete.pk}/message/", SHOT)
    reply = post(developer, f"/api/v1/tasks/{complete.pk}/message/", SHOT, text="Make it so")

    reference = f"[Attached: shot.png, at attachment://{Attachment.objects.first().key}]"
    assert [each.notes.get().text for each in (running, asking, gated)] == [reference] * 3
    assert asking.notes.get().question == "Which colour?"
    assert "say what should be changed" in wordless.json()["detail"]
    assert [each["origin"] for each in listed(developer, reply.json()["task_id"])] == ["request"]


def test_a_task_holds_only_so_many_files(calc, developer, monkeypatch):
    monkeypatch.setattr(attachments, "MOST_FILES_OF_A_TASK", 1)
    task_id = submit(developer, LOG).json()["task_id"]

    refused = post(developer, f"/api/v1/tasks/{task_id}/message/", SHOT)

    assert "over 1 files" in refused.json()["detail"] and len(listed(developer, task_id)) == 1


def test_a_page_sends_files_with_a_request_for_changes_but_with_no_other_decision(calc, developer):
    page, approval = signed_in(developer.user), open_gate(make_task(calc, developer.user, "Add x"))
    path, options = f"/approvals/{approval.pk}/decide/", {"headers": AS_THE_PAGE_DOES, "back": "/"}

    for decision in ({"decision": "approve"}, {"decision": "reject"}, {"trees": approval.tree}):
        refused = post(page, path, SHOT, **decision, **options)
        assert "only with a request for changes" in refused.json()["detail"]
    sent = post(page, path, SHOT, decision="rework", comment="Too red", **options)

    assert sent.json() == {"location": "/"}
    assert approval.task.notes.get().text.startswith("Too red\n\n[Attached: shot.png")


def test_without_scripts_a_refusal_keeps_the_words_and_asks_for_the_files_again(calc, developer):
    page = signed_in(developer.user)

    post(page, "/tasks/new/", ("a.zip", b"PK\0\0"), text="Fix the build", back="/")

    shown = words(page.get("/"))
    assert "Choose the files again too." in shown and "Fix the build" in shown


def test_files_are_freed_once_no_task_can_go_on_from_them(calc, developer):
    def task_with(name, **fields):
        task_id = submit(developer, (name, name.encode())).json()["task_id"]
        Task.objects.filter(pk=task_id).update(updated=long_ago, **fields)
        return Task.objects.get(pk=task_id)

    long_ago = timezone.now() - timedelta(days=31)
    done = task_with("done.log", phase=Phase.COMPLETE)
    task_with("stopped.log", phase=Phase.STOPPED)
    source = task_with("forked.log", phase=Phase.COMPLETE)
    fork = task_with("fork.log", phase=Phase.COMPLETE, forked_from=source)
    make_task(calc, developer.user, "Add x", follow_up_of=fork)
    for path in attachment_store().directory.iterdir():
        os.utime(path, (long_ago.timestamp(),) * 2)
    attachments.store_files(attachments.checked_files([("new.log", b"its row comes next")]))

    apply_retention()

    kept = {path.read_text() for path in attachment_store().directory.iterdir()}
    assert kept == {"stopped.log", "forked.log", "fork.log", "its row comes next"}
    gone = developer.get(listed(developer, done.pk)[0]["url"])
    assert gone.status_code == 404 and "done.log is not kept any more" in gone.text
    page = signed_in(developer.user).get(done.get_absolute_url())
    assert "done.log not kept any more" in words(page)

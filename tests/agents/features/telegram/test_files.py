import pytest

from agents.flow.table import Phase
from agents.models import Attachment, Task
from agents.queries.attachments import attachment_store
from tests.support.images import colors_of, image_bytes
from tests.support.planned_tasks import make_task, open_gate
from tests.support.rows import a_repository
from tests.support.telegram_server import error_page

PHOTO, LOG = image_bytes(kind="JPEG"), b'{"ok": false, "error": 7}\n'


def sends(phone, content, name=None, caption="", **fields):
    phone.phones.telegram.send_file(phone.id, content, name, caption, **fields)
    return "\n".join(sent.text for sent in phone.news())


def stored():
    return {each.name: attachment_store().read(each.key) for each in Attachment.objects.all()}


@pytest.mark.parametrize("caption", ["Fix the button", "/task Fix the button"])
def test_a_photo_with_a_caption_starts_a_task(phone, target, caption):
    said = sends(phone, PHOTO, caption=caption)

    assert Task.objects.get().text == "Fix the button" and "Attached: photo-1.jpg" in said
    assert colors_of(stored().values()) == ["red"]


def test_an_album_is_one_task_also_when_a_kill_makes_it_come_again(phones, phone, target, telegram):
    def last_part_comes_late(method, request):
        if method == "getUpdates" and "offset" in request and not late:
            late.append(telegram.send_file(phone.id, LOG, "b.json", "Fix it", media_group_id="7"))

    late = []
    telegram.send_file(phone.id, b"first\n", "a.log", media_group_id="7")
    telegram.intercept = last_part_comes_late

    phones.round(confirm=False)
    phones.round()

    assert Task.objects.get().text == "Fix it"
    assert stored() == {"a.log": b"first\n", "b.json": LOG}


def test_files_wait_with_their_request_for_the_choice_of_a_repository(phone):
    for name in ("shop", "blog"):
        a_repository(name)
    assert "Press a button" in sends(phone, LOG, "b.json", "Fix the build")

    phone.presses(phone.last, "blog")

    assert Task.objects.get().repository.name == "blog" and stored() == {"b.json": LOG}


def test_a_reply_with_a_file_steers_answers_or_asks_for_changes(phone):
    repository = a_repository()
    running = make_task(repository, phone.user, "Add x")
    phone.says(f"/status {running.pk}")
    assert "Passed on" in sends(phone, PHOTO, reply_to=phone.last)
    asking = make_task(repository, phone.user, "Add y", phase=Phase.WAITING_FOR_INPUT, question="?")
    assert "Answered" in sends(phone, PHOTO, caption="So", reply_to=phone.news()[-1])
    gated = open_gate(make_task(repository, phone.user, "Add z")).task
    assert "Changes requested" in sends(phone, PHOTO, caption="So", reply_to=phone.news()[-1])

    for task in (running, asking, gated):
        assert "[Attached: photo-1.jpg" in task.notes.get().text


@pytest.mark.parametrize(
    ("content", "caption", "said", "is_fetched"),
    [
        (LOG, "", "Send files with a caption", True),
        (LOG, "/stop", "Send files with a caption", True),
        (b"PK\0\0", "Fix it", "a.bin is neither text nor", True),
        (bytes(21 * 2**20), "Fix it", "cut it down to 10 MB", False),
    ],
    ids=["wordless", "command", "binary", "large"],
)
def test_a_refusal_says_why(phone, target, telegram, content, caption, said, is_fetched):
    assert said in sends(phone, content, "a.bin", caption)
    assert not Task.objects.exists() and ("getFile" in telegram.calls) == is_fetched


def test_a_failed_download_is_told_without_the_token_and_holds_nothing_up(phone, target, telegram):
    def fail(method, request):
        if method == "download":
            raise error_page(502)

    telegram.intercept = fail

    said = sends(phone, PHOTO, caption="Fix it")

    assert "could not be fetched: send it again" in said and "stand-in_token" not in said
    assert not Task.objects.exists() and "Started task" in phone.says("Fix it")


def test_nothing_is_fetched_for_an_unlinked_chat_or_a_forwarded_file(phones, phone, telegram):
    origin = {"type": "hidden_user", "date": 1, "sender_user_name": "Someone"}

    assert "linked to no user" in sends(phones.unlinked(), PHOTO, caption="Fix it")
    assert "forwarded" in sends(phone, PHOTO, caption="Fix it", forward_origin=origin)

    assert "getFile" not in telegram.calls

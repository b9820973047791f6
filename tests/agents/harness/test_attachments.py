import base64
import json
import re
import tarfile

import pytest

from agents.actions.attachments import checked_files
from agents.actions.backup import write_backup
from agents.actions.control import send_message
from agents.actions.time_travel import fork_task, rewind_task
from agents.disk import remove_tree
from agents.models import Entry, ModelProfile
from tests.agents.web.pages import signed_in, words
from tests.support.images import colors_of, image_bytes
from tests.support.model_server import call, calls
from tests.support.repositories import git
from tests.support.team import SUBTRACT, Team, item, one_item, role_of, run, write

pytestmark = pytest.mark.slow

LONG_LOG = "".join(f"line {n} is {'BROKEN' if n == 4000 else 'fine'}\n" for n in range(1, 5001))


def files(**contents):
    return checked_files([(name.replace("_", "."), data) for name, data in contents.items()])


def path_of(name, request):
    return re.search(rf"\[Attached: {name}, at (\S+)\]", request.text)[1]


def has_replied(request):
    return any(message["role"] == "assistant" for message in request.messages)


def save(color, path):
    return run(
        f"mkdir -p $(dirname {path}); "
        f"echo {base64.b64encode(image_bytes(color)).decode()} | base64 -d > {path}"
    )


def _reads_the_log(request):
    if has_replied(request):
        return None
    path = path_of("long.log", request)
    return calls(
        call("search_in_repo", pattern="BROKEN", file_glob=path),
        call("read_file", path=path, offset=4999),
        call("read_file", path=f"attachment://{'0' * 24}"),
    )


def _with_files_at_its_gate(site):
    attached = files(shot_png=image_bytes(), short_log=b"KeyError: 7\n", long_log=LONG_LOG.encode())
    attempt = calls(
        write("subtract.py", SUBTRACT),
        write(".gitignore", "!.daedalus-proof\n"),
        save("green", ".daedalus-proof/after.png"),
        call("read_file", path=".daedalus-proof/after.png"),
    )
    team = Team([item("Add subtract", attempt)], overrides={"planner": _reads_the_log})
    return site.start(team, "Subtraction is wanted", attachments=attached)


def test_each_role_gets_what_it_needs_and_proof_reaches_the_gate_but_no_commit(site, tmp_path):
    task = _with_files_at_its_gate(site)
    approval = site.gate(task)

    first = {role_of(request): request for request in reversed(site.requests())}
    assert len(first) == 7
    for role, request in first.items():
        is_shown = role not in ("router", "documenter")
        assert path_of("shot.png", request) and "line 17 is" not in request.text
        assert colors_of(request.images) == ["red"] * is_shown
        assert ("```\nKeyError: 7\n```" in request.text) == is_shown
        assert ("long.log has 5,000 lines" in request.text) == is_shown
    found, read, unknown = (each["content"] for each in site.requests("planner")[1].messages[-3:])
    assert found.endswith(":4000: line 4000 is BROKEN")
    assert read == "4999\tline 4999 is fine\n5000\tline 5000 is fine"
    assert "names no attached file" in unknown
    assert colors_of(site.requests("coder")[1].images) == ["red", "green"]
    stored = json.dumps(list(Entry.objects.filter(kind__in=["prompt", "result"]).values("message")))
    assert "iVBOR" not in stored  # As any PNG begins in base64.

    client = signed_in(site.admin)
    [proof] = client.get(f"/api/v1/approvals/{approval.pk}/").json()["proof_images"]
    assert (proof["name"], proof["claimed_by"]) == ("after.png", "coder")
    assert proof["tree"] == approval.tree
    assert colors_of([client.get(proof["url"]).content]) == ["green"]
    page = words(client.get(f"/approvals/{approval.pk}/", follow=True))
    assert re.search("The coder's own claim .* no evidence. after.png", page)
    checkpoint = site.checkpoint(task, "After coding")
    conversation = client.get(f"/tasks/{task.pk}/checkpoints/?at={checkpoint.pk}")
    assert conversation.text.count(f'<img src="/tasks/{task.pk}/attachments/') == 2

    task = site.approve_all(task)
    changed = git(site.repository, "diff", "--name-only", "HEAD", task.branch)
    assert changed.split() == [".gitignore", "subtract.py"]
    write_backup(tmp_path / "backup")
    with tarfile.open(tmp_path / "backup") as archive:
        assert sum(name.startswith("stores/attachments/") for name in archive.getnames()) == 4


def test_proof_belongs_to_one_attempt_and_a_message_brings_its_files(site, prepared):
    task = prepared(_with_files_at_its_gate)
    first = site.gate(task)
    site.model.script = Team([item("Add subtract", write("subtract.py", f"{SUBTRACT}# Blue\n"))])

    send_message(site.admin, task.pk, "Like this", attachments=files(b_png=image_bytes("blue")))
    second = site.gate(task)

    assert colors_of(site.requests("coder")[-1].images) == ["red", "green", "blue"]
    assert colors_of(site.requests("peer_reviewer")[-1].images) == ["red", "blue"]
    first.refresh_from_db()
    assert (len(first.proof_images), second.proof_images) == (1, [])


def test_a_rewind_takes_a_later_file_back_and_a_fork_keeps_the_earlier_ones(site, prepared):
    task = prepared(_with_files_at_its_gate)
    site.model.script = one_item()
    planned = site.checkpoint(task, "Before write_file")
    send_message(site.admin, task.pk, "Like this", attachments=files(b_png=image_bytes("blue")))
    site.work(task, until="quick_checks")
    assert "blue" in colors_of(site.requests("coder")[-1].images)

    rewind_task(site.admin, task.pk, planned.pk)
    site.work(task, until="quick_checks")
    assert colors_of(site.requests("coder")[-1].images) == ["red"]

    task.steps.all().delete()
    remove_tree(task.workspace_directory)
    fork = fork_task(site.admin, task.pk, site.checkpoint(task, "After coding").pk)
    assert [image["name"] for image in site.gate(fork).proof_images] == ["after.png"]
    assert colors_of(site.requests("tester")[-1].images) == ["red"]


def test_a_model_that_cannot_see_is_told_and_the_person_too_once(site):
    site.model.sees_images = False

    def asks(request):
        return None if has_replied(request) else call("ask_human", question="What does it show?")

    team = one_item(overrides={"planner": asks})
    task = site.start(team, attachments=files(shot_png=image_bytes()))
    send_message(site.admin, task.pk, "", attachments=files(error_txt=b"A red square\n"))
    site.work(task, until="quick_checks")

    assert len(site.model.refusals) == 1 and ModelProfile.objects.get().refused_images
    for role in ("planner", "coder"):
        text = site.requests(role)[-1].text
        assert "shot.png is not shown: you cannot see images" in text and "A red square" in text
    assert site.timeline(task).count("openai/stand-in cannot see images") == 1
